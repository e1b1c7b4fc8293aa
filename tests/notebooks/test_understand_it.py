"""The exercises and the sliders of each study notebook."""

import ast
import re

import ipywidgets
import nbformat
import numpy as np
import pytest

import rl_details as rd
from rl_details.answers import notebook
from rl_details.experiments import experiment
from rl_details.reproduce.notebooks import WIDGET, find_notebooks
from rl_details.studies.catalog import STUDIES

BOOKS = {
    name: nbformat.read(path, as_version=4).cells
    for name, path in find_notebooks().items()
    if name in STUDIES
}
# Ways to get a solution wrong. The first that applies is made.
SLIPS = [
    ("~", ""),
    ("(not terminated)", "(not terminated and not truncated)"),
    ("mean + new", "mean + 2 * new"),
    ("return ", "return 2 * "),
]


def tagged(cell, tag):
    return tag in cell.metadata.get("tags", [])


def shown(source, names, capsys):
    """What a cell prints, and then its last value."""
    *statements, last = ast.parse(source).body
    exec(ast.unparse(statements), names)
    value = (eval if isinstance(last, ast.Expr) else exec)(ast.unparse(last), names)
    return capsys.readouterr().out + ("" if value is None else str(value))


@pytest.fixture(scope="module", params=BOOKS)
def first_part(request):
    """A notebook's cells, its variables before the exercises, and what its sliders displayed."""
    cells, names, displayed = BOOKS[request.param], {}, []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(notebook, "display", lambda bundle, raw: displayed.append(bundle))
        patch.setattr(notebook, "set_up", lambda: None)
        for cell in cells[: next(i for i, cell in enumerate(cells) if tagged(cell, "exercise"))]:
            if cell.cell_type == "code" and "ppo.train" not in cell.source:
                exec(cell.source, names)
    return cells, names, displayed


def test_an_exercise_is_one_line_unsolved_passes_solved_and_fails_when_wrong(first_part, capsys):
    cells, names, _ = first_part
    places = [i for i, cell in enumerate(cells) if tagged(cell, "exercise")]
    assert len(places) >= 2
    for stub, check, solution in (cells[i : i + 3] for i in places):
        capsys.readouterr()
        exec(stub.source, names)
        (line,) = shown(check.source, names, capsys).splitlines()
        assert line.startswith("NOT WRITTEN YET")

        assert solution.source.startswith("<details>")
        code = re.search("```python\n(.*)```", solution.source, re.S)[1]
        exec(code, names)
        verdicts = re.findall("PASSED|FAILED|UNDECIDED", shown(check.source, names, capsys))
        assert set(verdicts) == {"PASSED"}

        wrong = next(code.replace(*slip) for slip in SLIPS if slip[0] in code)
        exec(wrong, names)
        assert "FAILED" in shown(check.source, names, capsys)


def test_each_end_of_each_slider_redraws_the_figure(first_part):
    (bundle,) = first_part[2]
    assert bundle["image/png"].startswith(b"\x89PNG")
    box = ipywidgets.widget_serialization["from_json"](
        f"IPY_MODEL_{bundle[WIDGET]['model_id']}", None
    )
    *controls, picture = box.children
    for control in controls:
        pictures = set()
        for value in [*control.options[:2], control.options[-1], control.value]:
            control.value = value
            pictures.add(bytes(picture.value))
        assert len(pictures) > 1


@pytest.mark.parametrize("name", BOOKS)
def test_the_parts_come_in_order_and_a_stored_slider_is_a_still_figure(name):
    cells = BOOKS[name]
    text = "\n".join(cell.source for cell in cells if cell.cell_type == "markdown")
    assert re.findall("^## (.*)", text, re.M) == [
        "Understand it",
        "The published runs",
        "Your runs",
    ]
    (slider,) = [cell for cell in cells if "\nslider(" in cell.source]
    assert [set(output.data) for output in slider.outputs] == [{"image/png", "text/plain"}]
    assert find_notebooks()[name].stat().st_size < 1.5e6


@pytest.mark.parametrize("name", BOOKS)
def test_every_suggestion_makes_a_plan_that_can_train(name):
    *_, introduction, _, parameters, _ = BOOKS[name]
    offered = re.findall(r"^(\w+) = .*such as (.+)", parameters.source, re.M)
    lines = [f"{parameter} = {value}" for parameter, value in offered]
    for sentence in re.split(r"[.?] ", introduction.source.partition("**Things to try.**")[2]):
        lines.append("; ".join(re.findall(r"`(\w+ = [^`]+)`", sentence)))
    assert len(offered) >= 4
    for line in filter(None, lines):
        given = {}
        exec(line, {}, given)
        plan = experiment.choose(
            STUDIES[name], profile="quick", **given.pop("changes", {}), **given
        )
        if name != "returns_to_go" or "dataset" in given:  # its own dataset takes a minute to play
            plan.check()


def test_the_critics_closed_form_is_where_the_mean_advantage_is_zero():
    (cell,) = [cell for cell in BOOKS["timeouts"] if "def settled_value" in cell.source]
    names = {"np": np}
    exec(cell.source.partition("\n\n\n")[0], names)
    values, flags = (
        np.full(7, names["settled_value"](0.9, 0.8, 7)),
        (np.zeros(7), np.arange(7) == 6),
    )
    found = rd.gae(np.ones(7), values, values, *flags, gamma=0.9, lam=0.8, bootstrap_timeouts=False)
    assert found.mean() == pytest.approx(0, abs=1e-12)
