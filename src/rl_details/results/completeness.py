"""Which runs failed or are short, and whether arms differ in length. No verdict ignores those."""

import math
from collections.abc import Iterable
from numbers import Real
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

Failed = Literal["drop"] | float | None  # what to do with a failed run: leave it out, or score it
At = Literal["end"] | float | None  # the step at which runs are scored, or each at its own end
SLACK = 0.02  # lengths this close count as equal
MOST_SLACK = 0.25  # however seldom a run logs
LENGTHS_DIFFER = "the arms differ in length"


class Settled(NamedTuple):
    runs: pd.DataFrame  # a run that does not count has NaN as its metric
    problems: list[str]  # what makes a verdict on these runs `incomplete`
    notes: list[str]  # what the user settled


def checked_failed(failed: object) -> Failed:
    return None if failed is None else "drop" if failed == "drop" else _number(failed, "failed")


def checked_at(at: object) -> At:
    if at is None or at == "end":
        return None if at is None else "end"
    if (step := _number(at, "at")) <= 0:
        raise ValueError(f"at must be a step above 0, not {at!r}")
    return step


def _number(value: object, name: str) -> float:
    try:
        is_plain = isinstance(value, str | Real) and not isinstance(value, bool)
        number = float(str(value)) if is_plain else math.nan
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        word = {"failed": "drop", "at": "end"}[name]
        raise ValueError(f"{name} must be {word!r} or a finite number, not {value!r}")
    return number


def at_note(at: At) -> str:
    if at is None:
        return ""
    return "each run is scored at its own end" if at == "end" else f"scored at step {at:,.12g}"


def falls_short(end: float, length: float, resolution: float) -> bool:
    """Whether a run whose last point is at ``end`` cannot have gone on to ``length``."""
    return length - end > SLACK * length and length - end >= min(resolution, MOST_SLACK * length)


def settle(runs: pd.DataFrame, metric: str, failed: Failed, any_length: bool) -> Settled:
    """Apply ``failed`` to some rows of a summary, which are on one task."""
    failed, values = checked_failed(failed), runs[metric].to_numpy(float, copy=True)
    arms, short = runs.arm.to_numpy(), np.zeros(len(runs), bool)
    problems, notes = [], []
    if "steps" in runs and not any_length:
        short, lengths = _short(runs)
        if lengths:
            listed = " against ".join(f"{length:,.12g}" for length in lengths)
            problems.append(f"{LENGTHS_DIFFER}: {listed} steps")

    lost = short | ~np.isfinite(values)
    for arm in dict.fromkeys(arms[lost]):
        own = arms == arm
        count = f"{(own & lost).sum()} of {own.sum()} runs of {arm}"
        if failed is None:
            problems.append(f"{count} {_cause(runs[own & lost], short[own & lost], metric)}")
        else:
            done = "dropped" if failed == "drop" else f"scored as {failed:g}"
            notes.append(f"{count} failed or fell short, and were {done}")
    if not lost.any():
        return Settled(runs, problems, notes)
    values[lost] = np.nan if failed in (None, "drop") else failed
    return Settled(runs.assign(**{metric: values}), problems, notes)


def _short(runs: pd.DataFrame) -> tuple[np.ndarray, list[float]]:
    """The runs that are shorter than their arm's longest; and two arms' lengths, if they differ."""
    arms, steps = runs.arm.to_numpy(), runs.steps.to_numpy(float)
    gaps = (
        np.nan_to_num(runs.resolution.to_numpy()) if "resolution" in runs else np.zeros(len(runs))
    )
    lengths = {arm: steps[arms == arm].max() for arm in dict.fromkeys(arms)}
    short = [
        falls_short(e, lengths[arm], gap) for arm, e, gap in zip(arms, steps, gaps, strict=True)
    ]
    lengths = {arm: length for arm, length in lengths.items() if length > 1}  # 1: a final score
    for arm, length in lengths.items():
        for other, longer in lengths.items():
            if falls_short(length, longer, gaps[arms == arm].max()):
                return np.array(short), [own for a, own in lengths.items() if a in (arm, other)]
    return np.array(short, bool), []


def _cause(lost: pd.DataFrame, short: np.ndarray, metric: str) -> str:
    causes = []
    for run, is_short in zip(lost.to_dict("records"), short, strict=True):
        if run.get("diverged") is True:
            causes.append("ended without a value" if "note" in run else "diverged")
        elif is_short and run["steps"] > 0:
            causes.append("fell short")
        elif metric == "score" and "curve_mean" in run and not run.get("note"):  # our own learners
            causes.append("had no episode end in the last tenth")
        else:
            causes.append("failed")
    return " or ".join(sorted(set(causes)))


def over_tasks(remarks: Iterable[tuple[str, list[str]]]) -> list[str]:
    """Several tasks' problems or notes, as one short list."""
    said = [f"on {task}, {' and '.join(own)}" for task, own in sorted(remarks) if own]
    return said if len(said) <= 3 else [*said[:2], f"the like on {len(said) - 2} more tasks"]
