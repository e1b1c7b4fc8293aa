"""The probe's environment for Gymnasium 0.29 and newer. Importing this registers its id."""

from __future__ import annotations

from typing import Any

import gymnasium

from .environment import Questioner
from .settings import SETTINGS


class Probe(Questioner, gymnasium.Env):
    def __init__(self, original: Any = None, render_mode: str | None = None) -> None:
        super().__init__(gymnasium.spaces, original, render_mode)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict]:
        super().reset(seed=seed)
        return self.begin(seed), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict]:
        return *self.answer(action), {}


def build(original: Any, spec: Any, options: dict[str, Any]) -> Any:
    env = Probe(original, options.get("render_mode"))
    env.spec = spec
    return gymnasium.wrappers.TimeLimit(env, SETTINGS["limit"])


gymnasium.register(SETTINGS["name"], f"{__name__}:Probe", max_episode_steps=SETTINGS["limit"])
