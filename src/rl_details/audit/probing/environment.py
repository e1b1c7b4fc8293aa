"""The environment that asks the probe's questions.

This file is copied to a folder of its own, beside ``probe.json``, and imported by the agent's
interpreter. So it needs only Python 3.8, NumPy and Gymnasium 0.29, and nothing of this package.
Every copy of the environment, in any process, appends one byte a step to the file ``answers``.
"""

from __future__ import annotations

import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

FOLDER = Path(__file__).parent
SETTINGS = json.loads((FOLDER / "probe.json").read_text())
STATES = SETTINGS["states"]
ANSWERS = (FOLDER / "answers").open("ab", buffering=0)

listeners: dict[int, Callable[[], None]] = {}  # by process id; called after each step


class Probe(gym.Env):
    """Observations are one-hot. A continuous action counts as action 1 if it is above 0."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 4}  # noqa: RUF012

    def __init__(self, render_mode: str | None = None) -> None:
        self.render_mode = render_mode
        self.observation_space = gym.spaces.Box(0, 1, (SETTINGS["observations"],), np.float32)
        if SETTINGS["actions"] == "discrete":
            self.action_space = gym.spaces.Discrete(2)
        else:
            self.action_space = gym.spaces.Box(-1, 1, (1,), np.float32)
        self.state = self.next_start = ""
        self.stepped = self.ended = False
        self.deck: list[str] = []

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict]:
        # A script that gives every episode the same seed must still meet every question.
        super().reset(seed=None if self.stepped else seed)
        if not self.stepped:
            self.deck, self.next_start = [], ""
        # Kept until the next step, so that a second reset in a row skips nothing.
        self.state = self.next_start = self.next_start or self._draw()
        self.ended = False
        return self._observe(), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict]:
        if self.ended:
            raise RuntimeError("the probe's environment was stepped after an ending, with no reset")
        choice, state = self._choice(action), STATES[self.state]
        reward, self.state, ending, self.next_start = state["outcomes"][choice]
        self.stepped, self.ended = True, bool(ending)
        ANSWERS.write(bytes([state["codes"][choice]]))
        if os.getpid() in listeners:
            listeners[os.getpid()]()
        terminated, truncated = ending in ("terminated", "both"), ending in ("truncated", "both")
        return self._observe(), float(reward), terminated, truncated, {}

    def render(self) -> Any:
        """A blank frame, for scripts that record a video."""
        return np.zeros((16, 16, 3), np.uint8)

    def _draw(self) -> str:
        if not self.deck:
            shares = np.array([state["starts"] for state in STATES.values()])
            self.deck = self.np_random.choice(list(STATES), 256, p=shares / shares.sum()).tolist()
        return self.deck.pop()

    def _choice(self, action: Any) -> int:
        numbers = np.ravel(action.tolist() if hasattr(action, "tolist") else action)
        if len(numbers) != 1 or not np.isfinite(numbers[0]):
            raise ValueError(f"the probe takes one finite number as an action, not {action!r}")
        if SETTINGS["actions"] == "discrete" and numbers[0] not in (0, 1):
            raise ValueError(f"the probe's discrete actions are 0 and 1, not {action!r}")
        return int(numbers[0] > 0)

    def _observe(self) -> Any:
        observation = np.zeros(SETTINGS["observations"], np.float32)
        observation[STATES[self.state]["observation"]] = 1
        return observation


gym.register(SETTINGS["id"], entry_point=f"{__name__}:Probe")
