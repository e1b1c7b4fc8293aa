"""Advantage actor-critic: PPO with a single gradient step on each short rollout.

The policy ratio is then 1, where the clipped objective has A2C's gradient.
"""

from rl_details.learners import ppo
from rl_details.learners.base import Count, NonNegative, settings
from rl_details.learners.ppo import Training, train

__all__ = ["Config", "Training", "train"]


@settings
class Config(ppo.Config):
    num_envs: Count = 16
    rollout_steps: Count = 5
    epochs: Count = 1
    minibatches: Count = 1
    learning_rate: NonNegative = 7e-4
    normalize_advantages: bool = False
