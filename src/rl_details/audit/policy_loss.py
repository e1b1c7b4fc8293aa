"""The check of PPO's clipped policy loss."""

from collections.abc import Callable, Iterator
from itertools import product
from typing import Any

import numpy as np

from rl_details.audit.calling import prepare
from rl_details.audit.catalogue import UNRECOGNISED
from rl_details.audit.diagnosis import Hypothesis, Prediction, agreement, diagnose, within_float32
from rl_details.audit.misfits import explains_misfits
from rl_details.audit.report import Report
from rl_details.audit.trials import Case, Trial, name_of, run_case
from rl_details.core.checks import FloatArray

__all__ = ["check_policy_loss"]

HINTS = [
    "It gives the objective. A loss, to be minimised, is minus that.",
    "It sums over the samples, in place of taking their mean.",
    "It never clips the ratio.",
    "It always takes the clipped term, not the smaller of the two.",
    "It takes the larger of the two terms, not the smaller.",
]
HYPOTHESES = [  # in the order of `_predict`
    Hypothesis(),
    *[Hypothesis(frozenset({"loss_broadcasts"}))] * 4,
    *(Hypothesis(frozenset({UNRECOGNISED}), hint) for hint in HINTS),
]
BLIND_TO_GRADIENTS = "Only the loss is compared, not its gradient."


@explains_misfits()
def check_policy_loss(fn: Callable[..., Any]) -> Report:
    """Audit ``fn(log_probs, old_log_probs, advantages, clip_range) -> float``.

    The arrays are ``[sample]``, and the result is PPO's clipped loss, to be minimised. The function
    may whiten the advantages first.
    """
    name, cases = name_of(fn), list(_cases())
    fn = prepare(fn, cases[-1].inputs)
    trials = [run_case(fn, case, ()) for case in cases]

    def explained(trial: Trial, ddof: int | None) -> bool:
        return trial.case.rich and any(agreement(trial, _predict(ddof, **trial.case.inputs)))

    ddof = max([None, 0, 1], key=lambda ddof: sum(explained(trial, ddof) for trial in trials))
    notes = [BLIND_TO_GRADIENTS]
    if ddof is not None:
        notes.append("It whitens the advantages, so it is compared with a loss that does.")
        trials = [trial for trial in trials if len(trial.case.inputs["advantages"]) > 1]
    findings = diagnose(trials, [_predict(ddof, **t.case.inputs) for t in trials], HYPOTHESES)
    return Report("policy_loss", name, len(trials), findings, tuple(notes))


def _predict(
    ddof: int | None,
    log_probs: FloatArray,
    old_log_probs: FloatArray,
    advantages: FloatArray,
    clip_range: float,
) -> Prediction:
    """``ddof`` is that of the variance that whitens the advantages, or None for no whitening."""
    if ddof is not None:
        advantages = (advantages - advantages.mean()) / advantages.std(ddof=ddof)
    ratios = np.exp(log_probs - old_log_probs)
    clipped = ratios.clip(1 - clip_range, 1 + clip_range)
    free, bound = ratios * advantages, clipped * advantages
    all_free, all_bound = np.outer(advantages, ratios), np.outer(advantages, clipped)
    right = np.minimum(free, bound)
    objectives = [
        right,
        np.minimum(all_free, all_bound),
        np.minimum(all_free, bound),
        np.minimum(free, all_bound),
        np.minimum(free[:, None], bound),
        -right,
        right.sum(),
        free,
        bound,
        np.maximum(free, bound),
    ]
    return within_float32(-np.array([each.mean() for each in objectives]), np.abs(free).max())


def _cases() -> Iterator[Case]:
    def case(ratios: Any, advantages: Any, clip_range: float, rich: bool = False) -> Case:
        old = -1 - np.arange(len(ratios)) % 3 / 2
        inputs = {
            "log_probs": old + np.log(ratios),
            "old_log_probs": old,
            "advantages": np.array(advantages, np.float64),
            "clip_range": clip_range,
        }
        return Case(inputs, rich)

    for ratio, advantage in product([1.1, 1.5, 0.5], [2, -2]):
        yield case([ratio], [advantage], 0.2)
    yield case([1.1, 0.9], [1, -1], 0.2)
    rng = np.random.default_rng(0)
    for samples, clip_range, spread in product([3, 8, 64], [0.1, 0.2, 0.4], [0.1, 0.6]):
        ratios = np.exp(rng.normal(0, spread, samples))
        yield case(ratios, rng.normal(0.5, 3, samples).round(2), clip_range, rich=True)
