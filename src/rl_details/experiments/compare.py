"""Ask your own question: compare any arms, or find which of many choices matter."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import fields, replace
from functools import partial
from pathlib import Path

from rl_details.answers.reports import Answer, Effects
from rl_details.experiments.own_arms import OwnArm, Seeds, direction_of, run_arms, seed_list
from rl_details.learners.base import Config
from rl_details.results import effects, scales
from rl_details.results.comparisons import INCOMPLETE, against
from rl_details.results.completeness import At, Failed, at_note
from rl_details.results.names import known
from rl_details.results.question import Question, answered
from rl_details.results.store import as_stored


def compare(
    arms: Mapping[str, OwnArm],
    *,
    seeds: Seeds | Mapping[str, Seeds] = 10,
    tasks: Sequence[str] | None = None,
    baseline: str | None = None,
    metric: str = "score",
    margin: float = 0.0,
    paired: bool | None = None,
    higher_is_better: bool | None = None,
    failed: Failed = None,
    at: At = None,
    reference: scales.Reference | None = None,
    normalized: bool = False,
    workers: int | None = None,
    scheduler: str | None = None,
    runs: str | Path | None = None,
) -> Answer:
    """Train each arm, and give its score minus the baseline's, which is the last unless named.

    An arm is a config, whose runs are cached, or a ``function(seed)`` that returns a score or a
    curve. Arms on the same seeds are paired, unless ``paired`` is false.
    """
    if not isinstance(seeds, Mapping):
        seeds = dict.fromkeys(arms, seed_list(seeds))
    if set(seeds) != set(arms):
        raise ValueError(f"seeds must name the arms {list(arms)}, not {list(seeds)}")
    planned = {label: (arm, seed_list(seeds[label])) for label, arm in arms.items()}
    question = Question(
        baseline, paired, margin, higher_is_better, failed, at, reference, normalized
    )
    asked = against(baseline, list(arms))  # these checks come before any training
    if (normalized or reference is not None) and len(tasks or ()) < 2:
        raise ValueError("reference and normalized are for runs on several tasks")
    if reference is not None:
        higher = (
            direction_of(arms.values(), metric) if higher_is_better is None else higher_is_better
        )
        question.reference = scales.for_tasks(scales.read(reference), tasks or (), higher)

    results = run_arms(planned, tasks, metric, question.at, workers, scheduler, runs)
    for label, arm in arms.items():  # a function's score is of the kind that it is compared with
        judges = [arm] if isinstance(arm, Config) else arms.values()
        results.manifest["arms"][label]["higher_is_better"] = direction_of(judges, metric)
    pairs = [{c.arm, c.baseline} for c in asked if planned[c.arm][1] == planned[c.baseline][1]]
    results = answered(results, question, metric, pairs)

    rows = results.comparisons
    for i, row in rows.iterrows():
        both = [results.config(label).get("env_id", "") for label in (row.arm, row.baseline)]
        if all(both) and both[0] != both[1]:
            note = f"the arms ran on different tasks ({' and '.join(both)}), so they are not ranked"
            unranked = INCOMPLETE | {
                "verdict": "inconclusive",
                "p_corrected": math.nan,
                "note": note,
            }
            rows.loc[i, list(unranked)] = list(unranked.values())
    return Answer(results)


def factorial(
    base: OwnArm,
    factors: effects.Factors,
    *,
    seeds: Seeds = 8,
    tasks: Sequence[str] | None = None,
    metric: str = "score",
    margin: float = 0.0,
    paired: bool = False,
    higher_is_better: bool | None = None,
    failed: Failed = None,
    at: At = None,
    workers: int | None = None,
    scheduler: str | None = None,
    runs: str | Path | None = None,
) -> Effects:
    """Find which of many two-level choices matter. Every run informs every factor.

    ``base`` is a config whose fields the factors are, or a ``function(seed, **levels)``. ``seeds``
    are the first cell's. Each further cell takes the next ones, or the same if ``paired``.
    """
    cells, first = effects.cells(factors), seed_list(seeds)
    question = Question(None, paired, margin, higher_is_better, failed, at)
    if higher_is_better is None:
        higher_is_better = direction_of([base], metric)
    if reserved := {"seed", "env_id"} & set(factors):
        raise ValueError(f"{reserved.pop()} cannot be a factor; use `seeds` and `tasks`")
    arms: dict[str, OwnArm]
    if isinstance(base, Config):
        names = [field.name for field in fields(base)]
        for name in factors:
            known("factor", name, names)
        arms = {cell: replace(base, **levels) for cell, levels in cells.items()}
    else:
        arms = {cell: partial(base, **levels) for cell, levels in cells.items()}
    stride = 0 if paired else first[-1] - first[0] + 1
    planned = {
        cell: (arm, [seed + i * stride for seed in first])
        for i, (cell, arm) in enumerate(arms.items())
    }

    results = run_arms(planned, tasks, metric, question.at, workers, scheduler, runs)
    results.manifest["question"] |= vars(question) | {"metric": metric}
    tables = effects.effect_tables(
        results.summary,
        factors,
        metric=metric,
        margin=margin,
        paired=paired,
        higher_is_better=higher_is_better,
        failed=question.failed,
        any_length=at is not None,
        note=at_note(question.at),
    )
    for cell, levels in cells.items():
        results.manifest["arms"][cell]["levels"] = {name: str(own) for name, own in levels.items()}
    stored = {name: as_stored(name, table) for name, table in tables.items()}
    return Effects(replace(results, tables=results.tables | stored))
