"""Flags that are read one step early or late, in any check that takes flags."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from rl_details.audit.catalogue import UNRECOGNISED
from rl_details.audit.diagnosis import Hypothesis, Prediction, agreement, diagnose
from rl_details.audit.report import Finding
from rl_details.audit.trials import Trial
from rl_details.core.checks import BoolArray

__all__ = ["BOTH_FLAGS", "SHIFTED", "diagnose_with_flags"]

Facts = dict[str, Any]
Predict = Callable[[Trial, Facts], Prediction]

BOTH_FLAGS = [("terminated", "truncated"), ("terminated",), ("truncated",)]
SHIFTED = "flags_shifted"


def diagnose_with_flags(
    trials: Sequence[Trial],
    predict: Predict,
    hypotheses: Sequence[Hypothesis],
    groups: Sequence[Sequence[str]],
) -> tuple[Finding, ...]:
    """Like ``diagnose``. If that leaves results over, try each group of flags shifted."""
    facts = [trial.case.facts or trial.case.inputs for trial in trials]
    predictions = list(map(predict, trials, facts))
    findings = diagnose(trials, predictions, hypotheses)
    unexplained = [
        (trial, own)
        for trial, own, prediction in zip(trials, facts, predictions, strict=True)
        if trial.case.rich and not agreement(trial, prediction).any()
    ]
    if not unexplained or any(trial.problem for trial in trials):
        return findings
    both = [*hypotheses, *(each._replace(faults=each.faults | {SHIFTED}) for each in hypotheses)]
    for group, shift in product(groups, _shifts()):
        misread = partial(_misread, group, shift)
        if all(agreement(t, predict(t, misread(own))).any() for t, own in unexplained):
            shifted = map(predict, trials, map(misread, facts))
            found = diagnose(trials, list(map(_join, predictions, shifted)), both)
            if all(finding.fault != UNRECOGNISED for finding in found):
                return found
    return findings


def _misread(group: Sequence[str], shift: Callable[[BoolArray], BoolArray], facts: Facts) -> Facts:
    return facts | {name: shift(facts[name]) for name in group}


def _shifts() -> Iterator[Callable[[BoolArray], BoolArray]]:
    """A shift leaves one row with no flag to read, and code fills it in several ways."""

    def shift(late: bool, gap: bool | str, last_is_right: bool, flags: BoolArray) -> BoolArray:
        moved, edge = np.roll(flags, 1 if late else -1, axis=0), 0 if late else -1
        if gap != "wraps":
            moved[edge] = flags[edge] if gap == "own" else gap
        if last_is_right:  # it comes from an argument of its own, such as `last_done`
            moved[-1] = flags[-1]
        return moved

    gaps: list[bool | str] = [False, True, "wraps", "own"]
    for gap in gaps:
        yield partial(shift, False, gap, False)
        yield partial(shift, True, gap, False)
        yield partial(shift, True, gap, True)


def _join(*predictions: Prediction) -> Prediction:
    tolerances = [np.broadcast_to(each.tolerance, each.values.shape) for each in predictions]
    values = [each.values for each in predictions]
    return Prediction(np.concatenate(values), np.concatenate(tolerances))
