"""Offline episodes as flat arrays for a learner, and the datasets that are played here."""

from collections.abc import Callable, Iterable
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box, Discrete, MultiDiscrete

from rl_details.envs.batched import Envs, State
from rl_details.envs.behaviours import BEHAVIOURS
from rl_details.envs.spaces import as_rows, choices
from rl_details.learners.base import Stream, random_stream
from rl_details.learners.episodes import play


def flatten(episodes: Iterable[Any], space: Any) -> State:
    """Episodes end to end. Discrete actions become one-hot, and others are clipped to ``space``."""
    episodes = [episode for episode in episodes if len(episode.rewards)]
    actions = np.concatenate([episode.actions for episode in episodes])
    if isinstance(space, Box):
        actions = actions.reshape(-1, *space.shape).clip(space.low, space.high)
    observations = np.concatenate([episode.observations[:-1] for episode in episodes])
    return {
        "observations": observations.astype(np.float32),
        "actions": as_rows(actions, space).astype(np.float32),
        "rewards": np.concatenate([episode.rewards for episode in episodes]).astype(np.float64),
        "lengths": np.array([len(episode.rewards) for episode in episodes]),
    }


def from_zero(space: Any) -> Discrete | MultiDiscrete:
    """A discrete action space as a batch of environments takes it: flat, and counted from 0."""
    return Discrete(space.n) if isinstance(space, Discrete) else MultiDiscrete(choices(space))


def random_episodes(make_envs: Callable[[list[int]], Envs], episodes: int) -> State:
    """Episodes of uniformly random actions, the same on every call."""
    rng = random_stream(0, Stream.DATA)
    envs = make_envs(rng.integers(2**31, size=episodes).tolist())
    space: Any = envs.action_space
    if envs.discrete:
        space = from_zero(space)
        sizes = space.n if isinstance(space, Discrete) else space.nvec
        played = play(envs, lambda seen, _: rng.integers(sizes, size=(len(seen), *space.shape)))
        return flatten(played, space)
    low, high = space.low.ravel(), space.high.ravel()
    return flatten(play(envs, lambda seen, _: rng.uniform(low, high, (len(seen), len(low)))), space)


def behaviour_episodes(dataset: str, env: gym.Env, episodes: int, seed: int) -> State:
    """Play a seed's own draw of a dataset in `BEHAVIOURS`, of ``episodes`` episodes of ``env``."""
    played = BEHAVIOURS[dataset].play(env, episodes, random_stream(seed, Stream.DATA))
    as_vectors = []
    for episode in played:
        observations: Any = as_rows(episode.observations, env.observation_space).astype(np.float32)
        as_vectors.append(episode._replace(observations=observations))
    return flatten(as_vectors, env.action_space)
