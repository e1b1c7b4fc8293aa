"""The published data is whole, and the docs say what it says."""

import re
from pathlib import Path

import pandas as pd
import pytest

from rl_details.runs import identity
from rl_details.runs.paths import published_data
from rl_details.studies import Results, overview, publish
from rl_details.studies.catalog import STUDIES
from rl_details.studies.comparisons import compare_arms

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize("name", STUDIES)
def test_each_published_arm_is_whole_and_as_its_study_defines_it(name):
    study, results = STUDIES[name], Results.load(published_data() / name)
    assert results.arms
    for arm in results.arms:
        definition = study.arms[arm]
        assert results.config(arm) == identity.describe(definition.config)
        assert results.scores(arm).index.tolist() == list(range(definition.seeds))
        assert (results.scores(arm, "steps") == definition.config.steps).all()
        assert re.fullmatch("[0-9a-f]{40}", results.manifest["arms"][arm]["commit"])
    recomputed = compare_arms(results.summary, study.comparisons)
    pd.testing.assert_frame_equal(results.comparisons, recomputed, rtol=1e-4, check_dtype=False)


@pytest.mark.parametrize("page", publish.BLOCKS)
def test_results_in_the_docs_are_those_of_the_data(page):
    written = publish.GENERATED.search((ROOT / page).read_text(encoding="utf-8"))[0]
    assert written == publish.BLOCKS[page](overview.gather()) + "\n"


def test_stored_results_stay_small():
    assert sum(path.stat().st_size for path in published_data().rglob("*")) < 15e6


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_in_the_docs_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_the_example_of_ask_your_own_question_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page, names = (ROOT / "docs" / "own-question.md").read_text(encoding="utf-8"), {}
    exec(re.search(r"```python\n(.*?)```", page, re.S)[1], names)
    answer = names["answer"]
    assert answer.difference.low < answer.difference.difference < answer.difference.high
    assert set(answer.curves.arm) == {"fast", "slow"}
    assert answer.seeds_needed(gap=1) > answer.seeds_needed(gap=100)
    assert (tmp_path / "answer.png").read_bytes().startswith(b"\x89PNG")
