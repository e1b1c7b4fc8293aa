"""From curves of any length to a score each, at the steps that every arm reached."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from statistics import median, median_high
from typing import TypeVar

import numpy as np
import pandas as pd

from rl_details.core.checks import FloatArray

POINTS = 100  # a stored curve has at most this many
SLACK = 0.02  # lengths this close count as equal
DISTINCT = 5  # two curves with this many different values are not the same by chance
SHORTENED = re.compile("the runs differ in length[^;]*")  # in the note of a comparison
T = TypeVar("T")


@dataclass(eq=False)
class Curve:
    """One run, as somebody else's code recorded it. Without points, its notes say why."""

    run: str
    source: str = ""  # what its values are
    steps: FloatArray = field(default_factory=lambda: np.empty(0))  # rising
    values: FloatArray = field(default_factory=lambda: np.empty(0))
    notes: list[str] = field(default_factory=list)
    arm: str = ""
    task: str = ""
    seed: int | str = ""
    numbered: bool = False  # no steps were recorded, so its points count from 1
    environments: int = 1  # each may have been in the middle of an episode at the end
    end: float = 0.0  # its last step
    score: float = np.nan

    def __post_init__(self) -> None:
        if len(self.steps):
            self.end = max(self.end, self.steps[-1])

    @property
    def resolution(self) -> float:
        """How far the run may have gone on past its last point."""
        return float(np.diff(self.steps).max(initial=0)) * self.environments


def numbered(run: str, source: str, values: FloatArray) -> Curve:
    return Curve(run, source, np.arange(1.0, len(values) + 1), values, numbered=True)


def grouped(items: Iterable[T], key: Callable[[T], Hashable]) -> list[list[T]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())


def score(curve: Curve, end: float) -> None:
    """Set its score to the mean of its points in the last tenth before ``end``."""
    late = curve.values[(curve.steps == end) | ((curve.steps > 0.9 * end) & (curve.steps < end))]
    if broken := int((~np.isfinite(curve.values)).sum()):
        curve.notes.append(f"NaN or infinity at {broken} of {len(curve.values)} points")
    if not len(late):
        curve.notes.append("no value in the last tenth")
    elif np.isfinite(late).all():
        curve.score = float(late.mean())


def score_together(curves: list[Curve]) -> str:
    """Score the runs of one task. If the arms differ in length, returns a sentence on that."""
    arms = grouped(_without_copies([c for c in curves if len(c.steps)]), lambda c: c.arm)
    lengths = {arm[0].arm: median_high(curve.end for curve in arm) for arm in arms}
    # An arm of single numbers holds final scores, which have no length to match.
    final = [arm for arm in arms if arm[0].numbered and lengths[arm[0].arm] == 1]
    for curve in (curve for arm in final for curve in arm):
        score(curve, curve.end)
    if not (arms := [arm for arm in arms if arm not in final]):
        return ""
    if len(kinds := {c.numbered: c.run for arm in arms for c in arm}) > 1:
        raise ValueError(
            f"{kinds[False]} has steps and {kinds[True]} has none, so their lengths cannot be "
            "matched. Give both as tables with a step column."
        )

    shortest = min(arms, key=lambda arm: lengths[arm[0].arm])
    shared, unit = lengths[shortest[0].arm], "points" if True in kinds else "steps"
    slack = max(SLACK * shared, median(curve.resolution for curve in shortest))
    cut = []
    for curve in (curve for arm in arms for curve in arm):
        if curve.end != shared and shared - curve.end >= max(slack, curve.resolution):
            curve.notes.append(f"cut short at {curve.end / shared:.0%} of {shared:,.12g} {unit}")
            if curve.end <= 0.9 * shared:
                continue
        if longer := curve.end != shared and curve.end - shared >= slack:
            curve.notes.append(f"scored at {shared:,.12g} {unit}")
            cut.append(curve)
        score(curve, shared if longer else curve.end)
    said = f"the runs differ in length, so they are compared at the first {shared:,.12g} {unit}"
    return said if cut else ""


def _without_copies(curves: list[Curve]) -> list[Curve]:
    """A copy within an arm is left out. Other likeness is only named."""
    kept, seen = [], defaultdict[bytes, list[Curve]](list)
    for curve in curves:
        same = seen[hashlib.sha256(curve.steps.tobytes() + curve.values.tobytes()).digest()]
        if same and len(curve.steps) > 1:
            original = next((other for other in same if other.arm == curve.arm), same[0])
            if original.arm == curve.arm and len(np.unique(curve.values)) >= DISTINCT:
                curve.notes.append(f"a duplicate of {original.run}")
                continue
            curve.notes.append(f"the same values as {original.run}")
        same.append(curve)
        kept.append(curve)
    return kept


def summary_table(curves: list[Curve]) -> pd.DataFrame:
    return pd.DataFrame(
        {"arm": curve.arm, "seed": curve.seed, "steps": curve.end, "score": curve.score}
        | {"diverged": not np.isfinite(curve.values).all(), "points": len(curve.steps)}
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
    parts = []
    for curve in curves:
        real = np.isfinite(curve.values)
        stretch = grid.searchsorted(curve.steps[real])
        counts, sums = np.bincount(stretch), np.bincount(stretch, curve.values[real])
        held = counts.nonzero()[0]
        row = {"arm": curve.arm, "seed": curve.seed, "step": grid[held]}
        parts.append(pd.DataFrame(row | {"score": sums[held] / counts[held], "task": curve.task}))
    return pd.concat(parts, ignore_index=True)
