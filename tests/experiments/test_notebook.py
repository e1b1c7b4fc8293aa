"""A parameter takes effect or is refused, wherever in the notebook it was typed."""

import re

import nbformat
import pytest

from rl_details.experiments import experiment
from rl_details.runs.paths import published_data
from rl_details.studies import overview
from rl_details.studies.catalog import STUDIES, notebooks

OWN = nbformat.read(notebooks()["reward_scaling"], as_version=4).cells[1].source
BARE = OWN.partition("\n")[2]
PLAN = "plan = from_notebook(globals())"


def planned(*cells, study="reward_scaling"):
    """Run the cells as a kernel does, and then the one that makes the plan."""
    names = {"In": [""], "from_notebook": lambda _: object()}
    for cell in [*cells, PLAN]:
        names["In"].append(cell)
        exec(cell, names)
    return experiment.from_notebook(STUDIES[study], names)


@pytest.mark.parametrize(
    "cells",
    [
        [OWN + "\ngamma = 0.9"],
        [OWN + "\ngamma: float = 0.9"],
        ["gamma = 0.9\n" + OWN],
        [OWN, "gamma = 0.9"],
        ["gamma = 0.9", OWN],
        [BARE + "\ngamma = 0.9"],
        [OWN, "# Parameters\ngamma = '0.9'\n"],
        [OWN + "\nk = 0.45; gamma = 2 * k"],
        [OWN + "\nif True:\n    gamma, _unused = 0.9, 1"],
        [OWN + "\ngamma = 0.9", "profile = 'quick'; workers = 1"],
        [OWN, PLAN, "rewards = [1, 2]", "print(rewards)", "gamma = 0.9"],
        [OWN + "\ngama = 0.9", PLAN, OWN + "\ngamma = 0.9"],
        [OWN + "\nlam = 0.5", PLAN, "rewards = [1, 2]", OWN + "\ngamma = 0.9"],
    ],
)
def test_a_parameter_takes_effect(cells):
    plan = planned(*cells)
    assert (plan.profile, plan.changes) == ("quick", {"gamma": 0.9})
    assert {config.gamma for config, _ in plan.arms.values()} == {0.9}


@pytest.mark.parametrize(
    "cells",
    [
        [OWN + "\ngama: float = 0.9"],
        ["gama = 0.9\n" + OWN],
        ["gama = 0.9", OWN],
        [OWN, "gama = 0.9"],
        [BARE + "\ngama = 0.9"],
        [OWN, "# Parameters\ngama = 0.9\n"],
        [OWN, PLAN, "print(1)", "gama = 0.9"],
        [OWN + "\ngama = 0.9", PLAN],
    ],
)
def test_a_misspelt_parameter_is_refused_in_two_lines(cells):
    with pytest.raises(ValueError, match="Did you mean 'gamma'") as caught:
        planned(*cells)
    assert len(caught.value._render_traceback_()) == 2


def test_any_other_name_is_refused_in_the_parameters_cell_and_noted_elsewhere(capsys):
    with pytest.raises(ValueError, match=r"Unknown parameter 'lr'. Valid: .*learning_rate"):
        planned(OWN + "\nlr = 0.1")
    assert planned(OWN, "lr = 0.1").profile == "published"
    assert "lr is not a parameter" in capsys.readouterr().err


def test_deleting_a_line_brings_back_the_published_runs():
    assert planned(OWN + "\ngamma = 0.9", PLAN, OWN).profile == "published"


@pytest.mark.parametrize("name", STUDIES)
def test_every_suggestion_makes_a_plan_that_can_train(name):
    cells = nbformat.read(notebooks()[name], as_version=4).cells
    offered = re.findall(r"^(\w+) = None .*such as (\S+)", cells[1].source, re.M)
    lines = [f"{parameter} = {value}" for parameter, value in offered]
    for sentence in re.split(r"[.?] ", cells[-1].source.partition("**Things to try.**")[2]):
        lines.append("; ".join(re.findall(r"`(\w+ = [^`]+)`", sentence)))
    assert len(offered) >= 4
    for line in filter(None, lines):
        # With its own dataset, which takes a minute to play, the plan is made but not checked.
        if name == "returns_to_go" and "dataset" not in line:
            assert "env_id" not in line
            given = {}
            exec(line, {}, given)
            assert experiment.choose(STUDIES[name], **given).changes
        else:
            assert planned(cells[1].source, line, study=name).changes


@pytest.mark.parametrize("out", [published_data().parent, published_data() / "timeouts"])
def test_no_notebook_writes_over_what_is_published(out):
    with pytest.raises(ValueError, match="only `make publish` changes"):
        overview.from_notebook({"out": str(out)})
    with pytest.raises(ValueError, match="only `make publish` changes"):
        planned(OWN, f"out = {str(out)!r}")
