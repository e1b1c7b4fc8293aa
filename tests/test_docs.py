"""The README and the docs say what the published data says."""

import re
from pathlib import Path

import pytest

from rl_details.publishing import pages
from rl_details.studies import overview
from rl_details.studies.catalog import STUDIES

ROOT = Path(__file__).parents[1]
PAGES = pages.paths(ROOT)


@pytest.fixture(scope="module")
def everything():
    return overview.gather()


def typed(page):
    """A page without its generated table, on one line."""
    return " ".join(pages.GENERATED.sub("", (ROOT / page).read_text(encoding="utf-8")).split())


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_generated_tables_are_those_of_the_data(page, everything):
    assert page.read_text(encoding="utf-8") == pages.refreshed(page, everything)


def test_each_generated_table_stands_once():
    found = [pages.GENERATED.findall(page.read_text(encoding="utf-8")) for page in PAGES]
    assert sorted(name for own in found for _, name in own) == sorted(pages.TABLES)


def test_the_overview_lists_every_main_comparison(everything):
    main = sum((results.comparisons.kind == "main").sum() for results in everything.values())
    assert overview.effects(everything).count("| main |") == main


def test_every_headline_is_the_label_of_a_comparison(everything):
    for name in everything:
        labels = {comparison.label for comparison in STUDIES[name].comparisons}
        advice = STUDIES[name].advice
        assert set() < set(advice.headlines) <= labels
        assert set(advice.stand_ins) <= set(advice.headlines)
        assert set(advice.stand_ins.values()) <= labels


def test_a_stand_in_is_drawn_only_where_the_runs_lack_its_headline(everything):
    def drawn(arms):
        shown = overview.headlines({"returns_to_go": everything["returns_to_go"].only(arms)})
        return [row.arm for _, _, row in shown]

    chain, lake = ["chain_aligned", "chain_shifted"], ["lake_aligned", "lake_shifted"]
    assert drawn(chain + lake) == ["lake_aligned"]
    assert drawn(chain) == ["chain_aligned"]
    assert drawn(["no_return"]) == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_no_difference_is_typed_in_by_hand(page):
    assert re.findall(r"[+−][\d.]+ \[[^]]*\]", typed(page)) == []


def test_the_settings_table_names_what_arms_share_and_not_what_they_vary():
    (row,) = [line for line in pages.settings({}).splitlines() if "FrozenLake" in line]
    assert "`batch_size=4096`" in row
    assert "returns=" not in row


def test_the_plan_gives_the_seeds_that_a_main_comparison_uses():
    assert "`per_step` − `none` | score | 40 to 139 |" in pages.plan({})
    assert "`batch_past` − `none` | score | 0 to 19 against 0 to 139 |" in pages.plan({})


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
