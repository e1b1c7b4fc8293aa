"""From per-seed scores to the rows of comparisons.csv."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from rl_details import stats
from rl_details.results import tasks
from rl_details.results.completeness import Failed, Settled, over_tasks, settle
from rl_details.results.logging_error import allowing_for, logging_error

COLUMNS = [
    *["arm", "baseline", "metric", "method", "first_seed", "seeds", "baseline_seeds"],
    *["arm_mean", "baseline_mean", "difference", "low", "high"],
    *["probability_of_improvement", "probability_low", "probability_high"],
    *["p_value", "p_corrected", "margin", "kind", "verdict", "note"],
]
NEVER = "the detail never came into play"
INTERIM = "interim, as more seeds are planned"
WIDENED = "the interval is widened by what the arms' different logging could account for"
NO_SPREAD = "no interval is possible, as these few runs show no spread"
# Nothing is left in such a row from which to read a verdict.
INCOMPLETE = {"verdict": "incomplete"} | dict.fromkeys(
    ["low", "high", "p_value", "probability_of_improvement", "probability_low", "probability_high"],
    np.nan,
)
Row = dict[str, Any]
Prediction = Literal["better", "worse", "the same"]


@dataclass(frozen=True)
class Comparison:
    """``arm`` minus ``baseline``, with the right or recommended variant as ``arm``."""

    arm: str
    baseline: str
    metric: str = "score"  # a column of summary.csv
    margin: float = 0.0  # a difference too small to care about
    main: bool = False
    higher_is_better: bool | None = True  # if None, the verdict is only `higher` or `lower`
    needs: str | None = None  # a count in summary.csv, which is 0 if the detail never came up
    paired: bool = False  # for arms whose runs are the same up to some point
    first_seed: int = 0  # earlier seeds have been looked at, and are left out
    margin_share: float | None = None  # the margin is at most this share of the baseline's mean
    note: str = ""
    failed: Failed = None  # "drop" or a score; otherwise a failed run makes it `incomplete`
    any_length: bool = False  # the runs' lengths may differ, as when the metric is read at one step
    scale: tasks.Scale | None = None  # for the row over all tasks
    predicted: Prediction | None = None  # what the plan said of the arm, before its runs


def compare_arms(summary: pd.DataFrame, comparisons: Sequence[Comparison]) -> pd.DataFrame:
    """Make a row for each of ``comparisons`` whose arms, seeds and metric are in ``summary``.

    The interval decides the verdict. ``p_corrected`` is Holm's correction over the main ones.
    With a ``task`` column, each gets a row for all tasks together, and then one for each task,
    which are corrected for their number.
    """
    rows = []
    for comparison in comparisons:
        runs = pd.concat(
            summary[summary.arm == arm] for arm in [comparison.arm, comparison.baseline]
        )
        if comparison.first_seed:
            runs = runs[runs.seed >= comparison.first_seed]
        if runs.arm.nunique() != 2 or comparison.metric not in runs:
            continue
        if "task" in runs:
            rows += _by_task(runs, comparison)
        else:
            rows.append(_compare(_settle(runs, comparison), comparison))
    _correct([row for row in rows if row["kind"] == "main"])
    columns = [*COLUMNS, "task"] if "task" in summary else COLUMNS
    table = pd.DataFrame(rows, columns=columns)
    table["p_corrected"] = table.p_corrected.astype(float).fillna(table.p_value.astype(float))
    return table


def compare_pairs(summary: pd.DataFrame, comparisons: Sequence[Comparison]) -> pd.DataFrame:
    """Do `compare_arms` on ``summary`` for each of ``comparisons`` alone.

    That suits a user's question, in which no pair's rows may depend on a third arm.
    """
    return pd.concat([compare_arms(summary, [one]) for one in comparisons], ignore_index=True)


def against(baseline: str | None, arms: Sequence[str], **options: Any) -> list[Comparison]:
    """Set each of ``arms`` against ``baseline``, which is the last of them unless it is named.

    ``options`` are further fields of each `Comparison`.
    """
    if len(arms) < 2:
        raise ValueError(f"A comparison needs two or more arms, not {list(arms)}")
    if baseline is None:
        baseline = arms[-1]
    if baseline not in arms:
        raise ValueError(f"The baseline {baseline!r} is not one of the arms {list(arms)}")
    return [Comparison(arm, baseline, main=True, **options) for arm in arms if arm != baseline]


def checked_margin(margin: float) -> float:
    """Give back ``margin``, unless it is negative or NaN."""
    if not margin >= 0:
        raise ValueError(f"margin must be 0 or more, not {margin!r}")
    return margin


def joined(*notes: str) -> str:
    """Join those of ``notes`` that are not empty into one."""
    return "; ".join(note for note in notes if note)


def _correct(rows: list[Row]) -> None:
    """Give the rows that have a p-value Holm's correction for their number."""
    tested = [row for row in rows if pd.notna(row.get("p_value"))]
    for row, corrected in zip(tested, stats.holm([r["p_value"] for r in tested]), strict=True):
        row["p_corrected"] = corrected


