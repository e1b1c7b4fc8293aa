"""Notebook 11's runs, gathered by detail and by task, with Walker2d's from two other studies."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd

from rl_details.results import Results
from rl_details.results.published import published

DETAILS = {
    "reward_scaling": "Scaling rewards",
    "bootstrap_timeouts": "Bootstrapping timeouts",
    "decay_learning_rate": "Decaying the rate",
}
CELLS = 8  # on each task


@dataclass(frozen=True)
class Finding:
    """What one detail does on one task."""

    runs: pd.DataFrame  # a row a run: its `cell`, its `score`, and as its `arm` "with" or "without"
    gain: pd.Series  # `difference`, `low`, `high`, `p_value` and `verdict`

    @property
    def in_deviations(self) -> pd.Series:
        """The gain and its interval, over the pooled standard deviation within the cells."""
        cells = self.runs.groupby("cell").score
        freedoms = cells.count() - 1
        deviation = np.sqrt((freedoms * cells.var()).sum() / max(1, freedoms.sum()))
        return self.gain[["difference", "low", "high"]].astype(float) / deviation


def findings_by_task(results: Results) -> dict[str, dict[str, Finding]]:
    """Give ``found[detail][task]``, for each task of which ``results`` has all eight cells.

    Walker2d comes first. Its version 4 stands only beside published runs.
    """
    found: dict[str, dict[str, Finding]] = {detail: {} for detail in DETAILS}
    if results.manifest["profile"] == "published":
        for detail in DETAILS:
            found[detail]["Walker2d-v4"] = _on_walker(detail)

    prefixes = pd.Series([arm.partition("_")[0] for arm in results.arms]).value_counts(sort=False)
    whole = sorted(prefixes.index[prefixes == CELLS], key=lambda prefix: prefix != "v5")
    for prefix in whole or [prefixes.idxmax()]:  # with none whole, the error names a missing cell
        cells = [f"{prefix}_cell_{number:02}" for number in range(CELLS)]
        task = results.config(cells[0])["env_id"]
        runs = {detail: _runs(results, cells, detail) for detail in DETAILS}
        gains = results.tables["v5_effects" if prefix == "v5" else "effects"]
        if prefix != "v5" and "task_effects" in results.tables:
            gains = results.tables["task_effects"]
            gains = gains[gains.task == task]
        for detail in DETAILS:
            found[detail][task] = Finding(runs[detail], gains.set_index("factor").loc[detail])
    return found


@cache
def _on_walker(detail: str) -> Finding:
    if detail == "reward_scaling":
        scaling = published("reward_scaling")
        runs = _runs(scaling, ["per_step", "none"], detail)
        fresh = scaling.comparisons.query("arm == 'per_step'").first_seed.max()
        gain = scaling.comparison("per_step", "none", first_seed=fresh)  # notebook 01's main one
        return Finding(runs[runs.seed >= fresh], gain)
    factorial = published("ppo_details")
    runs = _runs(factorial, [f"cell_{number:02}" for number in range(16)], detail)
    return Finding(runs, factorial.tables["effects"].set_index("factor").loc[detail])


def _runs(results: Results, cells: Sequence[str], detail: str) -> pd.DataFrame:
    parts = []
    for cell in cells:
        lacks_it = results.config(cell)[detail] in [False, "none"]
        scores = results.scores(cell).reset_index()
        parts.append(scores.assign(cell=cell, arm="without" if lacks_it else "with"))
    return pd.concat(parts)
