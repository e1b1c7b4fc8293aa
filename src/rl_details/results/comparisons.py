"""From per-seed scores to the rows of comparisons.csv."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import pandas as pd

from rl_details import stats

COLUMNS = [
    *["arm", "baseline", "metric", "method", "first_seed", "seeds", "baseline_seeds"],
    *["arm_mean", "baseline_mean", "difference", "low", "high"],
    *["probability_of_improvement", "probability_low", "probability_high"],
    *["p_value", "p_corrected", "margin", "kind", "verdict", "note"],
]
NEVER = "the detail never came into play"
INTERIM = "interim, as more seeds are planned"


@dataclass(frozen=True)
class Comparison:
    """``arm`` minus ``baseline``, with the right or recommended variant as ``arm``."""

    arm: str
    baseline: str
    metric: str = "score"  # a column of summary.csv
    margin: float = 0.0  # a difference too small to care about
    main: bool = False
    higher_is_better: bool = True
    needs: str | None = None  # a count in summary.csv, which is 0 if the detail never came up
    paired: bool = False  # for arms whose runs are the same up to some point
    first_seed: int = 0  # earlier seeds have been looked at, and are left out
    margin_share: float | None = None  # the margin is at most this share of the baseline's mean
    note: str = ""
    label: str = ""  # with one, the overview shows it
    unit: str = ""
    headline: bool = False  # the README shows it, as it does every main comparison


def compare_arms(summary: pd.DataFrame, comparisons: Sequence[Comparison]) -> pd.DataFrame:
    """A row for each comparison whose arms, seeds and metric are there.

    The interval decides the verdict. ``p_corrected`` is Holm's correction over the main ones.
    """
    rows = []
    for comparison in comparisons:
        runs = summary[summary.arm.isin([comparison.arm, comparison.baseline])]
        if comparison.first_seed:
            runs = runs[runs.seed >= comparison.first_seed]
        if runs.arm.nunique() == 2 and comparison.metric in runs:
            rows.append(_compare(runs, comparison))
    table = pd.DataFrame(rows, columns=COLUMNS)
    table["p_corrected"] = table.p_value.astype(float)
    main = (table.kind == "main") & table.p_value.notna()
    table.loc[main, "p_corrected"] = stats.holm(table.p_corrected[main])
    return table


def _compare(runs: pd.DataFrame, comparison: Comparison) -> dict[str, Any]:
    x, y, notes = _scores(runs, comparison)
    margin = comparison.margin
    if comparison.margin_share is not None and len(y):
        margin = min(margin, comparison.margin_share * abs(y.mean()))
    row = asdict(comparison) | {
        "method": "paired" if comparison.paired else "welch",
        "seeds": len(x),
        "baseline_seeds": len(y),
        "arm_mean": x.mean(),
        "baseline_mean": y.mean(),
        "margin": margin,
        "kind": "main" if comparison.main else "exploratory",
        "verdict": "inconclusive",
    }
    if comparison.needs and not runs[comparison.needs].any():
        return row | {"note": f"{NEVER}: there were no {comparison.needs}"}
    if x.empty or y.empty:
        lack = "no seed has a score in both arms" if comparison.paired else "an arm has no score"
        return row | {"note": lack}

    higher = comparison.higher_is_better
    difference = stats.paired_difference if comparison.paired else stats.unpaired_difference
    gap = difference(x, y, margin=margin, higher_is_better=higher)
    better, worse = (x, y) if higher else (y, x)
    row |= asdict(gap) | {"verdict": gap.verdict}
    row["probability_of_improvement"] = stats.probability_of_improvement(better, worse)
    if min(len(x), len(y)) == 1:
        notes.insert(0, "no interval is possible with a single seed")
    else:
        row["probability_low"], row["probability_high"] = stats.probability_interval(better, worse)
    return row | {"note": "; ".join(filter(None, [*notes, comparison.note]))}


def _scores(runs: pd.DataFrame, comparison: Comparison) -> tuple[pd.Series, pd.Series, list[str]]:
    """Both arms' values by seed, and a note on any that are missing."""
    x, y = (
        runs[runs.arm == arm].set_index("seed")[comparison.metric].sort_index()
        for arm in [comparison.arm, comparison.baseline]
    )
    if comparison.paired:
        x, y = x.align(y, join="inner")  # one arm may have more seeds by design
        whole = x.notna() & y.notna()
        note = f"{(~whole).sum()} more seeds lack a score in one arm or both"
        return x[whole], y[whole], [] if whole.all() else [note]
    missing = x.isna().sum() + y.isna().sum()
    return x.dropna(), y.dropna(), [f"{missing} more runs lack a score"] if missing else []