def _settle(runs: pd.DataFrame, comparison: Comparison) -> Settled:
    return settle(runs, comparison.metric, comparison.failed, comparison.any_length)


def _opening(comparison: Comparison) -> Row:
    return vars(comparison) | {
        "method": "paired" if comparison.paired else "welch",
        "kind": "main" if comparison.main else "exploratory",
        "verdict": "inconclusive",
    }


def _compare(settled: Settled, comparison: Comparison) -> Row:
    """Make the row of one comparison on one task. The arm's scores are x, and the baseline's y."""
    runs, problems, notes = settled
    paired = comparison.paired and not problems  # an incomplete row shows every score
    x, y = _scores(runs, replace(comparison, paired=paired))
    margin = comparison.margin
    if comparison.margin_share is not None and len(y):
        margin = min(margin, comparison.margin_share * abs(y.mean()))
    row = _opening(comparison) | {"seeds": len(x), "baseline_seeds": len(y), "margin": margin}
    row |= {"arm_mean": x.mean(), "baseline_mean": y.mean()}
    has_diverged = "diverged" in runs and runs.diverged.any()
    if comparison.needs and not runs[comparison.needs].any() and not has_diverged:
        return row | {"note": f"{NEVER}: there were no {comparison.needs}"}
    if problems:
        note = joined(*problems, *notes, comparison.note)
        return row | INCOMPLETE | {"difference": x.mean() - y.mean(), "note": note}
    if x.empty or y.empty:
        lack = "no seed has a score in both arms" if comparison.paired else "an arm has no score"
        return row | {"note": joined(lack, *notes)}

    higher = comparison.higher_is_better
    difference = stats.paired_difference if comparison.paired else stats.unpaired_difference
    plain = difference(x, y, margin=margin, higher_is_better=higher)
    gap = allowing_for(logging_error(runs, comparison.metric), plain)
    better, worse = x, y
    if higher is False:
        better, worse = y, x
    row |= vars(gap) | {"verdict": gap.verdict}
    row["probability_of_improvement"] = stats.probability_of_improvement(better, worse)
    if min(len(x), len(y)) == 1:
        notes = ["no interval is possible with a single seed", *notes]
    else:
        row["probability_low"], row["probability_high"] = stats.probability_interval(better, worse)
        if np.isnan(gap.low):
            notes = [NO_SPREAD, *notes]
    if gap is not plain:
        notes = [*notes, WIDENED]
    # A study's arm may have more seeds by design, and a user is told of them.
    unpartnered = runs[comparison.metric].count() - len(x) - len(y)
    if "note" in runs and unpartnered:
        notes = [*notes, f"runs without a partner, which are left out: {unpartnered}"]
    return row | {"note": joined(*notes, comparison.note)}


def _scores(runs: pd.DataFrame, comparison: Comparison) -> tuple[pd.Series, pd.Series]:
    """Give the arm's and the baseline's values by seed."""
    arms = runs.arm.to_numpy()
    seeds = runs.seed.to_numpy()
    values = runs[comparison.metric].to_numpy()

    def scores_of(arm: str) -> pd.Series:
        counts = (arms == arm) & pd.notna(values)
        return pd.Series(values[counts], seeds[counts]).sort_index()

    x = scores_of(comparison.arm)
    y = scores_of(comparison.baseline)
    if comparison.paired:
        return x.align(y, join="inner")
    return x, y


