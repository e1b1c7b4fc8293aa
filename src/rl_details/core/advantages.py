"""Generalised advantage estimation (Schulman et al., 2015), with timeouts handled."""

import numpy as np
from numpy.typing import ArrayLike

from rl_details.core.checks import FloatArray, finite, flags, fraction


def discounted_sum(terms: ArrayLike, carry: ArrayLike) -> FloatArray:
    """Sum backwards in time: ``out[t] = terms[t] + carry[t] * out[t + 1]``.

    ``terms`` is ``[time, ...]`` and ``carry`` broadcasts to it. A carry of zero ends the sum, so
    episodes stay apart.

    >>> discounted_sum([1, 1, 1], [0.5, 0.0, 0.5])
    array([1.5, 1. , 1. ])
    """
    out = np.array(terms, dtype=np.float64)
    carry = np.broadcast_to(carry, out.shape)
    for t in reversed(range(len(out) - 1)):
        out[t] += carry[t] * out[t + 1]
    return out


def gae(
    rewards: ArrayLike,
    values: ArrayLike,
    next_values: ArrayLike,
    terminated: ArrayLike,
    truncated: ArrayLike,
    *,
    gamma: float,
    lam: float,
    bootstrap_timeouts: bool = True,
) -> FloatArray:
    """Advantages: ``A[t] = delta[t] + gamma * lam * A[t + 1]`` within an episode.

    The error is ``delta[t] = rewards[t] + gamma * next_values[t] - values[t]``, without
    ``next_values[t]`` at a termination.

    All arrays are ``[time, ...]``, as is the result. ``values[t]`` is the value of the observation
    that step ``t`` acted on, and ``next_values[t]`` of the one that really followed, before any
    reset. ``terminated[t]`` and ``truncated[t]`` say that step ``t`` ended its episode. Termination
    wins where both are set.

    >>> gae([1.0], [0.0], [10.0], terminated=[False], truncated=[True], gamma=0.5, lam=1.0)
    array([6.])
    """
    rewards = finite("rewards", rewards)
    values = finite("values", values, rewards.shape)
    next_values = finite("next_values", next_values, rewards.shape)
    terminated = flags("terminated", terminated, rewards.shape)
    ended = flags("truncated", truncated, rewards.shape) | terminated
    gamma, lam = fraction("gamma", gamma), fraction("lam", lam)

    has_future = ~terminated if bootstrap_timeouts else ~ended
    deltas = rewards + gamma * next_values * has_future - values
    return discounted_sum(deltas, gamma * lam * ~ended)
