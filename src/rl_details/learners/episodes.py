"""Playing whole episodes, many at once."""

from collections.abc import Callable

import numpy as np

from rl_details.core.checks import FloatArray, IntArray
from rl_details.envs.batched import Envs, Episode, Step
from rl_details.learners.distributions import Array

LONGEST_WITHOUT_LIMIT = 10_000


class DivergedError(ValueError):
    """An action, an observation or a reward was NaN or infinite."""


def _finite(array: Array) -> Array:
    if not np.isfinite(array).all():
        raise DivergedError("An action, observation or reward of an episode is NaN or infinite")
    return array


def play(
    envs: Envs,
    act: Callable[[FloatArray, IntArray], Array],
    observe: Callable[[Step, IntArray], None] = lambda step, running: None,
) -> list[Episode]:
    """One episode per environment. Both callbacks are told which episodes are still running."""
    first = envs.observations
    running = np.arange(len(envs))
    steps: list[tuple[Array, ...]] = []
    while len(running):
        if envs.time_limit is None and len(steps) == LONGEST_WITHOUT_LIMIT:
            raise ValueError(f"An episode has not ended in {len(steps):,} steps. Set a time_limit.")
        actions = _finite(act(_finite(envs.observations), running))
        step = envs.step(actions)
        _finite(np.column_stack([step.next_observations, step.rewards]))
        observe(step, running)
        steps.append((running, step.next_observations, actions, step.rewards, step.terminated))
        goes_on = ~(step.terminated | step.truncated)
        envs.keep(goes_on)
        running = running[goes_on]
    return _by_episode(first, steps)


def _by_episode(first: FloatArray, steps: list[tuple[Array, ...]]) -> list[Episode]:
    """Sort the ``steps`` that were played side by side into episodes that begin at ``first``."""
    ids, reached, actions, rewards, terminated = map(np.concatenate, zip(*steps, strict=True))
    order = ids.argsort(kind="stable")
    episode_ends = np.bincount(ids).cumsum()
    episodes = []
    for start, rows in zip(first, np.split(order, episode_ends[:-1]), strict=True):
        observations = np.vstack([start, reached[rows]])
        fell = bool(terminated[rows[-1]])
        episodes.append(Episode(observations, actions[rows], rewards[rows], fell))
    return episodes
