"""Ask your own question: compare any arms, or find which of many choices matter."""

from collections.abc import Mapping, Sequence
from dataclasses import fields, replace
from functools import partial
from pathlib import Path

from rl_details.answers.reports import UNRANKED, Answer, Effects
from rl_details.experiments.own_arms import OwnArm, Seeds, direction, run_arms, seed_list
from rl_details.learners.base import Config
from rl_details.results import effects
from rl_details.results.comparisons import against, checked_margin, compare_arms
from rl_details.results.names import known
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
    if paired is None:
        paired = len({tuple(own) for _, own in planned.values()}) == 1
    questions = against(
        baseline, list(arms), metric=metric, margin=margin, paired=paired,
        higher_is_better=direction(arms.values(), metric, higher_is_better),
    )  # fmt: skip

    results = run_arms(planned, tasks, metric, workers, scheduler, runs)
    rows = compare_arms(results.summary, questions)
    for i, row in rows.iterrows():
        both = [results.config(label).get("env_id", "") for label in (row.arm, row.baseline)]
        if all(both) and both[0] != both[1]:
            rows.loc[i, ["verdict", "note"]] = "inconclusive", f"{UNRANKED} ({' and '.join(both)})"
    tables = results.tables | {"comparisons": as_stored("comparisons", rows)}
    return Answer(replace(results, tables=tables))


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
    workers: int | None = None,
    scheduler: str | None = None,
    runs: str | Path | None = None,
) -> Effects:
    """Find which of many two-level choices matter. Every run informs every factor.

    ``base`` is a config whose fields the factors are, or a ``function(seed, **levels)``. ``seeds``
    are the first cell's. Each further cell takes the next ones, or the same if ``paired``.
    """
    cells, first, margin = effects.cells(factors), seed_list(seeds), checked_margin(margin)
    higher_is_better = direction([base], metric, higher_is_better)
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

    results = run_arms(planned, tasks, metric, workers, scheduler, runs)
    tables = effects.effect_tables(
        results.summary, factors, metric=metric, margin=margin, paired=paired,
        higher_is_better=higher_is_better,
    )  # fmt: skip
    for cell, levels in cells.items():
        results.manifest["arms"][cell]["levels"] = {name: str(at) for name, at in levels.items()}
    stored = {name: as_stored(name, table) for name, table in tables.items()}
    return Effects(replace(results, tables=results.tables | stored))
