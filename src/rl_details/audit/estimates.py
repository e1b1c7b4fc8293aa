"""Grading what a GAE function gives: advantages, whitened or not, alone or beside returns."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from rl_details.audit.catalogue import UNRECOGNISED
from rl_details.audit.diagnosis import Hypothesis, Prediction, agreement
from rl_details.audit.report import Finding
from rl_details.audit.shifts import SHIFTED, diagnose_with_flags
from rl_details.audit.trials import Case, Trial, call, read

__all__ = ["grade"]

Predict = Callable[..., Prediction]  # advantages, from a case's facts by name

WHITENED = "It whitens its advantages, so they are compared with whitened ones."
RETURNS_FIRST = "Its result is read as (returns, advantages)."
LARGEST_EPSILON = 1e-4  # added to the standard deviation or to the variance


def grade(
    fn: Callable[..., Any],
    cases: Sequence[Case],
    predict: Predict,
    hypotheses: Sequence[Hypothesis],
    flag_groups: Sequence[Sequence[str]] = (),
) -> tuple[tuple[Finding, ...], list[str]]:
    """Findings and notes. A case's facts hold ``values``, ``lam`` and, if it has one, ``mask``."""
    advantages, returns = zip(*(_run(fn, case) for case in cases), strict=True)
    notes = []
    is_pair = any(each.actual is not None for each in returns)
    if is_pair and _fit(returns, predict) > _fit(advantages, predict):
        advantages, returns = returns, advantages
        notes.append(RETURNS_FIRST)
    compare, graded = _comparison(advantages, predict)
    if _is_whitened(advantages):
        notes.append(WHITENED)

    trials = [advantages[i] for i in graded]
    findings = list(diagnose_with_flags(trials, compare, hypotheses, flag_groups))
    if is_pair and findings and findings[-1].fault == UNRECOGNISED:
        detail = f"{findings[-1].detail} It is a tuple: its returns are graded once this is right."
        findings[-1] = replace(findings[-1], detail=detail.lstrip())
    elif is_pair and all(finding.fault != SHIFTED for finding in findings):
        pairs = [(advantages[i], returns[i]) for i in graded]
        findings += _wrong_returns(pairs, predict, compare)
    return tuple(findings), notes


def _run(fn: Callable[..., Any], case: Case) -> tuple[Trial, Trial]:
    """The first item of the result, and the second if it is a pair."""
    shape, real = case.facts["values"].shape, _real(case)
    result, problem = call(fn, case.inputs)
    if problem:
        return Trial(case, None, problem), Trial(case, None, problem)
    if isinstance(result, tuple | list) and len(result) == 2 and _depth(result[0]) == len(shape):
        return read(case, result[0], shape, real), read(case, result[1], shape, real)
    return read(case, result, shape, real), Trial(case, None, "The function gave no pair here.")


def _depth(value: Any) -> int:
    if isinstance(value, list | tuple):
        return 1 + (_depth(value[0]) if value else 0)
    return getattr(value, "ndim", 0)


def _real(case: Case) -> Any:
    return case.facts.get("mask", np.ones(case.facts["values"].shape, bool))


def _fit(trials: Sequence[Trial], predict: Predict) -> int:
    """How much these results look like advantages: the rich ones that some hypothesis explains."""
    compare, _ = _comparison(trials, predict)
    rich = [trial for trial in trials if trial.case.rich and not trial.problem]
    return sum(any(agreement(t, compare(t, t.case.facts))) for t in rich) + _is_whitened(trials)


def _is_whitened(trials: Sequence[Trial]) -> bool:
    unmasked = [t for t in trials if t.case.rich and not t.problem and _real(t.case).all()]
    results = [trial.actual for trial in unmasked if trial.actual is not None]
    white = [abs(each.mean()) < 1e-3 and 0.9 < each.std() < 1.001 for each in results]
    return 2 * sum(white) > len(white)


def _comparison(
    trials: Sequence[Trial], predict: Predict
) -> tuple[Callable[[Trial, dict[str, Any]], Prediction], list[int]]:
    """How to predict these trials, and which of them can be graded."""
    if not _is_whitened(trials):
        return lambda _, facts: predict(**facts), list(range(len(trials)))

    def whitened(trial: Trial, facts: dict[str, Any]) -> Prediction:
        real, (values, tolerance) = _real(trial.case), predict(**facts)
        over = {"axis": tuple(range(1, values.ndim)), "where": real, "keepdims": True}
        spread = np.std(values, **over) + 1e-12
        # The variance may divide by n or by n - 1, and an epsilon shrinks the result a little.
        smallest = np.sqrt(1 - 1 / real.sum()) / (
            1 + LARGEST_EPSILON / np.minimum(spread, spread**2)
        )
        size = 1.0 if trial.actual is None or trial.problem else trial.actual[real].std()
        scale = np.clip(size, smallest, 1) / spread
        return Prediction(real * (values - np.mean(values, **over)) * scale, 4 * tolerance * scale)

    def has_spread(case: Case) -> bool:
        advantages = predict(**case.facts).values[:, _real(case)]
        return bool(advantages.shape[1] > 1 and advantages.std(axis=1).min() > 0)

    return whitened, [i for i, trial in enumerate(trials) if has_spread(trial.case)]


def _wrong_returns(
    pairs: Sequence[tuple[Trial, Trial]],
    predict: Predict,
    compare: Callable[[Trial, dict[str, Any]], Prediction],
) -> list[Finding]:
    """Returns are judged beside the function's own advantages, so no fault is reported twice."""
    failures: list[list[Finding]] = [[], []]  # as advantages plus values; as the discounted return
    for advantages, returns in pairs:
        case = advantages.case
        fitting = agreement(advantages, compare(advantages, case.facts))
        fitting[0] = True
        for failed, lam in zip(failures, (case.facts["lam"], 1.0), strict=True):
            values, tolerance = predict(**case.facts | {"lam": lam})
            expected = Prediction(_real(case) * (values + case.facts["values"]), 2 * tolerance)
            if not agreement(returns, expected)[fitting].any():
                shown = case.inputs, expected.values[0], returns.actual
                failed.append(Finding("wrong_returns", *shown, returns.problem))
    return min(failures, key=len)[:1]
