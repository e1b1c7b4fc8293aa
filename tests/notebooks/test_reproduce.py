"""Every study trains from an empty cache, and its notebook draws its figures from those runs."""

import re
from functools import cache

import nbformat
import pytest

from rl_details import cli, studies
from rl_details.answers import notebook
from rl_details.answers.sliders import WIDGET
from rl_details.reproduce.notebooks import find_notebooks, takes_parameters
from rl_details.results.locations import published_data
from rl_details.studies import Results, run
from rl_details.studies.catalog import STUDIES
from tests.notebooks.cells import definitions

PUBLISHED_FIGURES = published_data().parent
NAMES = tuple(filter(takes_parameters, find_notebooks()))


@pytest.fixture(scope="module")
def shared_cache(tmp_path_factory):
    return tmp_path_factory.mktemp("runs")


@pytest.fixture(autouse=True)
def train_each_run_once(shared_cache, empty_cache, monkeypatch):
    monkeypatch.setenv("RL_DETAILS_RUNS", str(shared_cache))


def run_last_part(name, out):
    """With what the cells above it define. nbval checks what those show."""
    names = {}
    has_parameters = False
    for cell in nbformat.read(find_notebooks()[name], as_version=4).cells:
        if cell.cell_type == "code":
            exec(cell.source if has_parameters else definitions(cell.source), names)
        if "parameters" in cell.metadata.get("tags", []):
            names |= {"profile": "smoke", "workers": 1, "out": out}
            has_parameters = True


@cache
def with_one_seed(study):
    """It takes half the time. The command's test, below, has the profile's two."""
    return run(study, "smoke", seeds=1, workers=1)


def smoke_run(study, profile, **parameters):
    assert (profile, parameters["workers"]) == ("smoke", 1)
    return with_one_seed(study)


def printed(cell):
    outputs = cell.get("outputs", [])
    return "".join(one.get("text") or one.data["text/plain"] for one in outputs)


def test_the_command_trains_a_study_and_writes_its_report(tmp_path):
    out = tmp_path / "my {results}"
    options = ["--study", "off_policy", "--profile", "smoke", "--workers", "1", "--out", str(out)]
    cli.app(["reproduce", *options], standalone_mode=False)
    assert Results.load(out / "data" / "off_policy").arms == list(STUDIES["off_policy"].arms)

    path = find_notebooks()["off_policy"]
    assert WIDGET not in (out / path.name).read_text()
    fresh, stored = (nbformat.read(p, as_version=4).cells for p in [out / path.name, path])
    for new, old in zip(fresh, stored, strict=False):
        if "parameters" in old.metadata.get("tags", []):
            break
        assert printed(new) == printed(old)

    page = (out / "report.html").read_text()
    assert f'<section id="{path.stem}">' in page
    assert page.count("<input type=range") == 1
    assert "<math" in page
    assert not re.search(r'<script|<link|src="(?!data:)', page)


@pytest.mark.parametrize("name", NAMES)
def test_every_published_figure_is_redrawn_from_fresh_runs(name, tmp_path, monkeypatch):
    monkeypatch.setattr(notebook, "can_train", lambda: False)
    monkeypatch.setattr(studies, "run", smoke_run)
    run_last_part(name, tmp_path)
    figures = list(PUBLISHED_FIGURES.glob(f"{name}*.png"))
    assert figures
    for figure in figures:
        assert (tmp_path / figure.name).read_bytes() != figure.read_bytes()
    if name in STUDIES:
        study, results = STUDIES[name], Results.load(tmp_path / "data" / name)
        assert results.arms == list(study.arms)
        assert len(results.comparisons) == sum(not c.first_seed for c in study.comparisons)
        assert not results.summary.diverged.any()
        assert results.summary.score.notna().any()


def test_the_cells_of_walker_v5_can_be_trained_without_any_other_task(tmp_path, monkeypatch):
    cells = [f"v5_cell_{number:02}" for number in range(8)]
    only_v5 = run("other_tasks", "smoke", arms=cells, seeds=1, workers=1)
    monkeypatch.setattr(studies, "run", lambda *_, **__: only_v5)
    run_last_part("other_tasks", tmp_path)
    drawn = {path.name for path in tmp_path.glob("*.png")}
    assert drawn == {path.name for path in PUBLISHED_FIGURES.glob("other_tasks*.png")}


def test_every_published_figure_is_a_notebooks():
    assert all(figure.name.startswith(NAMES) for figure in PUBLISHED_FIGURES.glob("*.png"))
