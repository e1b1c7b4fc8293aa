"""Each arm's results over several tasks. None depends on what the arm is compared with."""

import itertools
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rl_details import stats
from rl_details.core.checks import FloatArray, IntArray
from rl_details.results import bootstrap
from rl_details.results.comparisons import joined
from rl_details.results.completeness import at_note, over_tasks, settle
from rl_details.results.store import Results
from rl_details.results.tasks import Scale, normalized

ESTIMATE = ["value", "low", "high"]
BAND_RESAMPLES = 1000  # enough for a band in a figure
CURVE_POINTS = 20


class TaskScores(NamedTuple):
    """One arm's on one task, from the lowest up, which is an order that no file's name changes."""

    scores: FloatArray
    seeds: NDArray[Any]
    problems: list[str]
    notes: list[str]


class ArmScores(NamedTuple):
    arm: str
    tasks: dict[str, FloatArray]  # normalised
    seeds: dict[str, NDArray[Any]]
    is_complete: bool
    note: str

    @property
    def sizes(self) -> IntArray:
        return np.array([len(own) for own in self.tasks.values()])

    def rows(self, estimates: FloatArray, **columns: Any) -> pd.DataFrame:
        rows = pd.DataFrame(
            {"arm": self.arm, **columns, **dict(zip(ESTIMATE, estimates.T, strict=True))}
        )
        return rows if self.is_complete else rows.assign(low=np.nan, high=np.nan)


def scale_of(results: Results) -> Scale | None:
    asked = results.manifest.get("question", {})
    return (
        dict.fromkeys(results.tasks, (0, 1)) if asked.get("normalized") else asked.get("reference")
    )


def _task_scores(results: Results) -> dict[tuple[str, str], TaskScores]:
    """By task and arm."""
    asked, summary, found = results.question, results.summary, {}
    values, seeds = summary[asked["metric"]].to_numpy(float), summary.seed.to_numpy()
    for key, rows in summary.groupby(["task", "arm"]).indices.items():
        scores, problems, notes = values[rows], list[str](), list[str]()
        if not np.isfinite(scores).all():  # a short run has no score either
            any_length = asked["at"] is not None
            runs, problems, notes = settle(
                summary.iloc[rows], asked["metric"], asked["failed"], any_length
            )
            scores = runs[asked["metric"]].to_numpy()
        order = scores.argsort()[: np.isfinite(scores).sum()]
        found[key] = TaskScores(scores[order], seeds[rows][order], problems, notes)
    return found


def task_means(results: Results) -> pd.DataFrame:
    """The rows of tasks.csv: each arm's mean on each task, in the task's own unit."""
    found, rows = _task_scores(results), []
    for task, arm in itertools.product(results.tasks, results.arms):
        if (task, arm) in found:
            scores, _, problems, notes = found[task, arm]
            row = {"task": task, "arm": arm, "runs": len(scores)}
            row["mean"] = scores.mean() if len(scores) else np.nan
            is_whole = len(scores) and not problems
            row["low"], row["high"] = stats.mean_interval(scores) if is_whole else (np.nan, np.nan)
            notes = [*(f"incomplete: {problem}" for problem in problems), *notes]
            rows.append(row | {"note": joined(*notes, at_note(results.question["at"]))})
    return pd.DataFrame(rows)


def arm_scores(results: Results) -> list[ArmScores]:
    """Of each arm that has any."""
    asked, scale, everything = results.question, scale_of(results), _task_scores(results)
    assert scale is not None
    found = []
    for arm in results.arms:
        own = {task: everything[task, arm] for task in sorted(scale) if (task, arm) in everything}
        problems = over_tasks((task, one.problems) for task, one in own.items())
        notes = over_tasks((task, one.notes) for task, one in own.items())
        own = {task: one for task, one in own.items() if len(one.scores)}
        if len(own) < len(scale):
            lack = f"{arm} has scores on {len(own)} of the {len(scale)} tasks"
            (notes if asked["failed"] == "drop" else problems).append(lack)
        opening = f"incomplete: {joined(*problems)}" if problems else ""
        if own:
            tasks = {task: normalized(one.scores, task, scale) for task, one in own.items()}
            seeds = {task: one.seeds for task, one in own.items()}
            note = joined(opening, *notes, at_note(asked["at"]))
            found.append(ArmScores(arm, tasks, seeds, not problems, note))
    return found


