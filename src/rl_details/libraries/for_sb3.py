"""Stable-Baselines3: scale the rewards, save the statistics, and freeze them to evaluate."""

from pathlib import Path

import numpy as np
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.vec_env import VecNormalize


def train(env_id: str, steps: int, folder: Path, gamma: float = 0.99) -> None:
    # `make_vec_env` puts a Monitor inside, so the logged returns stay raw.
    # VecNormalize has a gamma of its own, and does not read the model's.
    envs = VecNormalize(make_vec_env(env_id), norm_reward=True, gamma=gamma)
    model = PPO("MlpPolicy", envs, gamma=gamma).learn(steps)
    model.save(folder / "model.zip")
    envs.save(str(folder / "statistics.pkl"))  # model.zip does not hold them


def load(env_id: str, folder: Path) -> tuple[PPO, VecNormalize]:
    # Both files are pickles, so load only those that you trust.
    envs = VecNormalize.load(str(folder / "statistics.pkl"), make_vec_env(env_id))
    envs.training = False  # freeze the statistics
    envs.norm_reward = False  # give raw rewards; observations are still standardised
    return PPO.load(folder / "model.zip"), envs


def evaluate(model: PPO, envs: VecNormalize, episodes: int = 10) -> float:
    returns, _ = evaluate_policy(model, envs, episodes, return_episode_rewards=True)
    return float(np.mean(returns))
