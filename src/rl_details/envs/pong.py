"""One rally of Atari's Pong, seen through four bytes of the console's memory."""

from functools import cache
from typing import Any

import gymnasium as gym
import numpy as np
from ale_py import Action, ALEInterface, ALEState, LoggerMode, roms

from rl_details.envs.tasks import Observation

PADDLE, OPPONENT, BALL_X, BALL_Y = 51, 50, 49, 54  # addresses in the RAM
MOVES = [Action.NOOP, Action.RIGHT, Action.LEFT]  # stay, up, down
SERVES = 100
SCALE = 12  # of the RAM's units to one of the observation


class PongRally(gym.Env):
    """An episode runs from a serve to the point, and pays 1 if it is won and -1 if it is lost.

    The observation is the height of each paddle, the ball's position, and whether the ball is
    shown. On a share ``hidden`` of the steps it is not, and its position reads 0.
    """

    def __init__(self, hidden: float = 0.5) -> None:
        if not 0 <= hidden <= 1:
            raise ValueError(f"hidden is a share of the steps, from 0 to 1, not {hidden}")
        self.hidden, self.console = hidden, _console()
        self.observation_space = gym.spaces.Box(-128 / SCALE, 128 / SCALE, (5,))
        self.action_space = gym.spaces.Discrete(len(MOVES))

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        super().reset(seed=seed)
        self.console.restoreState(_serves()[self.np_random.integers(SERVES)])
        return self._observe()

    def step(self, action: int) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        reward = float(self.console.act(MOVES[action]))
        observation, info = self._observe()
        return observation, reward, reward != 0, False, info

    def _observe(self) -> tuple[Observation, dict[str, Any]]:
        """The observation, and for `info` the four bytes as they are."""
        positions = self.console.getRAM()[[PADDLE, OPPONENT, BALL_X, BALL_Y]]
        observation = np.append((positions - 128.0) / SCALE, 1).astype(np.float32)
        if self.np_random.random() < self.hidden:
            observation[2:] = 0
        return observation, {"positions": positions}


def _console() -> ALEInterface:
    ALEInterface.setLoggerMode(LoggerMode.Error)
    console = ALEInterface()
    console.setInt("random_seed", 0)
    console.setInt("frame_skip", 4)
    console.setFloat("repeat_action_probability", 0)
    console.loadROM(str(roms.get_rom_path("pong")))
    return console


@cache
def _serves() -> list[ALEState]:
    """The moments at which the ball appears in random play. Starting there spares the wait."""
    console, rng = _console(), np.random.default_rng(0)
    serves: list[ALEState] = []
    waiting = True
    while len(serves) < SERVES:
        scored = console.act(MOVES[rng.integers(len(MOVES))])
        if console.game_over():
            console.reset_game()
        if scored:
            waiting = True
        elif waiting and console.getRAM()[BALL_Y] > 0:
            serves.append(console.cloneState())
            waiting = False
    return serves
