"""Cutting a rollout into padded chunks for a recurrent network."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from rl_details.core.checks import BoolArray, FloatArray, IntArray, count, finite


@dataclass(frozen=True)
class Chunks:
    features: FloatArray  # [chunk, max_len, ...], zero where padded
    mask: BoolArray  # [chunk, max_len], True on real steps
    lengths: IntArray  # [chunk]
    initial_states: FloatArray  # [chunk, ...]


def chunk_sequences(
    episode_ids: ArrayLike, features: ArrayLike, states: ArrayLike, *, max_len: int
) -> Chunks:
    """Cut one environment's steps into chunks that never span two episodes.

    ``episode_ids`` is ``[time]``, and ``features`` and ``states`` are ``[time, ...]``.
    ``states[t]`` is the recurrent state that step ``t`` started from. Most chunks begin in the
    middle of an episode, so each keeps the state of its first step.

    >>> chunks = chunk_sequences([0, 0, 0, 1], [1, 2, 3, 4], [0, 1, 3, 0], max_len=2)
    >>> chunks.features.tolist(), chunks.initial_states.tolist()
    ([[1.0, 2.0], [3.0, 0.0], [4.0, 0.0]], [0.0, 3.0, 0.0])
    """
    ids = np.asarray(episode_ids)
    max_len = count("max_len", max_len)
    if ids.ndim != 1 or (ids.dtype.kind == "f" and not np.isfinite(ids).all()):
        raise ValueError("episode_ids must hold one finite id per step")
    features = finite("features", features)
    states = finite("states", states)
    for name, array in [("features", features), ("states", states)]:
        if len(array) != len(ids):
            raise ValueError(f"{name} has {len(array)} steps, but episode_ids has {len(ids)}")

    steps = np.arange(len(ids))
    begins_episode = ids != np.roll(ids, 1)
    episode_start = np.maximum.accumulate(np.where(begins_episode, steps, 0))
    steps_into_episode = steps - episode_start
    starts = steps[steps_into_episode % max_len == 0]
    lengths = np.diff(starts, append=len(ids))
    mask = np.arange(max_len) < lengths[:, None]
    padded = np.zeros(mask.shape + features.shape[1:])
    padded[mask] = features
    return Chunks(padded, mask, lengths, states[starts])
