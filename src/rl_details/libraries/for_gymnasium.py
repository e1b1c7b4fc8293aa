"""Gymnasium 1.1 or later: scaled rewards, raw returns for the log, and no filler steps."""

import gymnasium as gym
from gymnasium.vector import AutoresetMode, SyncVectorEnv


def make_envs(env_id: str, count: int, gamma: float = 0.99) -> SyncVectorEnv:
    def make_one() -> gym.Env:
        env = gym.make(env_id)
        env = gym.wrappers.RecordEpisodeStatistics(env)  # first, so that it sees raw rewards
        env = gym.wrappers.NormalizeObservation(env)  # on each copy, so `final_obs` gets it too
        env = gym.wrappers.NormalizeReward(env, gamma=gamma)
        return gym.wrappers.ClipReward(env, -10, 10)  # at first, the scale is far too small

    return SyncVectorEnv([make_one] * count, autoreset_mode=AutoresetMode.SAME_STEP)


def freeze_statistics(envs: SyncVectorEnv) -> None:
    # `envs.set_attr` would reach only the outer of the two wrappers that have this switch.
    for env in envs.envs:
        while isinstance(env, gym.Wrapper):
            if hasattr(env, "update_running_mean"):
                env.update_running_mean = False
            env = env.env
