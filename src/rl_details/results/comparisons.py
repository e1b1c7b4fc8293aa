"""From per-seed scores to the rows of comparisons.csv."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import pandas as pd

from rl_details import stats
from rl_details.results import tasks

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
    label: str = ""  # with one, the overview lists it
    unit: str = ""


def compare_arms(summary: pd.DataFrame, comparisons: Sequence[Comparison]) -> pd.DataFrame:
    """A row for each comparison whose arms, seeds and metric are there.

    The interval decides the verdict. ``p_corrected`` is Holm's correction over the main ones.
    With a ``task`` column, each gets a row for all tasks together, and then one for each task.
    """
    rows = []
    for comparison in comparisons:
        runs = summary[summary.arm.isin([comparison.arm, comparison.baseline])]
        if comparison.first_seed:
            runs = runs[runs.seed >= comparison.first_seed]
        if runs.arm.nunique() == 2 and comparison.metric in runs:
            rows += _by_task(runs, comparison) if "task" in runs else [_compare(runs, comparison)]
    table = pd.DataFrame(rows, columns=[*COLUMNS, "task"] if "task" in summary else COLUMNS)
    table["p_corrected"] = table.p_value.astype(float)
    main = (table.kind == "main") & table.p_value.notna()
    table.loc[main, "p_corrected"] = stats.holm(table.p_corrected[main])
    return table


def against(baseline: str | None, arms: Sequence[str], **options: Any) -> list[Comparison]:
    """A user's question: each arm against the baseline, which is the last unless it is named."""
    if len(arms) < 2:
        raise ValueError(f"A comparison needs two or more arms, not {list(arms)}")
    baseline = arms[-1] if baseline is None else baseline
    if baseline not in arms:
        raise ValueError(f"The baseline {baseline!r} is not one of the arms {list(arms)}")
    checked_margin(options["margin"])
    return [Comparison(arm, baseline, main=True, **options) for arm in arms if arm != baseline]


def checked_margin(margin: float) -> float:
    if not margin >= 0:
        raise ValueError(f"margin must be 0 or more, not {margin!r}")
    return margin


def _by_task(runs: pd.DataFrame, comparison: Comparison) -> list[dict[str, Any]]:
    rows, shared, lacking = [], [], []
    for task, own in runs.groupby("task", sort=False):
        rows.append(_compare(own, replace(comparison, main=False)) | {"task": task})
        x, y, _ = _scores(own, comparison)
        if len(x) and len(y):
            shared.append(tasks.on_common_scale([x, y]))
        else:
            lacking.append(task)
    if not shared:
        held = runs.dropna(subset=comparison.metric).groupby("arm").task.unique()
        listed = "; ".join(f"{arm} has runs on {', '.join(own)}" for arm, own in held.items())
        raise ValueError(f"No task has runs to compare, and tasks are not mixed: {listed}")

    gap = tasks.difference(shared, [1, -1], comparison.paired)
    gap = replace(gap, higher_is_better=comparison.higher_is_better)
    x, y = ([pair[side] for pair in shared] for side in (0, 1))
    notes = [f"leaves out {', '.join(lacking)}, where an arm has no score" * bool(lacking)]
    if pd.isna(gap.low):
        notes.insert(0, "no interval is possible with a single seed on a task")
    overall = asdict(comparison) | asdict(gap)
    overall |= {
        "task": tasks.ALL,
        "method": rows[0]["method"],
        "baseline_seeds": pd.concat(y).index.nunique(),
        "arm_mean": sum(own.mean() for own in x) / len(x),
        "baseline_mean": sum(own.mean() for own in y) / len(y),
        "probability_of_improvement": pd.DataFrame(rows).probability_of_improvement.mean(),
        "kind": "main" if comparison.main else "exploratory",
        "verdict": gap.verdict,
        "note": "; ".join(filter(None, notes)),
    }
    return [overall, *rows]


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
    if comparison.paired and len(x) and len(y):
        x, y = x.align(y, join="inner")  # one arm may have more seeds by design
        whole = x.notna() & y.notna()
        note = f"{(~whole).sum()} more seeds lack a score in one arm or both"
        return x[whole], y[whole], [] if whole.all() else [note]
    missing = x.isna().sum() + y.isna().sum()
    return x.dropna(), y.dropna(), [f"{missing} more runs lack a score"] if missing else []
