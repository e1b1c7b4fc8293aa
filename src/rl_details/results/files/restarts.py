"""What it means when a run's steps go back."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from rl_details.results.scoring import Curve
from rl_details.tabular.errors import UnclearError


def in_order(curve: Curve, restart: str | None, file_starts: Sequence[int] = ()) -> Curve:
    """With rising steps. Its points come in the order in which they were written.

    A run that resumes from a checkpoint replaces what it repeats, as in TensorBoard. One that goes
    back to the beginning may be a fresh try or the rest of the same run, so the user has to say.
    """
    steps, values, notes = curve.steps.copy(), curve.values, list(curve.notes)
    strides = np.diff(steps)
    if not (strides < 0).any() and not file_starts:
        return curve
    beginning = steps[0] + strides.max(initial=0)
    starts = np.flatnonzero((steps[1:] < beginning) & (steps[:-1] >= beginning)) + 1
    kept = np.ones(len(steps), bool)
    if starts.size and restart is None:
        raise UnclearError(
            f"its step count restarts, going back from {steps[starts[0] - 1]:,.12g} to "
            f"{steps[starts[0]]:,.12g}. If training went on and only the count restarted, give "
            "--restart continue. If it began afresh, give --restart last. If these are separate "
            "runs, give each a folder, a value in the column of --seed, or a {seed} in the pattern",
            restart="last",
        )
    if starts.size and restart == "last":
        kept[: starts[-1]] = False
        notes.append(f"only the last of its {len(starts) + 1} starts is read")
    elif starts.size:
        for start in starts:
            steps[start:] += curve.steps[start - 1]
        notes.append(f"the steps of its {len(starts) + 1} starts are added up")

    current = steps <= np.minimum.accumulate(steps[::-1])[::-1]
    for first in file_starts:
        current[:first] &= steps[:first] < steps[first]
    if replaced := (kept & ~current).sum():
        notes.append(f"it resumed from an earlier step, which replaces {replaced} points")
    kept &= current
    return replace(curve, steps=steps[kept], values=values[kept], notes=notes)
