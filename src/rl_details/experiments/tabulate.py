"""From runs to a study's tables, and from those to its comparisons."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from rl_details.experiments.study import Study
from rl_details.learners.base import Config, section
from rl_details.results.blocks import commit_fields
from rl_details.results.comparisons import INTERIM, Comparison, compare_arms
from rl_details.results.effects import effect_tables
from rl_details.results.metrics import RUN
from rl_details.results.store import FORMAT_VERSION, Results, as_stored
from rl_details.runs import identity
from rl_details.runs.cache import Run

MARGIN_SHARE = 0.1
RETURNS = ("score", "curve_mean", "last_third", "low_miss", "eval_")  # metrics in a score's unit
TASK = ("env_id", "time_limit", "dataset", "targets")


def tabulate(
    study: Study,
    profile: str,
    arms: Mapping[str, tuple[Config, list[Run]]],
    changes: Mapping[str, Any],
) -> Results:
    """The runs' own tables. `analysed` adds what is computed from those."""
    labelled = [
        ({"arm": arm, "seed": run.result.seed}, run.result)
        for arm, (_, runs) in arms.items()
        for run in runs
    ]
    rows, curves = [], []
    for label, result in labelled:
        row = {"steps": result.steps, "score": result.score, "diverged": result.diverged}
        if "episode_return" in result.curve:
            row["curve_mean"] = np.nan if result.diverged else result.curve.episode_return.mean()
        rows.append(label | row | result.metrics)
        curve = result.curve[["step", *study.series]] if study.series else result.curve
        curves.append(pd.DataFrame(label | dict(curve)))

    tables = {"summary": pd.DataFrame(rows), "curves": pd.concat(curves)}
    for name, header in study.run_tables.items():
        own = [(label, section(name, result.arrays)) for label, result in labelled]
        parts = [pd.DataFrame(label | columns) for label, columns in own if columns]
        tables[name] = pd.concat(parts) if parts else pd.DataFrame(columns=[*RUN, *header])
    manifest = {
        "format_version": FORMAT_VERSION,
        "study": study.name,
        "profile": profile,
        "changes": json.loads(json.dumps(dict(changes))),
        "arms": {arm: _about(config, runs) for arm, (config, runs) in arms.items()},
    }
    return Results(manifest, {name: as_stored(name, table) for name, table in tables.items()})


def analysed(study: Study, results: Results, margin: float | None = None) -> Results:
    """With the study's further metrics, its comparisons, and any simulated table that is lacking.

    ``margin`` replaces the study's own, for metrics in the unit of the score.
    """
    summary = results.summary.set_index(RUN)
    for name, metric in study.metrics.items():
        summary[name] = metric(results).reindex(summary.index).mask(summary.diverged).round(4)
    summary = summary.reset_index()
    held = [c for c in study.comparisons if {c.arm, c.baseline} <= set(results.arms)]
    compared = compare_arms(summary, [_fitted(study, results, c, margin) for c in held])
    tables = {"summary": summary, "comparisons": compared}
    if study.factors:
        scores = summary.score[summary.arm.isin(study.cells)]
        own = MARGIN_SHARE * abs(np.nan_to_num(scores.mean())) if margin is None else margin
        note = interim_note(study, results, study.cells)
        tables |= effect_tables(summary, study.factors, margin=own, note=note)
    for name in study.simulated_tables.keys() - results.tables.keys():
        tables[name] = study.simulated_tables[name](results.manifest["profile"])
    stored = {name: as_stored(name, table) for name, table in tables.items()}
    return replace(results, tables=results.tables | stored)


def interim_note(study: Study, results: Results, arms: Iterable[str]) -> str:
    """Says so, if these are published arms and lack some of their planned seeds."""
    lacking = any(len(results.scores(name)) < study.arms[name].seeds for name in arms)
    return INTERIM if lacking and results.manifest["profile"] == "published" else ""


def _fitted(
    study: Study, results: Results, comparison: Comparison, margin: float | None
) -> Comparison:
    """A comparison with the margin and the note that suit these runs."""
    if note := interim_note(study, results, [comparison.arm, comparison.baseline]):
        comparison = replace(comparison, note=note)

    # An arm with a task of its own keeps its margin too, unless only such arms were run.
    on_users_task = [name for name in results.arms if "env_id" not in study.arms[name].pinned]
    settable = comparison.arm in on_users_task or not on_users_task
    if margin is not None and settable and comparison.metric.startswith(RETURNS):
        return replace(comparison, margin=margin)
    defined = identity.describe(study.arms[comparison.arm].config)
    used = results.config(comparison.arm)
    if study.keeps_margins and all(used.get(name) == defined.get(name) for name in TASK):
        return comparison
    return replace(comparison, margin_share=MARGIN_SHARE)


def _about(config: Config, runs: list[Run]) -> dict[str, Any]:
    return {
        "config": identity.describe(config),
        "seeds": len(runs),
        **commit_fields({run.result.seed: run.origin["commit"] for run in runs}),
        "versions": runs[0].origin["versions"],
        "cpu": ", ".join(dict.fromkeys(run.origin["cpu"] for run in runs)),
        "cpu_seconds": round(sum(run.origin["cpu_seconds"] for run in runs), 1),
    }
