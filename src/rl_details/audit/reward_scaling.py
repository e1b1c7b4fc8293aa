"""The check of reward scaling."""

from collections.abc import Callable, Iterator, Sequence
from itertools import compress, product
from typing import Any

import numpy as np

from rl_details.audit import scaler_models as models
from rl_details.audit.calling import each_env_apart, prepare, reward_notes
from rl_details.audit.diagnosis import agreement
from rl_details.audit.endings import ENDINGS, RUNNING, scatter, to_flags
from rl_details.audit.misfits import explains_misfits
from rl_details.audit.report import Report
from rl_details.audit.rollouts import example
from rl_details.audit.scaler_models import CONSTANTS, VARIANTS, Constants, Scaler
from rl_details.audit.shifts import BOTH_FLAGS, diagnose_with_flags
from rl_details.audit.trials import Case, Trial, name_of, run_case
from rl_details.core.checks import BoolArray, FloatArray, IntArray

__all__ = ["check_reward_scaler"]

SMALLEST_CLIP = 1.0


@explains_misfits({"one_env": True})
def check_reward_scaler(
    fn: Callable[..., Any], *, shared_statistics: bool = True, one_env: bool = False
) -> Report:
    """Audit ``fn(rewards, terminated, truncated, gamma) -> [time, env]``.

    Each call must start from fresh statistics. It passes as ``per_step``, ``batch_past`` or
    ``batch_future``, and the report's ``variant`` says which. ``shared_statistics=False`` says
    that each environment has its own, and ``one_env=True`` that arrays are ``[time]``.
    """
    name, cases = name_of(fn), list(_cases())
    fn = (each_env_apart if one_env else prepare)(fn, example(cases).inputs)
    shared_statistics = shared_statistics and not one_env
    trials = [run_case(fn, case, case.inputs["rewards"].shape) for case in cases]
    sizes = [np.abs(t.actual).max() for t in trials if t.actual is not None and not t.problem]
    clip = float(max(sizes)) if sizes and max(sizes) >= SMALLEST_CLIP else np.inf
    variant, candidates = _identify(trials, clip, shared_statistics)

    scalers = [
        Scaler(variant or VARIANTS[0], shared, clearing)
        for shared in (shared_statistics, not shared_statistics)
        for clearing in models.clearings(variant or VARIANTS[0])
    ]
    if variant is None:
        constants, clip = CONSTANTS[0], np.inf
        note = f"It fits none of {', '.join(VARIANTS)}. Expected values are those of {VARIANTS[0]}."
    else:
        short = [t for t in trials if len(t.case.inputs["rewards"]) < 10]  # where a prior shows
        scores = _agreements(short, scalers, candidates, clip).sum(axis=0)
        constants = candidates[scores.max(axis=0).argmax()]
        note = f"Compared with {variant}, with {constants.describe()}."
    findings = diagnose_with_flags(
        trials,
        lambda _, facts: models.predict(scalers, [constants], clip, **facts),
        [models.name(scaler, shared_statistics) for scaler in scalers],
        BOTH_FLAGS,
    )
    notes = (note, *reward_notes(fn, example(cases)))
    return Report("reward_scaler", name, len(trials), findings, notes, variant)


def _identify(
    trials: Sequence[Trial], clip: float, shared: bool
) -> tuple[str | None, list[Constants]]:
    """The variant that fits where no episode ends, if any, and the constants that fit with it."""
    scalers = [Scaler(variant, each) for each in (shared, not shared) for variant in VARIANTS]
    calm = [
        trial
        for trial in trials
        if not (trial.case.inputs["terminated"] | trial.case.inputs["truncated"]).any()
    ]
    agrees = _agreements(calm, scalers, CONSTANTS, clip)
    scores = agrees.sum(axis=0)
    best = scores.max(axis=1).argmax()
    if not agrees[[trial.case.rich for trial in calm], best].any():
        return None, []
    return scalers[best].variant, list(compress(CONSTANTS, scores[best] == scores.max()))


def _agreements(
    trials: Sequence[Trial], scalers: Sequence[Scaler], constants: Sequence[Constants], clip: float
) -> BoolArray:
    """``[trial, scaler, constants]``"""
    rows = [agreement(t, models.predict(scalers, constants, clip, **t.case.inputs)) for t in trials]
    return np.reshape(rows, (len(trials), len(scalers), len(constants)))


def _cases() -> Iterator[Case]:
    """Rewards are mostly in the hundreds, where no usual epsilon changes the result."""

    def case(rewards: FloatArray, endings: IntArray, gamma: float, rich: bool = False) -> Case:
        return Case({"rewards": rewards, **to_flags(endings), "gamma": gamma}, rich)

    by_hand = np.array([[100.0], [200.0], [-300.0]])
    for steps in (2, 3):
        yield case(by_hand[:steps], np.full((steps, 1), RUNNING), 0.5)
        for kind, step in product(ENDINGS, range(steps)):
            yield case(by_hand[:steps], kind * (np.arange(steps)[:, None] == step), 0.5)
    yield case(np.array([[100.0, -300.0]]), np.full((1, 2), RUNNING), 0.5)
    yield case(np.array([[100.0, -300.0], [0.0, 200.0]]), np.full((2, 2), RUNNING), 0.5)

    rng = np.random.default_rng(0)
    mixes = [[RUNNING], *([kind] for kind in ENDINGS), ENDINGS]
    for shape, mix in product([(8, 1), (9, 3)], mixes):
        for gamma, mean in [(0.9, 200), (1.0, -100), (0.0, 0)]:
            rewards = rng.normal(mean, 300, shape).round()
            yield case(rewards, scatter(rng, shape, mix), gamma, rich=True)
    yield case(rng.normal(0, 300, (4, 4)).round(), scatter(rng, (4, 4), ENDINGS, 1.0), 0.9)
    yield case(rng.normal(0, 0.3, (8, 6)).round(2), scatter(rng, (8, 6), [RUNNING]), 0.5, True)
    rewards = rng.normal(0, 100, (80, 4)).round()
    yield case(rewards, scatter(rng, (80, 4), ENDINGS, 0.02), 0.99, rich=True)
    for outlier in (1e5, -1e5):  # far enough out to meet a clip at 10
        spiked = rewards.copy()
        spiked[-1, 0] = outlier
        yield case(spiked, scatter(rng, (80, 4), ENDINGS[:1], 0.02), 0.5, rich=True)
