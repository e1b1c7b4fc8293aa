"""The toolbox's manual says what its data and its code do."""

import re
from pathlib import Path

import pytest

from toolbox import pages
from tools.pages import GENERATED, refreshed

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize("page", pages.PAGES, ids=lambda page: page.name)
def test_generated_tables_are_those_of_the_data(page):
    assert page.read_text(encoding="utf-8") == refreshed(page, pages.TABLES)


def test_each_generated_table_stands_once():
    found = [GENERATED.findall(page.read_text(encoding="utf-8")) for page in pages.PAGES]
    assert sorted(name for own in found for _, name in own) == sorted(pages.TABLES)


def test_the_example_of_ask_your_own_question_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page, names = (ROOT / "docs" / "own-question.md").read_text(encoding="utf-8"), {}
    example = re.search(r"```python\n(.*?)```", page, re.S)[1]
    exec(example.replace("seeds=4", "seeds=4, workers=1"), names)
    answer = names["answer"]
    assert answer.difference.low < answer.difference.difference < answer.difference.high
    assert set(answer.curves.arm) == {"fast", "slow"}
    assert answer.seeds_needed(gap=1) > answer.seeds_needed(gap=100)
    assert (tmp_path / "answer.png").read_bytes().startswith(b"\x89PNG")
