"""What each kind of reward scaler, right or faulty, gives on an input."""

from collections.abc import Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from rl_details.audit.catalogue import UNRECOGNISED
from rl_details.audit.diagnosis import Hypothesis, Prediction
from rl_details.audit.endings import kinds
from rl_details.core.checks import FloatArray, IntArray

__all__ = ["CONSTANTS", "VARIANTS", "Constants", "Scaler", "clearings", "name", "predict"]

VARIANTS = ("per_step", "batch_past", "batch_future")
LARGEST_EPSILON = 1e-2
SLACK = 1e-3

# When a tracked sum is cleared at an ending: (before adding its reward, after updating statistics).
When = tuple[bool, bool]
AFTER, EARLY, TWICE, NEVER = (False, True), (True, False), (True, True), (False, False)


class Clearing(NamedTuple):
    """A ``When`` for each kind of step, in the order of ``endings``."""

    running: When = NEVER
    terminated: When = AFTER
    truncated: When = AFTER
    both: When = AFTER


class Scaler(NamedTuple):
    variant: str
    shared: bool  # whether the environments pool their statistics
    clearing: Clearing = Clearing()


class Constants(NamedTuple):
    prior_count: float
    ddof: int

    def describe(self) -> str:
        count = self.prior_count
        prior = f"a prior count near {count:g}" if count > 1e-4 else "a negligible prior"
        return f"{prior} and a variance that divides by {'n - 1' if self.ddof else 'n'}"


# The commonest first, since the first of several that fit is the one reported.
PRIOR_COUNTS = [1e-4, 0.0, *(d / 10**e for e in range(5) for d in range(1, 10)), 10.0]
CONSTANTS = [Constants(count, ddof) for ddof in (0, 1) for count in PRIOR_COUNTS]


def clearings(variant: str) -> list[Clearing]:
    """The right one first. A sum over the future has no early moment to be cleared at."""
    whens = [AFTER, NEVER] if variant == "batch_future" else [AFTER, EARLY, TWICE, NEVER]
    return [
        Clearing(NEVER, terminated, truncated, both)
        for terminated, truncated in product(whens, repeat=2)
        for both in dict.fromkeys([terminated, truncated])
    ]


def name(scaler: Scaler, shared: bool) -> Hypothesis:
    faults, hints = set(), []
    if scaler.clearing.truncated == NEVER:
        faults.add("return_survives_truncation")
    if any(early for early, _ in scaler.clearing):
        faults.add("return_cleared_early")
    if scaler.clearing.terminated == NEVER:
        faults.add("return_never_cleared")
    if scaler.shared != shared:
        hints.append(
            f"The environments {'share' if scaler.shared else 'do not share'} their statistics. "
            f"If on purpose, pass shared_statistics={scaler.shared}."
        )
    return Hypothesis(frozenset(faults | ({UNRECOGNISED} if hints else set())), " ".join(hints))


def predict(
    scalers: Sequence[Scaler],
    constants: Sequence[Constants],
    clip: float,
    rewards: FloatArray,
    gamma: float,
    **flags: Any,
) -> Prediction:
    """A hypothesis for each scaler with each set of constants, from plain sums of powers."""
    prior, ddof = np.array(constants).T[..., None, None]
    powers = _power_sums(scalers, rewards, gamma, kinds(**flags))
    n, total, squares = powers[:, :, None]  # [scaler, 1, time, env]

    weight = n + prior
    variance = (prior + squares - total**2 / weight) / np.maximum(weight - ddof, 1)
    variance = np.maximum(variance, 0) + 1e-8
    scaled = rewards / np.sqrt(variance)

    # Leave room for an epsilon inside or outside the root, and for a prior variance of 0 or 1.
    unknown = (LARGEST_EPSILON + prior / weight) / variance + LARGEST_EPSILON / np.sqrt(variance)
    # Until the sums differ there is no spread to measure, and right scalers disagree.
    no_spread = squares - total**2 / n <= 1e-2 * squares
    tolerance = np.where(no_spread, np.inf, np.abs(scaled) * (SLACK + unknown) + 1e-9)
    shape = (-1, *rewards.shape)
    return Prediction(scaled.clip(-clip, clip).reshape(shape), tolerance.reshape(shape))


def _power_sums(
    scalers: Sequence[Scaler], rewards: FloatArray, gamma: float, endings: IntArray
) -> FloatArray:
    """The count, sum and sum of squares of the tracked sums known when each reward is scaled."""
    variant, shared, clearing = (np.array(column) for column in zip(*scalers, strict=True))
    variant, shared = variant[:, None, None], shared[:, None, None]
    keep_before, keep_after = np.moveaxis(~clearing[:, endings], -1, 0)
    past, future = np.tile(rewards, (2, len(scalers), 1, 1))
    for t in range(1, len(rewards)):
        past[:, t] += gamma * keep_after[:, t - 1] * keep_before[:, t] * past[:, t - 1]
        future[:, -t - 1] += gamma * keep_after[:, -t - 1] * future[:, -t]
    sums = np.where(variant == "batch_future", future, past)
    powers = np.stack([np.ones_like(sums), sums, sums * sums]).cumsum(axis=2)
    powers = np.where(shared, powers.sum(axis=3, keepdims=True), powers)
    return np.where(variant == "per_step", powers, powers[:, :, -1:])
