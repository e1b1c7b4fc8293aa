"""TorchRL: let Gymnasium's wrapper scale the rewards, as it subtracts no mean."""

import gymnasium as gym
from torchrl.envs import GymWrapper


def make_env(env_id: str, gamma: float = 0.99) -> GymWrapper:
    """Make an environment to train on. Evaluate on another, whose rewards are raw."""
    env = gym.make(env_id)
    env = gym.wrappers.NormalizeReward(env, gamma=gamma)
    env = gym.wrappers.ClipReward(env, -10, 10)
    return GymWrapper(env)
