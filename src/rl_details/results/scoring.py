"""From curves of any length to a score each."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from statistics import median
from typing import TypeVar

import numpy as np
import pandas as pd

from rl_details.core.checks import FloatArray
from rl_details.results.completeness import At, falls_short

POINTS = 100  # a stored curve has at most this many
DISTINCT = 5  # two curves with this many different values are not the same by chance
T = TypeVar("T")


@dataclass(eq=False)
class Curve:
    """One run, as somebody else's code recorded it. Without points, its notes say why."""

    run: str
    source: str = ""  # where its values are from, in words
    steps: FloatArray = field(default_factory=lambda: np.empty(0))  # rising
    values: FloatArray = field(default_factory=lambda: np.empty(0))
    notes: list[str] = field(default_factory=list)
    measure: str = "score"  # the name of its column or tag
    arm: str = ""
    task: str = ""
    seed: int | str = ""
    numbered: bool = False  # no steps were recorded, so its points count from 1
    unseen_gaps: int = 1  # it may have gone on for this many of its gaps between points
    spans: FloatArray | None = None  # [point, 2]: the steps between which each episode was played
    files: list[Path] = field(default_factory=list)
    env_column: tuple[str, str] | None = None  # the title and cell of a column that may be its task
    error: ValueError | None = None  # why it could not be read
    score: float = np.nan
    scored_step: float = np.nan  # the mean step of the points in its score
    lag: float = np.nan  # how many steps before that they were earned, on average
    slope: float = np.nan  # its change per step around there

    @property
    def end(self) -> float:
        return float(self.steps[-1]) if len(self.steps) else 0.0

    @cached_property
    def resolution(self) -> float:
        """How far the run may have gone on past its last point."""
        return float(np.diff(self.steps).max(initial=0)) * self.unseen_gaps


def numbered(run: str, source: str, values: FloatArray) -> Curve:
    return Curve(run, source, np.arange(1.0, len(values) + 1), values, numbered=True)


def grouped(items: Iterable[T], key: Callable[[T], Hashable]) -> list[list[T]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())


def score_runs(curves: list[Curve], at: At) -> None:
    """Score each run that is not short. That depends on its own arm and task alone."""
    for own in grouped([c for c in curves if len(c.steps)], lambda c: (c.arm, c.task)):
        length = max(curve.end for curve in own)
        is_final = length == 1 and own[0].numbered  # single numbers have no length
        if isinstance(at, float) and not is_final:
            length = at
        for curve in own:
            if at != "end" and falls_short(curve.end, length, curve.resolution):
                unit = "points" if curve.numbered else "steps"
                curve.notes.append(
                    f"cut short at {curve.end / length:.0%} of {length:,.12g} {unit}"
                )
            else:
                _score(curve, min(curve.end, length))
            if at == "end" or curve.numbered:  # its steps say nothing of another run's
                curve.scored_step = curve.lag = curve.slope = np.nan


def _score(curve: Curve, end: float) -> None:
    """Set its score to the mean of its points in the last tenth before ``end``."""
    count = curve.steps.searchsorted(end, "right")
    steps, values = curve.steps[:count], curve.values[:count]
    late = (steps > 0.9 * end) | (steps == end)
    if broken := int((~np.isfinite(values)).sum()):
        curve.notes.append(f"NaN or infinity at {broken} of {len(values)} points")
    if not late.any():
        curve.notes.append("no value in the last tenth")
    elif np.isfinite(values[late]).all():
        starts, steps = (steps, steps) if curve.spans is None else curve.spans[:count].T
        curve.score, curve.scored_step = float(values[late].mean()), float(steps[late].mean())
        curve.lag = float((steps - starts)[late].mean() / 2)
        first = min(0.8 * end, steps[steps < steps.max()].max(initial=0))
        near = (steps >= first) & np.isfinite(values)
        offsets = steps[near] - steps[near].mean()
        if offsets.any():
            curve.slope = float((offsets * values[near]).sum() / (offsets**2).sum())


def without_copies(curves: list[Curve]) -> list[Curve]:
    """A run that is stored twice in one arm counts once."""
    kept, seen = [], dict[Hashable, Curve]()
    for curve in curves:
        digest = hashlib.sha256(curve.steps.tobytes() + curve.values.tobytes()).digest()
        original = seen.setdefault((curve.arm, curve.task, digest), curve)
        if original is not curve and len(np.unique(curve.values)) >= DISTINCT:
            original.notes.append(f"{curve.run} is a duplicate of it, and is not counted again")
        else:
            kept.append(curve)
    return kept


def summary_table(curves: list[Curve]) -> pd.DataFrame:
    return pd.DataFrame(
        {"arm": curve.arm, "seed": curve.seed, "steps": curve.end, "score": curve.score}
        | {"diverged": not np.isfinite(curve.values).all(), "points": len(curve.steps)}
        | {"resolution": curve.resolution, "scored_step": curve.scored_step}
        | {"lag": curve.lag, "slope": curve.slope}
        | {"run": curve.run, "source": curve.source, "note": "; ".join(curve.notes)}
        | {"task": curve.task}
        for curve in curves
    )


def curves_table(curves: list[Curve]) -> pd.DataFrame:
    """One task's rows of curves.csv: means over stretches, with the same steps for every run."""
    curves = [c for c in curves if np.isfinite(c.score) and len(c.steps) > 1]
    if not curves:
        return pd.DataFrame(columns=["arm", "seed", "step", "score", "task"])
    grid = np.unique(max(curves, key=lambda curve: curve.end).steps)
    if len(grid) > POINTS or not all(np.isin(curve.steps, grid).all() for curve in curves):
        points = int(np.clip(median(len(curve.steps) for curve in curves) // 2, 2, POINTS))
        grid = np.linspace(0, max(curve.end for curve in curves), points + 1)[1:]
    steps, means = [], []
    for curve in curves:
        real = np.isfinite(curve.values)
        stretch = grid.searchsorted(curve.steps[real])
        counts, sums = np.bincount(stretch), np.bincount(stretch, curve.values[real])
        held = counts.nonzero()[0]
        steps.append(grid[held])
        means.append(sums[held] / counts[held])
    runs = pd.DataFrame({"arm": curve.arm, "seed": curve.seed} for curve in curves)
    rows = runs.loc[runs.index.repeat([len(own) for own in steps])].reset_index(drop=True)
    return rows.assign(step=np.concatenate(steps), score=np.concatenate(means), task=curves[0].task)
