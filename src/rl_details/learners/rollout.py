"""Collecting experience for a stack of seeds."""

from typing import NamedTuple

import numpy as np
import torch

from rl_details.core.normalization import RunningMoments
from rl_details.envs.batched import Envs
from rl_details.learners.distributions import Array, distribution_for
from rl_details.learners.networks import ActorCritic


class Rollout(NamedTuple):
    """Arrays of ``[time, seed, env, ...]``. Observations are normalised, rewards are raw."""

    observations: Array
    memory: Array
    outputs: Array  # the action means or logits
    actions: Array
    rewards: Array
    terminated: Array
    truncated: Array
    next_observations: Array  # at an ending, the true last observation
    next_memory: Array
    episode_returns: Array  # so far, this step included
    episode_lengths: Array


class Collector:
    """Steps the environments, and owns what carries over from one rollout to the next."""

    def __init__(self, envs: Envs, network: ActorCritic, normalize: bool) -> None:
        self.envs, self.network, self.normalize = envs, network, normalize
        self.distribution = distribution_for(envs.discrete)
        seeds = len(network.actor.flat)
        self.shape = (seeds, len(envs) // seeds)
        self.diverged = np.zeros(seeds, dtype=bool)
        self.moments = RunningMoments((seeds, 1, envs.observations.shape[1]))
        self.memory = np.zeros((*self.shape, network.memory_size), np.float32)
        self.returns, self.lengths = np.zeros(self.shape), np.zeros(self.shape)
        self.observations = self._observe(envs.observations, learn=True)

    @torch.no_grad()
    def collect(self, steps: int, rngs: list[np.random.Generator]) -> Rollout:
        shape = (steps, self.shape[1], self.envs.action_size)
        noises = np.stack([self.distribution.noise(rng, shape) for rng in rngs], axis=1)
        return Rollout(*map(np.stack, zip(*map(self._step, noises), strict=True)))

    def finite(self, array: Array, seed_axis: int = 0) -> Array:
        """Put zeros in place of NaN and infinity, and mark the seeds that had any as diverged."""
        good = np.isfinite(array)
        if good.all():
            return array
        self.diverged |= ~np.moveaxis(good, seed_axis, 0).reshape(self.shape[0], -1).all(axis=1)
        return np.where(good, array, 0)

    def _step(self, noise: Array) -> Rollout:
        observations, memory = self.observations, self.memory
        acted = self.network.act(torch.from_numpy(observations), torch.from_numpy(memory))
        outputs, next_memory = (tensor.numpy() for tensor in acted)
        log_std = self.network.actor.detached[-1].numpy()
        actions = self.finite(self.distribution.sample(outputs, log_std, noise))

        step = self.envs.step(actions.reshape(-1, *actions.shape[2:]))
        rewards = self.finite(step.rewards.reshape(self.shape))
        terminated = step.terminated.reshape(self.shape)
        truncated = step.truncated.reshape(self.shape)
        self.observations = self._observe(self.envs.observations, learn=True)
        next_observations = self._observe(step.next_observations, learn=False)

        goes_on = ~(terminated | truncated)
        returns, lengths = self.returns + rewards, self.lengths + 1
        self.returns, self.lengths = returns * goes_on, lengths * goes_on
        self.memory = next_memory * goes_on[..., None]
        return Rollout(
            observations, memory, outputs, actions, rewards, terminated, truncated,
            next_observations, next_memory, returns, lengths,
        )  # fmt: skip

    def _observe(self, raw: Array, learn: bool) -> Array:
        observations = self.finite(raw.reshape(*self.shape, -1))
        if self.normalize:
            if learn:
                self.moments.update(observations.swapaxes(0, 1)[:, :, None])
            observations = self.moments.normalize(observations)
        return observations.astype(np.float32)
