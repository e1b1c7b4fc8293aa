"""Step-wise importance sampling: what one policy is worth, from another policy's episodes."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rl_details.core.checks import FloatArray, IntArray, count, finite, fraction

Ragged = Sequence[ArrayLike] | NDArray[Any]  # [episode][step]
Ended = Literal["keep", "drop"]

NEGLIGIBLE_DISCOUNT = 1e-3
FEW_EPISODES = 30  # weights that rest on fewer than this, and on under half, have collapsed


class Steps:
    """Episodes end to end. A step's weight is the product of target / behaviour up to it."""

    def __init__(self, rewards: FloatArray, log_ratios: FloatArray, lengths: IntArray) -> None:
        self.rewards = rewards
        self.lengths = lengths
        self.starts = lengths.cumsum() - lengths
        self.time = np.arange(len(rewards)) - self.starts.repeat(lengths)
        self.log_weights = np.empty(len(rewards))
        order = lengths.argsort()  # equal lengths at once: no rounding passes between episodes
        for alike in np.split(order, np.flatnonzero(np.diff(lengths[order])) + 1):
            rows = self.starts[alike, None] + np.arange(lengths[alike[0]])
            self.log_weights[rows] = log_ratios[rows].cumsum(axis=1)


@dataclass(frozen=True)
class Estimate:
    episode_v_target: FloatArray
    episode_v_behavior: FloatArray
    v_target: float
    v_behavior: float
    v_target_std: float
    v_behavior_std: float
    v_gain: float  # v_target / v_behavior; NaN where v_behavior is 0
    effective_sample_size: float
    notice: str  # empty unless the weights have collapsed


@dataclass(frozen=True)
class SingleStepEstimate(Estimate):
    weights: FloatArray  # target_probs / behavior_probs
    behavior_probs: FloatArray
    target_probs: FloatArray
    v_gain_ste: float  # RLlib's formula, for compatibility: not the gain's standard error


def weighted_importance_sampling(
    rewards: Ragged,
    behavior_probs: Ragged,
    target_probs: Ragged,
    *,
    gamma: float,
    ended_episodes: Ended = "keep",
) -> Estimate:
    """An episode is worth ``sum(gamma**t * rewards[t] * weight[t] / mean_weight[t])``.

    The three arguments are ``[episode][time]``, and episodes may differ in length. At step ``t``
    the logged action had ``behavior_probs[t]`` and ``target_probs[t]``, and earned ``rewards[t]``.
    ``weight[t]`` is the product of target / behaviour over steps 0 to ``t``, both included.

    >>> logged = [[0], [0, 1]], [[0.5], [0.5, 1]], [[0.1], [0.9, 1]]
    >>> round(weighted_importance_sampling(*logged, gamma=1).v_target, 6)
    0.9
    """
    steps = flatten(rewards, behavior_probs, target_probs)
    return summarize(steps, normalized_weights(steps, ended_episodes), gamma)


def normalized_weights(steps: Steps, ended_episodes: Ended) -> FloatArray:
    """``weight[t] / mean_weight[t]``, where an ended episode stays in the mean or leaves it."""
    log_totals = log_sums(steps.log_weights, steps.time)
    if ended_episodes == "keep":  # as if it went on, with its last weight and no reward
        last_log_weights = steps.log_weights[steps.starts + steps.lengths - 1]
        by_length = log_sums(last_log_weights, steps.lengths)
        ended = np.logaddexp.accumulate(by_length)[:-1]  # at step t, those of at most t steps
        log_totals = np.logaddexp(log_totals, ended)
        episodes = np.array(len(steps.lengths))
    elif ended_episodes == "drop":  # RLlib's normaliser
        episodes = np.bincount(steps.time)[steps.time]
    else:
        raise ValueError(f"ended_episodes must be 'keep' or 'drop', not {ended_episodes!r}")
    empty = np.isneginf(log_totals)
    if empty.any():
        message = f"all weights are zero from step {empty.argmax()} on, so those steps add 0"
        warnings.warn(message, RuntimeWarning, stacklevel=3)
    return episodes * np.exp(steps.log_weights - np.where(empty, 0, log_totals)[steps.time])


@np.errstate(over="ignore")
def ordinary_importance_sampling(
    rewards: Ragged, behavior_probs: Ragged, target_probs: Ragged, *, gamma: float
) -> Estimate:
    """The same sum without ``mean_weight``: unbiased, but it can overflow to infinity or NaN.

    The three arguments are ``[episode][time]``, as for `weighted_importance_sampling`.
    """
    steps = flatten(rewards, behavior_probs, target_probs)
    return summarize(steps, np.exp(steps.log_weights), gamma)