def table(results: Results) -> pd.DataFrame:
    """The rows of aggregates.csv. They have a ``note`` only if there is something to say."""
    parts = []
    for own in arm_scores(results):
        estimates = bootstrap.aggregates(tasks := list(own.tasks.values()))
        if not bootstrap.is_stored_plain(own.sizes):
            estimates = bootstrap.widened_aggregates(estimates, tasks)
        rows = own.rows(estimates, statistic=bootstrap.STATISTICS).assign(note=own.note)
        is_cost = results.manifest["arms"][own.arm]["higher_is_better"] is False
        if is_cost and results.question["normalized"]:  # so 1 is no optimum to fall short of
            rows = rows[rows.statistic != "optimality_gap"]
        parts.append(rows)
    rows = pd.concat(parts, ignore_index=True)
    return rows if (rows.note != "").any() else rows.drop(columns="note")


def for_paper(results: Results) -> pd.DataFrame:
    """`table`, in which every interval that rests on few runs is widened."""
    rows = results.tables["aggregates"].astype(dict.fromkeys(ESTIMATE, float))
    for own in arm_scores(results):
        if own.is_complete and bootstrap.is_stored_plain(own.sizes):
            stored = rows.loc[rows.arm == own.arm, ESTIMATE].to_numpy()
            wide = bootstrap.widened_aggregates(stored, list(own.tasks.values()))
            rows.loc[rows.arm == own.arm, ESTIMATE] = wide
    return rows


def profile(results: Results) -> pd.DataFrame:
    """The share of each arm's runs that score above each ``threshold``."""
    arms, parts = arm_scores(results), []
    everything = np.concatenate([scores for own in arms for scores in own.tasks.values()])
    lowest, quartile, highest = np.quantile(everything, [0.02, 0.75, 1])
    start = min(0, lowest)
    thresholds = np.linspace(start, max(1, min(highest, start + 2 * (quartile - start))), 101)
    for own in arms:
        above = (np.concatenate(list(own.tasks.values()))[:, None] > thresholds).astype(float)
        shares = bootstrap.estimate(lambda weights: weights @ above, own.sizes, BAND_RESAMPLES)  # noqa: B023
        parts.append(
            own.rows(bootstrap.widened(shares, own.sizes).clip(0, 1), threshold=thresholds)
        )
    return pd.concat(parts, ignore_index=True)


def learning_curve(results: Results) -> pd.DataFrame:
    """Each arm's IQM along training, at each ``share`` of a task's length. Empty without curves."""
    metric, scale, at = results.question["metric"], scale_of(results), results.question["at"]
    names = [metric, "episode_return"] if metric == "score" else [metric]
    curves, parts = results.curves, []
    if not (held := [name for name in names if name in curves]) or curves.empty or not scale:
        return pd.DataFrame()
    curves = curves.assign(value=curves[held].mean(axis=1)).dropna(subset="value")
    rows = curves.astype({"seed": str}).groupby(["arm", "task", "seed"]).indices
    steps, values = curves.step.to_numpy(float), curves.value.to_numpy(float)
    lengths = curves.groupby("task").step.max()
    shares = np.linspace(0, 1, CURVE_POINTS + 1)[1:]
    for own in arm_scores(results):
        tasks = []
        for task, seeds in own.seeds.items():
            if runs := [rows[key] for seed in seeds if (key := (own.arm, task, str(seed))) in rows]:
                grid = shares * (at if isinstance(at, float) else lengths[task])
                points = np.array([np.interp(grid, steps[run], values[run]) for run in runs])
                first, last = min(steps[r[0]] for r in runs), max(steps[r[-1]] for r in runs)
                points[:, (grid < first - grid[0]) | (grid > last + grid[0])] = np.nan  # not logged
                tasks.append(normalized(points, task, scale))
        if len(tasks) == len(own.tasks):
            parts.append(own.rows(_iqm_at_each_point(tasks), share=shares))
    return pd.concat(parts) if parts else pd.DataFrame()


def _iqm_at_each_point(tasks: list[FloatArray]) -> FloatArray:
    """Each task is ``[run, point]``."""
    points = np.concatenate(tasks).T

    def statistic(weights: FloatArray) -> FloatArray:
        return np.column_stack([bootstrap.iqm(scores, weights) for scores in points])

    sizes = np.array([len(own) for own in tasks])
    return bootstrap.widened(bootstrap.estimate(statistic, sizes, BAND_RESAMPLES), sizes)
