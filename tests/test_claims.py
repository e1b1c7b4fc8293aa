"""The table of claims, and the page for teachers, do what they say."""

import json
import re
import shlex
from pathlib import Path

import nbformat
import pytest

import rl_details as rd
from rl_details import cli
from rl_details.runs import parameters
from rl_details.runs.choosing import choose
from rl_details.studies.catalog import STUDIES
from tools import claims, pages

ROOT = Path(__file__).parents[1]


def numbers(text):
    return [float(found) for found in re.findall(r"(?<![\w.])\d+(?:\.\d+)?(?![\w%])", text)]


def test_each_number_in_the_readmes_findings_is_in_the_table():
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    findings = readme.partition("## Findings")[2].partition("\n## ")[0]
    table = (ROOT / "docs" / "claims.md").read_text(encoding="utf-8")
    rows = [line.split(" | ")[:3] for line in table.splitlines() if line.startswith("| ")]
    backed = numbers(" ".join(cell for row in rows for cell in row))
    for number in numbers(findings):
        digits = len(str(number).removesuffix(".0").partition(".")[2])
        assert any(number in (round(one, digits), round(one, -1)) for one in backed), number


def test_no_finding_in_the_readme_has_more_than_two_numbers():
    findings = pages.advice().splitlines()
    assert len(findings) == 5
    for finding in findings:
        assert 1 <= len(re.findall(r"(?<![\w/])\d+", finding)) <= 2


def test_an_interactions_two_gains_are_those_of_its_cells():
    (claim,) = [claim for claim in claims.CLAIMS if isinstance(claim, claims.InteractionClaim)]
    published = rd.published(claim.study)
    gains = {True: 0.0, False: 0.0}
    for arm in claim.arms():
        config = published.config(arm)
        weight = -0.5 if config["reward_scaling"] == "none" else 0.5
        gains[config["decay_learning_rate"]] += weight * published.scores(arm).mean()
    assert claim.means(published) == pytest.approx([gains[True], gains[False]])


@pytest.mark.parametrize("claim", list(filter(claims.is_stock, claims.CLAIMS)), ids=str)
def test_a_claim_about_a_library_names_the_arms_that_make_stock_trains(claim):
    published = rd.published(claim.study)
    *target, arms = shlex.split(claims.command(claim, published))
    assert target == ["make", "stock"]
    names = parameters.names(arms.removeprefix("ARMS="))
    trained = {name: list(STUDIES[claim.study].stock_arms[name].seed_range()) for name in names}
    assert trained == claims.seeds_of(claim, published)


@pytest.mark.parametrize(
    "claim", [claim for claim in claims.CLAIMS if not claims.is_stock(claim)], ids=lambda c: c.words
)
def test_a_claims_command_asks_for_the_runs_behind_it(claim):
    published = rd.published(claim.study)
    command = claims.command(claim, published)
    if command.startswith("make"):
        options = dict(word.split("=", 1) for word in shlex.split(command)[2:])
        given = parameters.assignments(options["SET"]) | {"arms": options["ARMS"]}
        chosen = choose(STUDIES[options["STUDY"]], profile=options["PROFILE"], **given)
    else:
        call = re.search(r"run\(.*?\)", command)[0]
        chosen = eval(call, {"run": lambda s, p, **given: choose(STUDIES[s], profile=p, **given)})
    for arm, (config, seeds) in chosen.arms.items():
        behind = published.scores(arm).loc[getattr(claim, "first_seed", 0) :]
        assert list(seeds) == list(behind.index)
        assert config.steps == published.scores(arm, "steps").max()
    assert len(chosen.arms) in (2, 4, 8, 16)


def test_the_copy_for_a_class_has_every_exercise_and_no_solution(tmp_path):
    cli.init(tmp_path, solutions=False)
    for path in sorted((ROOT / "notebooks").glob("*.ipynb")):
        whole = json.loads(path.read_text(encoding="utf-8"))["cells"]
        copy = nbformat.read(tmp_path / "notebooks" / path.name, as_version=4)
        exercises = sum("exercise" in cell.metadata.get("tags", []) for cell in copy.cells)
        assert len(whole) - len(copy.cells) == exercises
        assert not [cell for cell in copy.cells if "<summary>Solution" in cell.source]


def test_the_teachers_lines_count_the_exercises_that_pass(tmp_path):
    page = (ROOT / "docs" / "teaching.md").read_text(encoding="utf-8")
    exec(re.search(r"```python\n(.*?)```", page, re.S)[1], names := {})
    handed_in = nbformat.read(ROOT / "notebooks" / "02_timeouts.ipynb", as_version=4)
    first, second, _ = [
        i for i, c in enumerate(handed_in.cells) if "exercise" in c.metadata.get("tags", [])
    ]
    handed_in.cells[first].source = re.search(
        "```python(.*)```", handed_in.cells[first + 2].source, re.S
    )[1]
    handed_in.cells[second].source = "def my_collector(envs, steps): return 0"
    nbformat.write(handed_in, tmp_path / "handed_in.ipynb")
    assert names["mark"](tmp_path / "handed_in.ipynb") == 1  # right, wrong and not written