def single_step_importance_sampling(
    rewards: ArrayLike, behavior_probs: ArrayLike, target_probs: ArrayLike
) -> SingleStepEstimate:
    """One-step episodes, each worth ``weight * reward / mean weight``. All are ``[episode]``."""
    rewards = finite("rewards", rewards)
    behavior = finite("behavior_probs", behavior_probs, rewards.shape).copy()
    target = finite("target_probs", target_probs, rewards.shape).copy()
    as_episodes = [column[:, None] for column in (rewards, behavior, target)]
    base = weighted_importance_sampling(*as_episodes, gamma=1)
    return SingleStepEstimate(
        **vars(base),
        weights=target / behavior,
        behavior_probs=behavior,
        target_probs=target,
        v_gain_ste=_ratio(base.v_target_std, base.v_behavior * (len(rewards) - 1) ** 0.5),
    )


def epsilon_greedy(probs: ArrayLike, epsilon: float, n_actions: int) -> FloatArray:
    """Action probabilities once a share ``epsilon`` of the actions is uniformly random.

    ``probs`` has any shape, which the result keeps.
    """
    (chances,) = finite("probs", [probs])  # in a list, as it may be a single number
    epsilon = fraction("epsilon", epsilon)
    if ((chances < 0) | (chances > 1)).any():
        raise ValueError("probs must lie from 0 to 1")
    return np.asarray((1 - epsilon) * chances + epsilon / count("n_actions", n_actions))


@np.errstate(over="ignore", invalid="ignore")
def summarize(steps: Steps, weights: FloatArray, gamma: float) -> Estimate:
    """Weigh the discounted rewards, and count the episodes that effectively carry the weight."""
    discounts = fraction("gamma", gamma) ** np.arange(steps.lengths.max())
    terms = steps.rewards * discounts[steps.time]
    behavior = np.add.reduceat(terms, steps.starts)
    target = np.add.reduceat(np.where(terms == 0, 0, terms * weights), steps.starts)

    size = _effective_sample_size(steps, discounts)
    episodes = len(steps.lengths)
    notice = ""
    if size < min(FEW_EPISODES, (episodes + 1) / 2):
        notice = f"the weights have collapsed onto about {size:.1f} of {episodes} episodes"
    return Estimate(
        episode_v_target=target,
        episode_v_behavior=behavior,
        v_target=float(target.mean()),
        v_behavior=float(behavior.mean()),
        v_target_std=float(target.std()),
        v_behavior_std=float(behavior.std()),
        v_gain=_ratio(float(target.mean()), float(behavior.mean())),
        effective_sample_size=size,
        notice=notice,
    )


def _effective_sample_size(steps: Steps, discounts: FloatArray) -> float:
    """Kish's formula, on each episode's weight at the last step that the discount leaves in."""
    horizon = (discounts > NEGLIGIBLE_DISCOUNT).sum()
    log_weights = steps.log_weights[steps.starts + steps.lengths.clip(max=horizon) - 1]
    weights = np.exp(log_weights - np.nan_to_num(log_weights.max()))  # the largest is 1, if any is
    return float(weights.sum() ** 2 / max(np.square(weights).sum(), 1))


def _ratio(numerator: float, denominator: float) -> float:
    if denominator == 0:
        return np.nan
    return numerator / denominator


@np.errstate(divide="ignore")
def log_sums(logs: FloatArray, bins: IntArray) -> FloatArray:
    """``log(sum(exp(logs)))`` within each bin, without overflow; ``-inf`` for an empty bin."""
    peaks = np.full(bins.max() + 1, np.finfo(np.float64).min)
    np.maximum.at(peaks, bins, logs)
    return peaks + np.log(np.bincount(bins, np.exp(logs - peaks[bins])))


@np.errstate(divide="ignore")
def flatten(rewards: Ragged, behavior_probs: Ragged, target_probs: Ragged) -> Steps:
    """Check three lists of episodes and lay them end to end."""
    flat, lengths = _join("rewards", rewards)
    behavior, _ = _join("behavior_probs", behavior_probs, lengths)
    target, _ = _join("target_probs", target_probs, lengths)
    if behavior.min() <= 0:
        raise ValueError("behavior_probs must be above 0: every logged action was taken")
    if target.min() < 0:
        raise ValueError("target_probs must not be negative")
    return Steps(flat, np.log(target) - np.log(behavior), lengths)


def _join(name: str, episodes: Any, like: IntArray | None = None) -> tuple[FloatArray, IntArray]:
    try:
        if isinstance(episodes, np.ndarray) and episodes.ndim == 2:
            flat, lengths = episodes.ravel(), np.full(len(episodes), episodes.shape[1])
        else:
            flat, lengths = np.concatenate(list(episodes)), np.fromiter(map(len, episodes), int)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be a list of episodes, each a list of numbers") from error
    if flat.ndim != 1 or not lengths.size or not lengths.all():
        raise ValueError(f"{name} must hold episodes of at least one step, with a number per step")
    if like is not None and not np.array_equal(lengths, like):
        raise ValueError(f"{name} must have as many episodes as rewards, of the same lengths")
    return finite(name, flat), lengths
