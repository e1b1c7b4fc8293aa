"""The one path from steps to the model's inputs, which training and acting both take."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch

from rl_details.core.checks import FloatArray, IntArray
from rl_details.core.normalization import RunningMoments
from rl_details.core.returns_to_go import context_windows, remaining_return, returns_to_go
from rl_details.envs.batched import State, Step
from rl_details.learners.decision_transformer.config import Config
from rl_details.learners.decision_transformer.model import Inputs
from rl_details.learners.distributions import Array


class Steps(NamedTuple):
    """Episodes end to end, a row per step."""

    returns: FloatArray
    observations: Array
    actions: Array  # one-hot if discrete
    timesteps: IntArray


def training_steps(data: State, include_current: bool) -> Steps:
    episodes = np.split(data["rewards"], data["lengths"].cumsum()[:-1])
    returns = [returns_to_go(rewards, include_current=include_current) for rewards in episodes]
    timesteps = np.concatenate([np.arange(length) for length in data["lengths"]])
    return Steps(np.concatenate(returns), data["observations"], data["actions"], timesteps)


@dataclass(frozen=True)
class Encoder:
    config: Config
    moments: RunningMoments  # of the training data's observations

    def __call__(self, steps: Steps, ends: IntArray) -> Inputs:
        """The windows whose last rows are ``ends``."""
        rows, mask = context_windows(ends, steps.timesteps[ends], self.config.context)
        scale = 0 if self.config.returns == "none" else 1 / self.config.return_scale
        columns = (
            steps.returns[rows, None] * scale,
            self.moments.normalize(steps.observations[rows]),
            steps.actions[rows],
        )
        returns, observations, actions = (
            torch.from_numpy(column * mask[..., None]).float() for column in columns
        )
        timesteps = torch.from_numpy(steps.timesteps[rows])
        return Inputs(returns, observations, actions[:, :-1], timesteps, torch.from_numpy(mask))


class History:
    """The steps of episodes as they are played, each with a counter that starts at its target."""

    def __init__(self, targets: FloatArray, limit: int, observations: int, actions: int) -> None:
        rows = len(targets) * (limit + 1)
        timesteps = np.arange(rows) % (limit + 1)
        self.steps = Steps(
            np.zeros(rows), np.zeros((rows, observations)), np.zeros((rows, actions)), timesteps
        )
        self.now = np.flatnonzero(timesteps == 0)  # each episode's current row
        self.steps.returns[self.now] = targets

    def inputs(self, encoder: Encoder, observations: FloatArray, running: IntArray) -> Inputs:
        self.steps.observations[self.now[running]] = observations
        return encoder(self.steps, self.now[running])

    def acted(self, actions: Array, running: IntArray) -> None:
        self.steps.actions[self.now[running]] = actions

    def stepped(self, step: Step, running: IntArray) -> None:
        returns, now = self.steps.returns, self.now[running]
        returns[now + 1] = remaining_return(returns[now], step.rewards[None])[-1]
        self.now[running] += 1
