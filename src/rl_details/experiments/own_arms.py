"""Running a user's own arms, which are configs or functions, into a study's tables."""

import re
import traceback
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from rl_details.experiments.study import Study
from rl_details.experiments.tabulate import tabulate
from rl_details.learners.base import Config, checked_seeds
from rl_details.results import Results, folders, metrics, scoring
from rl_details.results.completeness import SLACK, At
from rl_details.results.direction import direction
from rl_details.results.scoring import Curve
from rl_details.results.store import as_stored, own_manifest
from rl_details.runs.execute import find_or_train
from rl_details.runs.pools import call_each

OwnArm = Config | Callable[..., Any]
Seeds = int | Iterable[int]
RETURNS = r"curve_mean|last_third|reward_per_step|eval_\d+"  # our metrics that are returns


def seed_list(seeds: Seeds) -> list[int]:
    listed: Any = range(seeds) if isinstance(seeds, Integral) else seeds
    return sorted(set(checked_seeds(listed)))


def direction_of(arms: Iterable[OwnArm], metric: str) -> bool | None:
    """Whether higher is better: as the learners have it for a score, or as a metric's name says."""
    if metric == "score":
        kinds = {arm.higher_is_better for arm in arms if isinstance(arm, Config)}
        return all(kinds) if len(kinds) < 2 else None
    return True if re.fullmatch(RETURNS, metric) else direction(metric)


def run_arms(
    arms: Mapping[str, tuple[OwnArm, list[int]]],
    tasks: Sequence[str] | None,
    metric: str,
    at: At,
    workers: int | None,
    scheduler: str | None,
    runs: str | Path | None,
) -> Results:
    """Every arm on its seeds, on each task if there are any. The summary has ``metric``."""
    for label, (arm, _) in arms.items():
        if not isinstance(label, str) or not label.strip():
            raise ValueError(f"An arm's label must be some text, not {label!r}")
        if isinstance(arm, type) or not (isinstance(arm, Config) or callable(arm)):
            raise ValueError(f"{label} must be a config or a function of the seed, not {arm!r}")
    names = [] if tasks is None or isinstance(tasks, str) else list(tasks)
    if tasks is not None and not (
        names and all(t and isinstance(t, str) for t in names) and len(set(names)) == len(names)
    ):
        raise ValueError(f"tasks must be a list of different environment ids, not {tasks!r}")

    configs, calls = {}, []
    for task in names or [""]:
        own: dict[str, Any] = {"env_id": task} if task else {}
        for label, (arm, seeds) in arms.items():
            if isinstance(arm, Config):
                configs[label, task] = replace(arm, **own) if own else arm, seeds
            else:
                calls += [partial(_call, arm, label, seed, own, metric) for seed in seeds]

    # Configs go first: if a function then fails, their runs are in the cache.
    requests, parts = list(configs.values()), []
    about: dict[str, Any] = {label: {} for label in arms}
    found = find_or_train(requests, runs=runs, workers=workers, scheduler=scheduler)
    for (label, task), (config, _), trained in zip(configs, requests, found, strict=True):
        results = tabulate(Study("own", {}, [], []), "full", {label: (config, trained)}, {})
        summary = _with_metric(results, metric, at)
        parts.append((summary.assign(task=task), results.curves.assign(task=task)))
        entry = results.manifest["arms"][label]
        about[label] = about[label] or dict(entry)
        if task:
            about[label].setdefault("tasks", {})[task] = entry
    curves = call_each(calls, workers=workers, scheduler=scheduler) if calls else []
    _score(curves, metric, at)
    for same in scoring.grouped(curves, lambda curve: (curve.arm, curve.task)):
        summary = scoring.summary_table(same).drop(columns=["run", "source", "points"])
        parts.append((summary.rename(columns={"score": metric}), scoring.curves_table(same)))
        is_numbered = any(curve.numbered for curve in same)
        about[same[0].arm] = {"config": {}, "seeds": len(same), "numbered": is_numbered}

    places = {"task": list(names or [""]).index, "arm": list(arms).index}
    tables = {}
    for i, name in enumerate(["summary", "curves"]):
        table = pd.concat([part[i] for part in parts if len(part[i])] or [parts[0][i]])
        table = table.sort_values(list(places), key=lambda column: column.map(places[column.name]))
        tables[name] = as_stored(name, table if names else table.drop(columns="task"))
    # A function is known only by what it returned, so other scores make it another question.
    inputs = [(label, about[label]["config"], seeds) for label, (_, seeds) in arms.items()]
    inputs += [(curve.run, curve.score, []) for curve in curves]
    asked = {"tasks": names, "inputs": folders.digest(inputs)}
    return Results(own_manifest(about) | {"question": asked}, tables)


