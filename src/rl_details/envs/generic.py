"""Any Gymnasium environment behind the batched interface."""

from itertools import compress
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import ArrayLike, NDArray

from rl_details.core.checks import BoolArray, FloatArray
from rl_details.envs.batched import Envs, ReplayError, State, Step
from rl_details.envs.spaces import as_rows


class GymnasiumEnvs(Envs):
    """A list of ordinary environments.

    Their insides cannot be saved as arrays, so a checkpoint holds the actions of each running
    episode, and `restore` plays them again from the episode's seed.
    """

    def __init__(
        self, envs: list[gym.Env], seeds: ArrayLike, time_limit: int | None, observe_time: bool
    ) -> None:
        self.envs = envs
        self.played: list[list[Any]] = [[] for _ in envs]
        super().__init__(envs[0], seeds, time_limit, observe_time)

    def keep(self, kept: BoolArray) -> None:
        super().keep(kept)
        self.envs, self.played = list(compress(self.envs, kept)), list(compress(self.played, kept))

    def state(self) -> State:
        return super().state() | {"played": np.array([a for own in self.played for a in own])}

    def restore(self, state: State) -> None:
        super().restore(state)
        for i, actions in enumerate(np.split(state["played"], self.elapsed.cumsum()[:-1])):
            reached = self._reset(i, int(self.seeds[i]))
            for action in actions:
                reached = self._step_one(i, action)[0]
            if not np.array_equal(reached, self.observations[i, : len(reached)], equal_nan=True):
                raise ReplayError("The environment does not repeat an episode from its seed")

    def _reset(self, index: int, seed: int) -> FloatArray:
        self.played[index] = []
        return as_rows([self.envs[index].reset(seed=seed)[0]], self.observation_space)[0]

    def _advance(self, actions: NDArray[Any]) -> Step:
        steps = (self._step_one(i, action) for i, action in enumerate(actions.copy()))
        return Step(*map(np.array, zip(*steps, strict=True)))

    def _step_one(self, index: int, action: Any) -> tuple[FloatArray, float, bool, bool]:
        self.played[index].append(action)
        space: Any = self.action_space
        if isinstance(space, gym.spaces.Discrete):
            if not 0 <= action < space.n:
                raise ValueError(f"A batch takes choices from 0 to {space.n - 1}, not {action}")
            action = int(action) + int(space.start)
        elif self.discrete:
            action = action.reshape(space.shape)
            if ((action < 0) | (action >= space.nvec)).any():
                raise ValueError(f"A batch takes choices from 0 to {space.nvec - 1}, not {action}")
            action = (action + space.start).astype(space.dtype)
        else:
            action = action.reshape(space.shape).astype(space.dtype)
        reached, reward, terminated, truncated, info = self.envs[index].step(action)
        success = info.get("is_success")
        self.successes[index] = np.nan if success is None else bool(success)
        reached = as_rows([reached], self.observation_space)[0]
        return reached, float(reward), bool(terminated), bool(truncated)
