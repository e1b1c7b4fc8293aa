"""The settings that PPO, A2C and recurrent PPO share. The defaults are PPO's on Walker2d."""

import math
from typing import Literal

from rl_details.core.normalization import Variant
from rl_details.envs.batched import Envs
from rl_details.envs.registry import make_from_random_seeds
from rl_details.learners import base
from rl_details.learners.base import Count, Fraction, NonNegative, Positive, settings


@settings
class OnPolicyConfig(base.Config):
    env_id: str = "Walker2d-v4"
    total_steps: Count = 1_000_000

    time_limit: Count | None = None  # None keeps the environment's own
    observe_time: bool = False
    bootstrap_timeouts: bool = True
    reward_scaling: Literal["none", Variant] = "per_step"
    reward_divisor: Positive = 1.0  # a fixed constant, applied before any scaling
    value_target: Literal["plain", "popart", "symlog"] = "plain"  # what the critic predicts
    normalize_observations: bool = True

    num_envs: Count = 4
    rollout_steps: Count = 512  # per environment
    gamma: Fraction = 0.99
    lam: Fraction = 0.95

    epochs: Count = 10
    minibatches: Count = 32  # per epoch
    learning_rate: NonNegative = 3e-4
    decay_learning_rate: bool = True  # in a line, to 0 at `total_steps`
    adam_eps: Positive = 1e-5
    normalize_advantages: bool = True
    advantage_scope: Literal["minibatch", "batch"] = "minibatch"  # what they are normalised over
    clip_range: Positive = 0.2
    decay_clip_range: bool = False  # like the learning rate
    value_clip: Positive | None = None
    value_coef: NonNegative = 0.25  # times the mean squared error
    entropy_coef: NonNegative = 0.0
    max_grad_norm: Positive | None = 0.5  # None: no clip
    clip_gradients: Literal["together", "apart"] = "together"  # the actor's and the critic's

    def __post_init__(self) -> None:
        in_minibatches = self.normalize_advantages and self.advantage_scope == "minibatch"
        if self.normalize_advantages and self.batch_size == 1:
            raise ValueError("normalize_advantages needs num_envs × rollout_steps of at least 2")
        smallest = 2 if in_minibatches else 1
        if self.batch_size < smallest * self.minibatches:
            raise ValueError(
                f"minibatches={self.minibatches} is too many for num_envs × rollout_steps = "
                f"{self.batch_size} samples: each needs at least {smallest}"
            )

    @property
    def batch_size(self) -> int:
        return self.num_envs * self.rollout_steps

    @property
    def total_updates(self) -> int:
        return math.ceil(self.total_steps / self.batch_size)

    @property
    def steps(self) -> int:
        """How many steps a run takes: whole rollouts, rounded up."""
        return math.ceil(super().steps / self.batch_size) * self.batch_size

    def make_envs(self, seeds: list[int]) -> Envs:
        return make_from_random_seeds(
            self.env_id, seeds, time_limit=self.time_limit, observe_time=self.observe_time
        )

    def check(self) -> None:
        self.make_envs([0])
