"""Small tasks, registered with Gymnasium when this module is imported."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.envs.classic_control import CartPoleEnv
from gymnasium.wrappers import TransformObservation
from numpy.typing import NDArray

CONSTANT_REWARD = "rl_details/ConstantReward-v0"
CHAIN = "rl_details/Chain-v0"
CARTPOLE_NO_VELOCITY = "rl_details/CartPoleNoVelocity-v0"
LAKE = "rl_details/FrozenLake-v0"
PONG = "rl_details/PongRally-v0"

Observation = NDArray[np.float32]


class _OneState(gym.Env):
    """Two actions, nothing to see, and no ending but the time limit."""

    def __init__(self) -> None:
        self.observation_space = gym.spaces.Box(0, 1, (1,))
        self.action_space = gym.spaces.Discrete(2)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        super().reset(seed=seed)
        return np.zeros(1, np.float32), {}


class ConstantReward(_OneState):
    """Every step pays 1, so the true value is ``1 / (1 - gamma)``."""

    def step(self, action: int) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        return np.zeros(1, np.float32), 1.0, False, False, {}


class Chain(_OneState):
    """The reward is the action, 0 or 1, so any whole return up to the time limit can be hit."""

    def step(self, action: int) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        return np.zeros(1, np.float32), float(action), False, False, {}


def without_velocities(observations: Observation) -> Observation:
    """CartPole's position and angle, scaled to similar sizes."""
    return observations[..., ::2] * np.array([1 / 1.2, 19], np.float32)


def cartpole_no_velocity(render_mode: str | None = None) -> gym.Env:
    """CartPole that shows only position and angle: balancing it takes memory."""
    space = gym.spaces.Box(-np.inf, np.inf, (2,))
    return TransformObservation(CartPoleEnv(render_mode=render_mode), without_velocities, space)


gym.register(CONSTANT_REWARD, f"{__name__}:ConstantReward", max_episode_steps=8)
gym.register(CHAIN, f"{__name__}:Chain", max_episode_steps=4)
gym.register(CARTPOLE_NO_VELOCITY, f"{__name__}:cartpole_no_velocity", max_episode_steps=500)
gym.register(PONG, "rl_details.envs.pong:PongRally", max_episode_steps=1000)
gym.register(
    LAKE,
    "gymnasium.envs.toy_text.frozen_lake:FrozenLakeEnv",
    max_episode_steps=100,
    kwargs={"map_name": "4x4", "is_slippery": False},
)
