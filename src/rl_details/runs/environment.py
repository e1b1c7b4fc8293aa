"""Whether an environment is one that we know, and what tells it from another."""

import inspect
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec, load_env_creator

from rl_details.envs.registry import make_one
from rl_details.envs.tasks import PONG
from rl_details.learners.base import Config
from rl_details.runs.code import Fingerprint

KNOWN = ("gymnasium", "ale_py", "rl_details")


@dataclass(frozen=True)
class Environment:
    spec: EnvSpec  # as registered, so that a worker can register it too
    known: bool  # it depends on no file, and each episode on its seed and its actions alone
    code: str  # a digest of what makes it, as that is in memory; empty if playing changes that


def identify(config: Config) -> Environment:
    with make_one(config.env_id, config.env_kwargs) as env:
        assert env.spec is not None
        spec, arguments, kinds = gym.spec(env.spec.id), env.spec.kwargs, [type(env)]
        while isinstance(env, gym.Wrapper):
            env = env.env
            kinds.append(type(env))
    point = spec.entry_point
    maker = load_env_creator(point) if isinstance(point, str) else point
    methods = [m for kind in kinds for _, m in inspect.getmembers(kind, inspect.isfunction)]
    own = [thing for thing in [maker, *kinds, *methods] if _package(thing) not in KNOWN]
    atari = version("ale-py") if _package(maker) == "ale_py" or spec.id == PONG else ""
    parts = [maker, own, spec.kwargs, spec.additional_wrappers, spec.max_episode_steps, atari]

    # A wrapper may keep statistics, a MuJoCo model may be a file of the user's, and a FrozenLake
    # with no map draws one without a seed.
    draws_a_map = arguments.get("map_name", "") is None and arguments.get("desc") is None
    if not (own or spec.additional_wrappers or "xml_file" in arguments or draws_a_map):
        found = Fingerprint(parts)
        return Environment(spec, not found.doubt, found.digest)

    digests = []
    for _ in range(2):  # after a step, by which it has loaded what it loads once
        with make_one(config.env_id, config.env_kwargs) as env:
            env.reset(seed=0)
            env.action_space.seed(0)
            env.step(env.action_space.sample())
        digests.append(Fingerprint(parts).digest)
    return Environment(spec, False, digests[0] if digests[0] == digests[1] else "")


def _package(thing: Any) -> str:
    """Where a function was written, even if it has taken another's name."""
    module = getattr(thing, "__globals__", {}).get("__name__") or getattr(thing, "__module__", "")
    return module.partition(".")[0]
