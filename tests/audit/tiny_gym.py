"""As much of the old gym as the probe touches, so that the tests do not need it installed."""

from types import SimpleNamespace

from gymnasium import make, spaces, spec
from gymnasium.envs.registration import EnvSpec

__all__ = ["Env", "EnvSpec", "make", "spaces", "spec", "wrappers"]


class Env:
    pass


class TimeLimit:
    def __init__(self, env, max_episode_steps):
        self.env, self._max_episode_steps = env, max_episode_steps

    def __getattr__(self, name):
        return getattr(self.env, name)

    def reset(self, **options):
        self._elapsed_steps = 0
        return self.env.reset(**options)


wrappers = SimpleNamespace(TimeLimit=TimeLimit)