def _by_task(runs: pd.DataFrame, comparison: Comparison) -> list[Row]:
    """Make the row over all tasks, and then one for each."""
    settled = {task: _settle(rows, comparison) for task, rows in runs.groupby("task", sort=False)}
    if len(settled) == 1:  # only other arms are on further tasks
        return [_compare(one, comparison) | {"task": task} for task, one in settled.items()]
    if all(one.runs.arm.nunique() == 1 for one in settled.values()):
        held = runs.groupby("arm").task.unique()
        listed = "; ".join(f"{arm} has runs on {', '.join(names)}" for arm, names in held.items())
        raise ValueError(f"No task has runs to compare, and tasks are not mixed: {listed}")

    for one in settled.values():
        for arm in {comparison.arm, comparison.baseline} - set(one.runs.arm):
            if comparison.failed == "drop":
                one.notes.append(f"{arm} has no run, so the task is dropped")
            else:
                one.problems.append(f"{arm} has no run")
    single = replace(comparison, main=False)
    rows = [_compare(one, single) | {"task": task} for task, one in settled.items()]
    _correct(rows)
    return [_overall(settled, pd.DataFrame(rows, columns=COLUMNS), comparison), *rows]


def _overall(settled: dict[str, Settled], rows: pd.DataFrame, comparison: Comparison) -> Row:
    """Make the row over all tasks, from each task's runs and its own row."""
    problems = over_tasks((task, one.problems) for task, one in settled.items())
    notes = over_tasks((task, one.notes) for task, one in settled.items())
    shared, errors = _on_one_scale(settled, comparison)
    unshared = len(settled) - len(shared)
    if unshared and not problems:
        lack = f"the arms have no scores to compare on {unshared} of {len(settled)} tasks"
        if comparison.failed == "drop" and shared:
            notes.append(lack)
        else:
            problems.append(lack)

    row = _opening(comparison) | {"task": tasks.ALL, "margin": 0.0, "seeds": 0, "baseline_seeds": 0}
    if shared:
        plain = _difference_over_tasks(shared, comparison)
        gap = allowing_for(float(np.mean(errors)), plain)
        row |= vars(gap) | {"verdict": gap.verdict} | tasks.probability(rows)
        row["seeds"] = max(len(x) for x, _ in shared)
        row["baseline_seeds"] = max(len(y) for _, y in shared)
        if comparison.scale:  # without one, an arm's mean would depend on what it is compared with
            means = np.mean([[x.mean(), y.mean()] for x, y in shared], axis=0)
            row["arm_mean"], row["baseline_mean"] = means
        if gap is not plain and not problems:
            notes.append(WIDENED)
        if np.isnan(gap.low) and not problems:
            notes.insert(0, _why_no_interval(shared))
    row["note"] = joined(*problems, *notes, comparison.note)
    if problems:
        return row | INCOMPLETE
    return row


def _on_one_scale(
    settled: dict[str, Settled], comparison: Comparison
) -> tuple[list[tasks.Groups], list[float]]:
    """Rescale both arms' scores and their logging error, on each task where both have scores."""
    scale = comparison.scale
    shared: list[tasks.Groups] = []
    errors = []
    for task, one in settled.items():
        x, y = _scores(one.runs, comparison)
        if x.empty or y.empty:
            continue
        if scale:
            shared.append([tasks.normalized(scores, task, scale) for scores in (x, y)])
            unit = abs(scale[task][1] - scale[task][0])
        else:
            shared.append(tasks.on_common_scale([x, y]))
            unit = (x.abs().mean() + y.abs().mean()) / 2 or 1
        errors.append(logging_error(one.runs, comparison.metric) / unit)
    return shared, errors


def _difference_over_tasks(shared: list[tasks.Groups], comparison: Comparison) -> stats.Difference:
    scale = comparison.scale
    higher = comparison.higher_is_better
    if scale and all(high < low for low, high in scale.values()) and higher is not None:
        higher = not higher  # the scale turns a cost around
    margin = 0.0
    if scale and all(list(ends) == [0, 1] for ends in scale.values()):
        margin = comparison.margin  # every task is in its unit
    difference = tasks.difference(shared, [1, -1], comparison.paired)
    return replace(difference, higher_is_better=higher, margin=margin)


def _why_no_interval(shared: list[tasks.Groups]) -> str:
    if any(len(scores) == 1 for groups in shared for scores in groups):
        return "no interval is possible with a single seed on a task"
    return NO_SPREAD
