"""How a step can end an episode, and patterns of endings to try."""

from collections.abc import Sequence

import numpy as np

from rl_details.core.checks import BoolArray, IntArray

__all__ = ["BOTH", "ENDINGS", "RUNNING", "TERMINATED", "TRUNCATED", "kinds", "scatter", "to_flags"]

RUNNING, TERMINATED, TRUNCATED, BOTH = range(4)
ENDINGS = (TERMINATED, TRUNCATED, BOTH)


def to_flags(endings: IntArray) -> dict[str, BoolArray]:
    return {"terminated": endings & TERMINATED > 0, "truncated": endings & TRUNCATED > 0}


def kinds(terminated: BoolArray, truncated: BoolArray) -> IntArray:
    """The inverse of ``to_flags``."""
    return (TERMINATED * terminated + TRUNCATED * truncated).astype(np.int64)


def scatter(
    rng: np.random.Generator, shape: tuple[int, int], among: Sequence[int], rate: float = 0.25
) -> IntArray:
    """Random ``[time, env]`` endings of these kinds, with one episode that runs to the middle."""
    endings = np.where(rng.random(shape) < rate, rng.choice(among, shape), RUNNING)
    endings[: shape[0] // 2, 0] = RUNNING
    endings[shape[0] // 2, 0] = among[0]
    return endings
