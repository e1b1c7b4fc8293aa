"""A tabular task whose episode lengths depend on the actions, and whose values are exact."""

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from rl_details.core.checks import FloatArray, IntArray, count, finite, fraction

__all__ = ["Episodes", "TabularMDP", "ridge", "ridge_policy"]

HEIGHTS = 4
CAREFUL, BOLD = 0, 1


class Episodes(NamedTuple):
    """An array per episode. Unpack it: ``weighted_importance_sampling(*episodes, gamma=1)``."""

    rewards: list[FloatArray]
    behavior_probs: list[FloatArray]
    target_probs: list[FloatArray]


@dataclass(frozen=True, eq=False)
class TabularMDP:
    """Episodes start in state 0 and stop by ``horizon``. A policy is ``[state, action]``."""

    transitions: FloatArray  # [state, action, next state]; what a row lacks of 1 ends the episode
    rewards: FloatArray  # [state, action]
    horizon: int

    def value(self, policy: ArrayLike, *, gamma: float) -> float:
        """The expected discounted return, by dynamic programming backwards from the horizon."""
        policy, gamma = self._policy("policy", policy), fraction("gamma", gamma)
        values = np.zeros(len(policy))
        for _ in range(self.horizon):
            values = (policy * (self.rewards + gamma * self.transitions @ values)).sum(axis=1)
        return float(values[0])

    def dropped_value(self, behavior: ArrayLike, target: ArrayLike, *, gamma: float) -> float:
        """What ``ended_episodes="drop"`` converges to, if ``behavior`` tries every action.

        At each step it pays the target's mean reward among its survivors, but as often as the
        *behaviour* policy survives.
        """
        logged = self.occupancy(self._policy("behavior", behavior)).sum(axis=(1, 2))
        visits = self.occupancy(self._policy("target", target))
        alive, earned = visits.sum(axis=(1, 2)), (visits * self.rewards).sum(axis=(1, 2))
        per_survivor = np.divide(earned, alive, out=np.zeros(self.horizon), where=alive > 0)
        return float(fraction("gamma", gamma) ** np.arange(self.horizon) @ (logged * per_survivor))

    def occupancy(self, policy: ArrayLike) -> FloatArray:
        """The chance of each ``[time, state, action]``. Its sum is the mean episode length."""
        policy = self._policy("policy", policy)
        visits, states = np.zeros((self.horizon, *policy.shape)), np.eye(len(policy))[0]
        for t in range(self.horizon):
            visits[t] = states[:, None] * policy
            states = np.einsum("sa,san->n", visits[t], self.transitions)
        return visits

    def sample(
        self,
        behavior: ArrayLike,
        target: ArrayLike,
        episodes: int,
        *,
        seed: int | np.random.Generator,
    ) -> Episodes:
        """Play ``behavior``, and log both policies' probabilities of the actions that it took."""
        behavior, target = self._policy("behavior", behavior), self._policy("target", target)
        episodes, rng = count("episodes", episodes), np.random.default_rng(seed)
        action_edges, state_edges = behavior.cumsum(axis=1)[:, :-1], self.transitions.cumsum(axis=2)

        played = np.full((episodes, self.horizon), -1)  # indices into a flattened [state, action]
        alive, states = np.arange(episodes), np.zeros(episodes, dtype=np.int64)
        for t in range(self.horizon):
            actions = _draw(action_edges[states], rng)
            played[alive, t] = states * behavior.shape[1] + actions
            states = _draw(state_edges[states, actions], rng)
            going = states < len(behavior)
            alive, states = alive[going], states[going]
            if not alive.size:
                break

        is_step = played >= 0
        ends = is_step.sum(axis=1).cumsum().tolist()

        def by_episode(table: FloatArray) -> list[FloatArray]:
            steps = table.ravel()[played[is_step]]
            return [steps[start:end] for start, end in pairwise([0, *ends])]

        return Episodes(by_episode(self.rewards), by_episode(behavior), by_episode(target))

    def _policy(self, name: str, policy: ArrayLike) -> FloatArray:
        policy = finite(name, policy, self.rewards.shape)
        if policy.min() < 0 or np.abs(policy.sum(axis=1) - 1).max() > 1e-9:
            raise ValueError(f"{name} must hold probabilities that sum to 1 in each state")
        return policy


def _draw(edges: FloatArray, rng: np.random.Generator) -> IntArray:
    """An index from each row of cumulative probabilities; one past the end for what is left."""
    return (rng.random((len(edges), 1)) >= edges).sum(axis=1)


def ridge(horizon: int = 20, *, fall: float = 0.2) -> TabularMDP:
    """A climb over four heights, where each step pays more the higher it starts.

    A careful step pays a quarter to 1, and climbs one height 8 times in 10. A bold step pays twice
    that and stays level, but ends the episode with probability ``fall``. With ``fall=0`` all
    episodes are equally long, and the two normalisers agree.
    """
    level = np.eye(HEIGHTS)
    higher = level[np.minimum(np.arange(HEIGHTS) + 1, HEIGHTS - 1)]
    transitions = np.empty((HEIGHTS, 2, HEIGHTS))
    transitions[:, CAREFUL] = 0.8 * higher + 0.2 * level
    transitions[:, BOLD] = (1 - fraction("fall", fall)) * level
    rewards = np.outer(np.arange(1, HEIGHTS + 1) / HEIGHTS, [1, 2])
    return TabularMDP(transitions, rewards, count("horizon", horizon))


def ridge_policy(distance: float = 0.0) -> FloatArray:
    """A coin toss at distance 0, moving evenly to always careful at distance 1."""
    careful = (1 + fraction("distance", distance)) / 2
    return np.tile([careful, 1 - careful], (HEIGHTS, 1))
