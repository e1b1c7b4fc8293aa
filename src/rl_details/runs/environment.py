"""What makes an environment the same environment: its code, and what it returns when played."""

from dataclasses import dataclass
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec, load_env_creator

from rl_details.envs.registry import make_one
from rl_details.runs import code

PLAYED_STEPS = 256


@dataclass(frozen=True)
class Environment:
    spec: EnvSpec  # as registered, so that a worker can register it too
    modules: list[str]  # those that register and define it, but for Gymnasium's own
    objects: str  # a digest of what makes it, as that is in memory
    play: str  # a digest of a short seeded play
    rough_play: str  # the same to four digits, which another processor repeats too
    doubt: str  # why its runs cannot be reused, if they cannot


def identify(env_id: str) -> Environment:
    with make_one(env_id) as env:
        assert env.spec is not None
        spec, played, kinds = gym.spec(env.spec.id), _play(env), [type(env)]
        while isinstance(env, gym.Wrapper):
            env = env.env
            kinds.append(type(env))
    points = [spec.entry_point, *(wrapper.entry_point for wrapper in spec.additional_wrappers)]
    makers = [load_env_creator(point) if isinstance(point, str) else point for point in points]
    names = {env_id.rpartition(":")[0], *(getattr(one, "__module__", "") for one in makers + kinds)}
    modules = sorted(n for n in names if n and n.partition(".")[0] not in ("gymnasium", "__main__"))
    options = [spec.kwargs, *(wrapper.kwargs for wrapper in spec.additional_wrappers)]

    objects = doubt = ""
    try:
        objects = code.of_objects(makers, kinds, options, spec.max_episode_steps)
    except code.UnreadableError as error:
        doubt = f"its code refers to {error}, whose state cannot be read"
    with make_one(env_id) as env:
        if not np.array_equal(played, _play(env), equal_nan=True):
            doubt, played = (
                "it does not repeat its steps from the same seed and actions",
                played[:0],
            )
    rough = " ".join(f"{value:.4g}" for value in played.round(8) + 0.0)
    digests = code.digest([played.tobytes()]), code.digest([rough.encode()])
    return Environment(spec, modules, objects, *digests, doubt)


def _play(env: gym.Env) -> np.ndarray:
    """Every number that the environment returns under seeded random actions."""
    env.action_space.seed(0)
    returned: list[Any] = [np.array(env.reset(seed=0)[0])]
    for step in range(PLAYED_STEPS):
        observation, reward, terminated, truncated, _ = env.step(env.action_space.sample())
        returned += [np.array(observation), reward, terminated, truncated]
        if terminated or truncated:
            returned.append(np.array(env.reset(seed=step + 1)[0]))
    return np.concatenate([np.ravel(value) for value in returned], dtype=np.float64)
