"""Running a user's own arms, which are configs or functions, into a study's tables."""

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
from rl_details.results import Results, metrics, scoring
from rl_details.results.scoring import Curve
from rl_details.results.store import as_stored, own_manifest
from rl_details.runs.execute import find_or_train
from rl_details.runs.pools import call_each

OwnArm = Config | Callable[..., Any]
Seeds = int | Iterable[int]


def seed_list(seeds: Seeds) -> list[int]:
    listed: Any = range(seeds) if isinstance(seeds, Integral) else seeds
    return sorted(set(checked_seeds(listed)))


def direction(arms: Iterable[OwnArm], metric: str, given: bool | None) -> bool:
    """Whether higher is better: as given, or as the learners and the metric's name have it."""
    if given is not None:
        return given
    if metric != "score":
        return not metric.endswith("loss")
    kinds = {arm.higher_is_better for arm in arms if isinstance(arm, Config)}
    if len(kinds) > 1:
        raise ValueError("The arms' learners have different kinds of score")
    return all(kinds)


def run_arms(
    arms: Mapping[str, tuple[OwnArm, list[int]]],
    tasks: Sequence[str] | None,
    metric: str,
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
        summary = _with_metric(results, metric)
        parts.append((summary.assign(task=task), results.curves.assign(task=task)))
        entry = results.manifest["arms"][label]
        about[label] = about[label] or dict(entry)
        if task:
            about[label].setdefault("tasks", {})[task] = entry
    curves = call_each(calls, workers=workers, scheduler=scheduler) if calls else []
    for same in scoring.grouped(curves, lambda curve: (curve.arm, curve.task)):
        summary = scoring.summary_table(same).drop(columns=["run", "source", "points"])
        parts.append((summary.rename(columns={"score": metric}), scoring.curves_table(same)))
        about[same[0].arm] = {"config": {}, "seeds": len(same), "numbered": same[0].numbered}

    places = {"task": list(names or [""]).index, "arm": list(arms).index}
    tables = {}
    for i, name in enumerate(["summary", "curves"]):
        table = pd.concat([part[i] for part in parts if len(part[i])] or [parts[0][i]])
        table = table.sort_values(list(places), key=lambda column: column.map(places[column.name]))
        tables[name] = as_stored(name, table if names else table.drop(columns="task"))
    return Results(own_manifest(about), tables)


def _with_metric(results: Results, metric: str) -> pd.DataFrame:
    """The summary. A logged series is a metric too: its mean over the last tenth."""
    summary = results.summary.set_index(metrics.RUN)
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


def _call(
    function: Callable[..., Any], label: str, seed: int, task: dict[str, str], metric: str
) -> Curve:
    """One run of a function arm, on a worker."""
    run = f"{label}, seed {seed}" + "".join(f", on {name}" for name in task.values())
    try:
        found = function(seed, **task)
    except Exception as error:
        error.add_note(f"This was the run of {run}.")
        raise
    named = isinstance(found, Mapping) and metric in found
    if not named and (isinstance(found, Mapping) or metric not in ("score", "curve_mean")):
        raise ValueError(f"{run}: the function must return a dict that has {metric!r}")
    found = found[metric] if named else found
    values = np.asarray(found)
    if values.dtype.kind not in "biuf" or values.ndim > 1 or not values.size:
        raise ValueError(f"{run}: the function must return a score or a curve, not {found!r:.80}")
    curve = scoring.numbered(run, "", values.astype(float).ravel())
    if isinstance(found, pd.Series) and not found.index.equals(pd.RangeIndex(len(found))):
        if found.index.dtype.kind not in "iuf" or not found.index.is_monotonic_increasing:
            raise ValueError(f"{run}: a Series must have its rising steps as its index")
        curve = Curve(run, "", found.index.to_numpy(float), curve.values)
    scoring.score(curve, curve.end)
    if metric == "curve_mean" and not named:
        curve.score = float(curve.values.mean()) if np.isfinite(curve.values).all() else np.nan
    return replace(curve, arm=label, seed=seed, task=task.get("env_id", ""))
