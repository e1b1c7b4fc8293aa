"""From results to fault names.

A check lists hypotheses: the right behaviour first, then each combination of known faults. The
one that reproduces the most results is the diagnosis, and what it leaves over is unrecognised.
Predictions are written apart from ``rl_details.core``, so that the audit can judge it too.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rl_details.audit.catalogue import UNRECOGNISED
from rl_details.audit.report import Finding
from rl_details.audit.trials import Trial
from rl_details.core.checks import BoolArray, FloatArray

__all__ = ["FLOAT32_SLACK", "Hypothesis", "Prediction", "agreement", "diagnose", "within_float32"]

FLOAT32_SLACK = 3e-5  # of the largest number involved: room for rounding over a few hundred steps


class Hypothesis(NamedTuple):
    faults: frozenset[str] = frozenset()
    hint: str = ""  # describes a known behaviour that has no id, and so is unrecognised


class Prediction(NamedTuple):
    values: FloatArray  # [hypothesis, *result]
    tolerance: FloatArray | float  # absolute; broadcasts to values


def within_float32(values: FloatArray, input_size: FloatArray | float) -> Prediction:
    """Allow each hypothesis the rounding errors of single precision."""
    largest = np.abs(values).max(axis=tuple(range(1, values.ndim)), keepdims=True)
    return Prediction(values, FLOAT32_SLACK * np.maximum(largest, input_size))


def agreement(trial: Trial, prediction: Prediction) -> BoolArray:
    """Which hypotheses reproduce the trial's result."""
    if trial.problem or trial.actual is None:
        return np.zeros(len(prediction.values), dtype=bool)
    close = np.abs(prediction.values - trial.actual) <= prediction.tolerance
    return np.asarray(close.reshape(len(close), -1).all(axis=1))


def diagnose(
    trials: Sequence[Trial], predictions: Sequence[Prediction], hypotheses: Sequence[Hypothesis]
) -> tuple[Finding, ...]:
    """Name every fault, each with the first trial that shows it: list small trials first."""
    agrees = np.array([agreement(*pair) for pair in zip(trials, predictions, strict=True)])
    wrong = ~agrees[:, 0]
    rich = np.array([trial.case.rich for trial in trials])
    counts = agrees.sum(axis=0)
    best = min(range(len(hypotheses)), key=lambda h: (-counts[h], len(hypotheses[h].faults)))
    explained = wrong & agrees[:, best]

    def finding(fault: str, among: BoolArray, hint: str = "") -> Finding:
        first = int(among.argmax())
        trial, expected = trials[first], predictions[first].values[0]
        detail = trial.problem or hint or _first_difference(trial, predictions[first])
        return Finding(fault, trial.case.inputs, expected, trial.actual, detail)

    def needs(rivals: list[bool]) -> BoolArray:
        return np.asarray(explained & ~agrees[:, rivals].any(axis=1))

    findings = []
    accounted = ~wrong
    for fault in sorted(hypotheses[best].faults):
        without = [fault not in hypothesis.faults for hypothesis in hypotheses]
        if (needs(without) & rich).any():  # a match on tiny inputs alone could be a coincidence
            rest = hypotheses[best].faults - {fault}
            shows = needs([hypothesis.faults <= rest for hypothesis in hypotheses])
            hint = hypotheses[best].hint if fault == UNRECOGNISED else ""
            findings.append(finding(fault, shows, hint))
            accounted = ~wrong | explained
    if not accounted.all():
        findings.append(finding(UNRECOGNISED, ~accounted))
    return tuple(findings)


def _first_difference(trial: Trial, prediction: Prediction) -> str:
    """Where to look, in a result of several numbers."""
    if trial.actual is None or trial.actual.size == 1:
        return ""
    apart = (np.abs(prediction.values - trial.actual) > prediction.tolerance)[0]
    index = tuple(np.argwhere(apart)[0].tolist())
    actual, expected = trial.actual[index], prediction.values[0][index]
    return f"The first difference is at {list(index)}: {actual:.6g}, expected {expected:.6g}."
