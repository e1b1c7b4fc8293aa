"""What users wrote against release 1, and stored with it, works today."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from rl_details.learners import ppo
from rl_details.present import prose
from rl_details.runs import identity
from rl_details.studies import Results

DATA = Path(__file__).parent / "data"
FORMAT_1 = DATA / "format_1"
NOTEBOOKS = json.loads((DATA / "release_1" / "notebook_cells.json").read_text(encoding="utf-8"))


@pytest.mark.parametrize("name", NOTEBOOKS)
def test_its_notebooks_code_cells_run(name):
    names = {"In": [""], "__name__": "__main__"}
    for cell in NOTEBOOKS[name]:
        names["In"].append(cell)
        exec(cell, names)
    if "plan" in names:
        assert names["results"].manifest["profile"] == "published"


def test_its_notebooks_take_parameters():
    own, plan = NOTEBOOKS["02_timeouts"][:2]
    names = {"In": ["", own, "# Parameters\ngamma = 0.9\n", plan]}
    for cell in names["In"]:
        exec(cell, names)
    assert (names["plan"].profile, names["plan"].changes) == ("quick", {"gamma": 0.9})


def test_its_results_open_whole(tmp_path):
    Results.load(FORMAT_1).save(tmp_path)
    for results in [Results.load(FORMAT_1), Results.load(tmp_path)]:
        assert results.manifest == json.loads((FORMAT_1 / "manifest.json").read_text())
        for name in ["summary", "curves", "comparisons"]:
            plain = pd.read_csv(FORMAT_1 / f"{name}.csv").dropna(axis=1, how="all")
            pd.testing.assert_frame_equal(results.tables[name][plain.columns], plain)
        assert "3 paired seeds" in prose.finding(results, "a", "b")
        fields = dict(results.config("a"))
        del fields["learner"]
        assert identity.matches(results.config("a"), ppo.Config(**fields))


def test_its_policies_open_whole():
    with np.load(FORMAT_1 / "policy.npz") as file:
        x = np.clip((np.ones(4) - file["mean"]) / np.sqrt(file["var"] + 1e-8), -10, 10)
        x = np.tanh(file["layer/0"] @ x + file["layer/1"][:, 0])
        expected, stored = file["layer/2"] @ x + file["layer/3"][:, 0], dict(file)
    policy = ppo.Policy.load(FORMAT_1 / "policy.npz")
    assert policy.outputs(np.ones(4)) == pytest.approx(expected, abs=1e-6)
    np.testing.assert_equal(policy.arrays(), stored)
