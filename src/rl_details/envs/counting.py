"""What a perfect Decision Transformer would do, found by counting over all random episodes."""

import itertools
from collections import defaultdict

import numpy as np
import pandas as pd
from gymnasium.envs.toy_text import FrozenLakeEnv

from rl_details.core.returns_to_go import remaining_return, returns_to_go

LAKE_LIMIT = 100  # steps


def exact_chain(horizon: int, targets: list[float], include_current: bool) -> pd.DataFrame:
    """The mean achieved return and miss of a perfect model of random data, at context 1.

    It counts how often each action follows each step and return-to-go over all possible
    episodes. Where it has seen nothing, it tosses a coin.
    """
    episodes = np.array(list(itertools.product([0, 1], repeat=horizon)))
    seen: dict[tuple[int, float], list[int]] = defaultdict(list)
    for actions in episodes:
        for t, promised in enumerate(returns_to_go(actions, include_current=include_current)):
            seen[t, promised].append(actions[t])
    rows = []
    for target in targets:
        chances = np.ones(len(episodes))
        for i, actions in enumerate(episodes):
            for t, counter in enumerate(remaining_return(target, actions)[:-1]):
                chances[i] *= np.mean(np.equal(seen.get((t, counter), [0, 1]), actions[t]))
        achieved = episodes.sum(axis=1)
        rows.append((chances @ achieved, chances @ np.abs(achieved - target)))
    return pd.DataFrame(rows, pd.Index(targets, name="target"), ["achieved", "miss"])


def exact_lake(include_current: bool, slippery: bool = False) -> float:
    """How often a perfect model of random walks on the 4 × 4 lake reaches the goal, if asked to.

    It sees the square and the return-to-go, and takes each action as often as the walks did with a
    return-to-go of 1. Those are the walks that went on to the goal. Shifted, the move onto the goal
    is not among them, since no reward comes after it.
    """
    lake = FrozenLakeEnv(map_name="4x4", is_slippery=slippery)
    wins = np.zeros((16, 4))  # [square, action]
    moves = np.zeros((16, 4, 16))  # [square, action, next square]
    for square, action in np.ndindex(16, 4):
        for chance, reached, reward, ended in lake.P[square][action]:
            wins[square, action] += chance * reward
            moves[square, action, reached] += chance * (not ended)

    # For a random walk from each square.
    chance_of_winning = np.linalg.solve(np.eye(16) - moves.mean(axis=1), wins.mean(axis=1))
    counts = moves @ chance_of_winning + wins * include_current
    policy = counts / counts.sum(axis=1, keepdims=True).clip(min=1e-12)  # a hole has no counts
    success = np.zeros(16)
    for _ in range(LAKE_LIMIT):
        success = (policy * (wins + moves @ success)).sum(axis=1)
    return float(success[0])
