"""Off-policy evaluation on real policies: estimate one PPO snapshot from an earlier one's logs."""

from dataclasses import replace
from typing import ClassVar, Literal, Self

import numpy as np
from gymnasium.spaces import Discrete
from scipy.special import softmax

from rl_details.core.importance import ordinary_importance_sampling, weighted_importance_sampling
from rl_details.envs.batched import Episode
from rl_details.learners import ppo
from rl_details.learners.base import Count, Fraction, Result, prefixed, settings
from rl_details.learners.distributions import Array
from rl_details.learners.policy import Policy

Estimator = Literal["ordinary", "keep", "drop"]
COLUMNS = ["snapshots_later", "truth", "estimate", "effective_episodes", "behavior_value"]


def estimate(
    estimator: Estimator,
    rewards: list[Array],
    behavior_probs: list[Array],
    target_probs: list[Array],
    gamma: float,
) -> tuple[float, float]:
    """The target policy's estimated value, and the effective number of episodes behind it."""
    if estimator == "ordinary":
        found = ordinary_importance_sampling(rewards, behavior_probs, target_probs, gamma=gamma)
    else:
        found = weighted_importance_sampling(
            rewards, behavior_probs, target_probs, gamma=gamma, ended_episodes=estimator
        )
    return found.v_target, found.effective_sample_size


@settings
class Config(ppo.Config):
    """The score is the estimate's mean absolute error over the later snapshots."""

    higher_is_better: ClassVar[bool] = False

    env_id: str = "CartPole-v1"
    total_steps: Count = 4096
    rollout_steps: Count = 128
    minibatches: Count = 8
    decay_learning_rate: bool = False
    snapshots: Count = 8
    eval_episodes: Count = 500  # played by each target, for its true value

    estimator: Estimator = "keep"
    """Weighted importance sampling whose mean weights `keep` or `drop` the episodes that have
    ended, or `ordinary` importance sampling."""
    behavior_snapshot: Count = 4
    """Which snapshot, counted from 1, plays the logged episodes. Each later one is a target."""
    logged_episodes: Count = 500
    """How many episodes it plays."""
    value_gamma: Fraction = 0.99
    """The discount of the values that are estimated."""

    def check(self) -> None:
        envs = self.make_envs([0])
        if not isinstance(envs.action_space, Discrete) or envs.time_limit is None:
            raise ValueError(
                f"env_id needs Discrete actions and a time limit, unlike {self.env_id!r}"
            )
        kept = min(self.snapshots, self.steps // self.batch_size)
        if self.behavior_snapshot >= kept:
            raise ValueError(
                f"behavior_snapshot={self.behavior_snapshot} must come before the last of the "
                f"{kept} snapshots that {self.steps} steps give"
            )

    def shortened(self) -> Self:
        return replace(super().shortened(), snapshots=2, behavior_snapshot=1, logged_episodes=2)

    def seconds(self, seeds: int) -> float:
        episodes = self.logged_episodes + self.eval_episodes * self.snapshots
        return super().seconds(seeds) + seeds * episodes * 2e-4

    def memory(self, seeds: int) -> float:
        return super().memory(seeds) + 1e5 * (self.logged_episodes + self.eval_episodes)


class Training(ppo.Training):
    keeps_seeds_apart = saves_its_state = True
    config: Config

    def evaluated(self, result: Result) -> Result:
        config = self.config
        result = super().evaluated(result)
        behavior, *targets = ppo.snapshots(result)[config.behavior_snapshot - 1 :]
        logs = behavior.play(config.logged_episodes, seed=2 * result.seed)
        rewards = [episode.rewards for episode in logs]
        behavior_probs = _probabilities(behavior, logs)
        rows = []
        for later, target in enumerate(targets, start=1):
            played = target.play(config.eval_episodes, seed=2 * result.seed + 1)
            target_probs = _probabilities(target, logs)
            value, effective = estimate(
                config.estimator, rewards, behavior_probs, target_probs, config.value_gamma
            )
            rows.append((later, self._value(played), value, effective, self._value(logs)))
        table = dict(zip(COLUMNS, np.transpose(rows), strict=True))
        error = float(np.abs(table["estimate"] - table["truth"]).mean())
        return replace(result, score=error, arrays=prefixed("estimates", table))

    def _value(self, episodes: list[Episode]) -> float:
        gamma = self.config.value_gamma
        values = [(e.rewards * gamma ** np.arange(len(e.rewards))).sum() for e in episodes]
        return float(np.mean(values))


def _probabilities(policy: Policy, episodes: list[Episode]) -> list[Array]:
    """How likely ``policy`` was to take each action of each episode."""
    observations = np.concatenate([episode.observations[:-1] for episode in episodes])
    actions = np.concatenate([episode.actions for episode in episodes])
    chances = softmax(policy.outputs_of_rows(observations).astype(np.float64), axis=-1)
    cuts = np.cumsum([len(episode.actions) for episode in episodes])[:-1]
    return np.split(chances[np.arange(len(actions)), actions], cuts)
