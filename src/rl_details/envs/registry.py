"""From an environment's id to a batch of it."""

import difflib
import importlib
import inspect
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import ArrayLike

from rl_details.envs import cartpole, tasks
from rl_details.envs.batched import Envs
from rl_details.envs.generic import GymnasiumEnvs
from rl_details.envs.lean_mujoco import without_deprecations
from rl_details.envs.locomotion import TASKS, LocomotionEnvs

__all__ = ["make_envs"]

# The tasks that we step ourselves, with the entry points that they come registered with.
STOCK = {
    "CartPole-v1": "gymnasium.envs.classic_control.cartpole:CartPoleEnv",
    tasks.CARTPOLE_NO_VELOCITY: f"{tasks.__name__}:cartpole_no_velocity",
    **{
        f"{task}-{version}": f"gymnasium.envs.mujoco.{module}_{version}:{task}Env"
        for task, module in [
            ("Walker2d", "walker2d"),
            ("Hopper", "hopper"),
            ("HalfCheetah", "half_cheetah"),
        ]
        for version in ["v4", "v5"]
    },
}


def make_one(env_id: str, **options: Any) -> gym.Env:
    """One Gymnasium environment that the learners can use, or an error that says why not."""
    try:
        if env_id.removeprefix("ale_py:").startswith("ALE/"):  # no learner here takes images
            importlib.import_module("ale_py")
            options["obs_type"] = "ram"
        with without_deprecations():
            env = gym.make(env_id, disable_env_checker=True, **options)
    except (gym.error.Error, ImportError, SyntaxError, ValueError) as error:
        nearest = difflib.get_close_matches(env_id, list(gym.registry))
        choices = ", ".join(dict.fromkeys([*nearest, *STOCK]))
        raise ValueError(
            f"Cannot make the environment {env_id!r}: {error}\nValid choices include {choices}, "
            "any other registered Gymnasium id, and your own as module:Id."
        ) from None
    if not isinstance(env.observation_space, gym.spaces.Box | gym.spaces.Discrete):
        raise ValueError(f"{env_id!r} observes {env.observation_space}; use a Box or a Discrete")
    if not isinstance(env.action_space, gym.spaces.Box | gym.spaces.Discrete):
        raise ValueError(f"{env_id!r} acts in {env.action_space}; use a Box or a Discrete")
    return env


def make_envs(
    env_id: str, seeds: ArrayLike, *, time_limit: int | None = None, observe_time: bool = False
) -> Envs:
    """One environment per seed.

    ``time_limit`` replaces the registered limit. ``observe_time`` appends the share of that limit
    which remains to each observation.
    """
    template = make_one(env_id)
    assert template.spec is not None
    time_limit = time_limit or template.spec.max_episode_steps
    if observe_time and time_limit is None:
        raise ValueError(f"observe_time needs a time_limit, and {env_id!r} has none of its own")
    if _is_stock(template):
        fast = LocomotionEnvs if template.spec.id in TASKS else cartpole.CartPoleEnvs
        return fast(template, seeds, time_limit, observe_time)
    template.close()
    envs = [make_one(env_id, max_episode_steps=-1) for _ in range(np.size(seeds))]
    return GymnasiumEnvs(envs, seeds, time_limit, observe_time)


def make_from_random_seeds(env_id: str, seeds: ArrayLike, **options: Any) -> Envs:
    """As the learners do: seeds that were drawn at random lie far apart, and simply count up."""
    envs = make_envs(env_id, seeds, **options)
    envs.seed_stride = 1
    return envs


def _is_stock(env: gym.Env) -> bool:
    """Whether it is a task that we step ourselves, and was neither registered anew nor patched."""
    assert env.spec is not None
    spec = gym.spec(env.spec.id)
    if spec.kwargs or spec.additional_wrappers or spec.entry_point != STOCK.get(spec.id):
        return False
    methods = inspect.getmembers(type(env.unwrapped), inspect.isfunction)
    return all(method.__globals__["__name__"].startswith("gymnasium.") for _, method in methods)
