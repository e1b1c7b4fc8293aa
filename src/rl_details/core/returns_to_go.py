"""Returns-to-go as Decision Transformer trains and acts on them, and its context windows."""

import numpy as np
from numpy.typing import ArrayLike

from rl_details.core.advantages import discounted_sum
from rl_details.core.checks import BoolArray, FloatArray, IntArray, count, finite, fraction


def returns_to_go(
    rewards: ArrayLike, *, gamma: float = 1.0, include_current: bool = True
) -> FloatArray:
    """``G[t] = rewards[t] + gamma * G[t + 1]`` over one episode, ``[time, ...]``.

    ``rewards[t]`` is what the action of step ``t`` earned. ``include_current=False`` gives
    ``G[t + 1]``: the return-to-go that is one step off.

    >>> returns_to_go([1, 2, 3]), returns_to_go([1, 2, 3], include_current=False)
    (array([6., 5., 3.]), array([5., 3., 0.]))
    """
    returns = discounted_sum(finite("rewards", rewards), fraction("gamma", gamma))
    if include_current:
        return returns
    shifted = np.zeros_like(returns)  # nothing follows the last step
    shifted[:-1] = returns[1:]
    return shifted


def remaining_return(target: ArrayLike, rewards: ArrayLike) -> FloatArray:
    """The acting-time counter: it starts at ``target`` and falls by each reward.

    ``rewards`` is ``[time, ...]`` and ``target`` is ``[...]``. The result is ``[time + 1, ...]``:
    row ``t`` is the counter before the action of step ``t``.

    >>> remaining_return(6, [1, 2])
    array([6., 5., 3.])
    """
    rewards = finite("rewards", rewards)
    start = finite("target", [target], (1, *rewards.shape[1:]))
    return np.concatenate([start, start - rewards.cumsum(axis=0)])


def context_windows(ends: IntArray, timesteps: IntArray, length: int) -> tuple[IntArray, BoolArray]:
    """Rows and mask, ``[window, length]``, of the windows whose last rows are ``ends``.

    Episodes lie end to end. ``ends`` and ``timesteps``, each last row's step within its episode,
    are ``[window]``. A window that would reach into the episode before is padded on the left, with
    its own first row.

    >>> context_windows(np.array([6]), np.array([1]), length=3)
    (array([[5, 5, 6]]), array([[False,  True,  True]]))
    """
    back = np.arange(count("length", length))[::-1]
    rows = ends[:, None] - np.minimum(back, timesteps[:, None])
    mask = back <= timesteps[:, None]
    return rows, mask
