"""CPU time per environment step of whole training, beside Stable-Baselines3 and bare physics."""

import os

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

import resource
import sys
import time
import warnings

import gymnasium as gym
import mujoco
import numpy as np
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecNormalize

from rl_details.learners import ppo
from rl_details.runs.identity import cpu_model

CONFIG = ppo.Config(stop_after=6 * 2048)


def microseconds(work, steps):
    start = time.process_time()
    work()
    return (time.process_time() - start) / steps * 1e6


def ours(seeds):
    """Also returns every action, and the state that each episode started from."""
    training, actions, starts = ppo.Training(CONFIG, list(range(seeds)), {}), [], {}
    envs, step = training.envs, training.envs.step

    def recorded(action):
        for i in np.flatnonzero(envs.elapsed == 0):
            starts[len(actions), i] = envs.physics[i].copy()
        actions.append(action.clip(-1, 1))
        return step(action)

    def train():
        while training.steps < CONFIG.steps:
            training.advance()

    envs.step = recorded
    return microseconds(train, seeds * CONFIG.steps), np.array(actions), starts


def bare_physics(actions, starts):
    """The same episodes in a plain loop, on Gymnasium's own model."""
    env = gym.make(CONFIG.env_id).unwrapped
    model, data = env.model, env.data

    def loop():
        for i in range(actions.shape[1]):
            for t, action in enumerate(actions[:, i]):
                if (start := starts.get((t, i))) is not None:
                    mujoco.mj_resetData(model, data)
                    data.qpos, data.qvel = start[: model.nq], start[model.nq :][: model.nv]
                data.ctrl = action
                mujoco.mj_step(model, data, env.frame_skip)

    return microseconds(loop, actions.shape[0] * actions.shape[1])


def stable_baselines3():
    c = CONFIG
    envs = VecNormalize(make_vec_env(lambda: gym.make(c.env_id), c.num_envs), gamma=c.gamma)
    peer = PPO(
        "MlpPolicy", envs, c.learning_rate, c.rollout_steps, c.batch_size // c.minibatches,
        c.epochs, c.gamma, c.lam, c.clip_range, vf_coef=c.value_coef, seed=0, device="cpu",
    )  # fmt: skip
    return microseconds(lambda: peer.learn(c.steps), c.steps)


if __name__ == "__main__":
    warnings.filterwarnings("ignore", ".*out of date")
    ten = ours(10)[0]
    twenty, *played = ours(20)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (
        1e9 if sys.platform == "darwin" else 1e6
    )
    physics, peer = bare_physics(*played), stable_baselines3()
    print(f"{CONFIG.env_id}, the first {CONFIG.steps} steps a seed, one core of {cpu_model()}")
    print(f"{'':38}{'CPU µs a step':>14}{'× physics':>11}{'SB3 ÷ this':>12}")
    for name, cost in [
        ("Stable-Baselines3 PPO + VecNormalize", peer),
        ("rl-details PPO, 10 seeds", ten),
        ("rl-details PPO, 20 seeds", twenty),
        ("bare physics (a plain mj_step loop)", physics),
    ]:
        print(f"{name:38}{cost:14.1f}{cost / physics:11.2f}{peer / cost:12.2f}")
    print(f"Peak memory with 20 seeds: {peak:.2f} GB")