def _with_metric(results: Results, metric: str, at: At) -> pd.DataFrame:
    """The summary. A logged series is a metric too: its mean over the last tenth."""
    summary = results.summary.set_index(metrics.RUN)
    if isinstance(at, float):
        return summary.assign(**{metric: _at_step(results, metric, at)}).reset_index()
    derived: dict[str, metrics.Metric] = {
        name: partial(metrics.late_mean, series=name) for name in results.curves.columns[3:]
    }
    if "episode_length" in derived:
        derived |= {"reward_per_step": metrics.reward_per_step, "last_third": metrics.last_third}
    if metric not in summary:
        if metric not in derived:
            known = ", ".join([*summary, *derived])
            raise ValueError(f"{results.arms[0]} has no metric {metric!r}. It has: {known}")
        summary[metric] = derived[metric](results).reindex(summary.index).mask(summary.diverged)
    return summary.reset_index()


def _at_step(results: Results, metric: str, at: float) -> pd.Series:
    """Each run's mean over its curve's points in the tenth before a step."""
    curves, series = results.curves, "episode_return" if metric == "score" else metric
    if series not in curves.columns[2:]:
        raise ValueError(f"at needs a metric with a curve: {', '.join(curves.columns[3:])}")
    late = curves[(curves.step > 0.9 * at) & (curves.step <= at)].groupby(metrics.RUN)[series]
    summary = results.summary.set_index(metrics.RUN)
    return late.mean().reindex(summary.index).mask(summary.steps < (1 - SLACK) * at)


def _call(
    function: Callable[..., Any], label: str, seed: int, task: dict[str, str], metric: str
) -> Curve:
    """One run of a function arm, on a worker. If it raises, it has failed, and the others go on."""
    run = f"{label}, seed {seed}" + "".join(f", on {name}" for name in task.values())
    labels: dict[str, Any] = {"arm": label, "seed": seed, "task": task.get("env_id", "")}
    try:
        found = function(seed, **task)
    except (Exception, SystemExit) as error:
        place = traceback.extract_tb(error.__traceback__)[-1]
        cause = (
            f"{type(error).__name__}: {error} ({Path(place.filename).name}, line {place.lineno})"
        )
        return Curve(run, notes=[cause], **labels)
    try:
        return replace(_as_curve(found, metric), run=run, **labels)
    except ValueError as error:
        return Curve(run, notes=[str(error)], error=error, **labels)


def _as_curve(found: Any, metric: str) -> Curve:
    named = isinstance(found, Mapping) and metric in found
    if not named and (isinstance(found, Mapping) or metric not in ("score", "curve_mean")):
        raise ValueError(f"the function must return a dict that has {metric!r}")
    found = found[metric] if named else found
    values = np.asarray(found)
    if values.dtype.kind not in "biuf" or values.ndim > 1 or not values.size:
        raise ValueError(f"the function must return a score or a curve, not {found!r:.80}")
    curve = scoring.numbered("", "", values.astype(float).ravel())
    if isinstance(found, pd.Series) and not found.index.equals(pd.RangeIndex(len(found))):
        if found.index.dtype.kind not in "iuf" or not found.index.is_monotonic_increasing:
            raise ValueError("a Series must have its rising steps as its index")
        curve = Curve("", "", found.index.to_numpy(float), curve.values)
    return replace(curve, measure=metric if named else "score")


def _score(curves: list[Curve], metric: str, at: At) -> None:
    for own in scoring.grouped(curves, lambda curve: curve.arm):
        if all(curve.error for curve in own):
            raise ValueError(f"{own[0].run}: {own[0].error}")
    scoring.score_runs(curves, at)
    for curve in curves:
        if metric == "curve_mean" != curve.measure and np.isfinite(curve.score):
            values = curve.values[curve.steps <= at] if isinstance(at, float) else curve.values
            curve.score = float(values.mean()) if np.isfinite(values).all() else np.nan
