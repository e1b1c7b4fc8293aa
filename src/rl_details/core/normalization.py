"""Running statistics, and the four ways to scale rewards by them."""

from typing import Literal, get_args

import numpy as np
from numpy.typing import ArrayLike

from rl_details.core.advantages import discounted_sum
from rl_details.core.checks import BoolArray, FloatArray, finite, flags, fraction

Variant = Literal["per_step", "batch_past", "batch_future", "gymnasium"]

# Stable-Baselines3's constants.
PRIOR_COUNT = 1e-4
EPSILON = 1e-8
CLIP = 10.0


class RunningMoments:
    """The mean and variance of every sample so far, from a faint prior of mean 0, variance 1.

    >>> moments = RunningMoments()
    >>> moments.update([1.0, 3.0])
    >>> moments.normalize([1.0, 3.0]).round(3)
    array([-1.,  1.])
    """

    def __init__(self, shape: tuple[int, ...] = ()) -> None:
        self.mean: FloatArray = np.zeros(shape)
        self.var: FloatArray = np.ones(shape)
        self.count = PRIOR_COUNT

    @property
    def std(self) -> FloatArray:
        return np.sqrt(self.var + EPSILON)

    def update(self, samples: ArrayLike) -> None:
        """Merge in ``[sample, *shape]`` (Chan et al., 1979)."""
        samples = finite("samples", samples)
        if samples.shape[1:] != self.mean.shape or not len(samples):
            raise ValueError(f"samples has shape {samples.shape}, expected n × {self.mean.shape}")
        self.count += len(samples)
        share = len(samples) / self.count  # of the new samples, among all so far
        mean = samples.sum(axis=0) / len(samples)  # np.mean and np.var take twice as long
        var = np.square(samples - mean).sum(axis=0) / len(samples)
        shift = mean - self.mean
        self.mean = self.mean + share * shift
        self.var = (1 - share) * (self.var + share * shift**2) + share * var

    def normalize(self, values: ArrayLike) -> FloatArray:
        """Standardise ``[..., *shape]`` and clip at ±10. The statistics stay as they are."""
        return ((finite("values", values) - self.mean) / self.std).clip(-CLIP, CLIP)


class RewardScaler:
    """Divide rewards by the running standard deviation of a discounted sum of rewards.

    Arrays are ``[time, ..., env]``: environments share statistics, and each middle index (a seed)
    has its own. ``[time]`` is one environment. ``terminated[t]`` and ``truncated[t]`` say that the
    step which earned ``rewards[t]`` ended its episode. One call is one batch, and returns the
    scaled rewards in the same shape. No variant subtracts a mean.
    """

    def __init__(self, gamma: float, variant: Variant = "per_step") -> None:
        if variant not in get_args(Variant):
            raise ValueError(f"variant must be one of {get_args(Variant)}, not {variant!r}")
        self.gamma = fraction("gamma", gamma)
        self.variant = variant
        self.moments = RunningMoments()
        self.carried: FloatArray | None = None  # each environment's past sum, between batches

    def __call__(
        self, rewards: ArrayLike, terminated: ArrayLike, truncated: ArrayLike
    ) -> FloatArray:
        rewards = finite("rewards", rewards)
        terminated = flags("terminated", terminated, rewards.shape)
        truncated = flags("truncated", truncated, rewards.shape)
        if rewards.ndim == 1:
            return self(rewards[:, None], terminated[:, None], truncated[:, None])[:, 0]
        if not rewards.size:
            return rewards.copy()
        if self.carried is None:
            self.carried = np.zeros(rewards.shape[1:])
            self.moments = RunningMoments(rewards.shape[1:-1])
        if rewards.shape[1:] != self.carried.shape:
            raise ValueError(
                f"rewards has shape {rewards.shape}, expected n × {self.carried.shape}"
            )

        sums = np.moveaxis(self.tracked_sums(rewards, terminated, truncated), -1, 1)
        if self.variant in ("batch_past", "batch_future"):
            self.moments.update(np.concatenate(sums))
            return (rewards / self.moments.std[..., None]).clip(-CLIP, CLIP)
        scaled = np.empty_like(rewards)
        for t, step_sums in enumerate(sums):
            self.moments.update(step_sums)
            scaled[t] = rewards[t] / self.moments.std[..., None]
        return scaled if self.variant == "gymnasium" else scaled.clip(-CLIP, CLIP)

    def tracked_sums(
        self, rewards: FloatArray, terminated: BoolArray, truncated: BoolArray
    ) -> FloatArray:
        """The discounted sums whose spread is the scale, shaped as ``rewards``.

        Advances the carried past sum.
        """
        ended = terminated | truncated
        if self.variant == "batch_future":
            return discounted_sum(rewards, self.gamma * ~ended)
        past = self.carried
        if past is None or self.variant == "batch_past":
            past = np.zeros(rewards.shape[1:])
        sums = np.empty(rewards.shape)
        for t in range(len(rewards)):
            if self.variant == "gymnasium":  # cleared one step early, and never on a timeout
                past = self.gamma * past * ~terminated[t] + rewards[t]
                sums[t] = past
            else:
                sums[t] = self.gamma * past + rewards[t]
                past = sums[t] * ~ended[t]
        self.carried = past
        return sums
