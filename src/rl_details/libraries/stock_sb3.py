"""One run of Stable-Baselines3's PPO at its defaults, under VecNormalize."""

from typing import Any

import gymnasium as gym
import numpy as np
import pandas as pd
from stable_baselines3 import PPO
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize


class TimeoutAsTermination(gym.Wrapper):
    def step(self, action: Any) -> Any:
        observation, reward, terminated, truncated, info = self.env.step(action)
        return observation, reward, terminated or truncated, False, info


def train(
    env_id: str, total_steps: int, seed: int, norm_reward: bool, bootstrap_timeouts: bool
) -> dict[str, Any]:
    env = gym.make(env_id)
    if not bootstrap_timeouts:
        env = TimeoutAsTermination(env)
    monitor: Monitor = Monitor(env)
    envs = VecNormalize(DummyVecEnv([lambda: monitor]), norm_reward=norm_reward)
    model = PPO("MlpPolicy", envs, seed=seed, device="cpu")
    model.set_logger(Logger(None, []))
    steps = model.learn(total_steps).num_timesteps

    # The score and the curve are those of our own PPO: raw returns of the training episodes.
    returns = pd.Series(monitor.get_episode_rewards())
    ends = np.cumsum(monitor.get_episode_lengths())
    rollout_ends = np.ceil(ends / model.n_steps).astype(int) * model.n_steps
    curve = returns.groupby(rollout_ends).mean()
    return {
        "steps": steps,
        "score": returns[ends > 0.9 * steps].mean(),
        "curve": {"step": curve.index.tolist(), "episode_return": curve.tolist()},
        "metrics": {},
    }
