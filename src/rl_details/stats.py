"""Estimates and intervals over seeds."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd
import scipy
from numpy.typing import ArrayLike

from rl_details.core.checks import FloatArray, finite, fraction

__all__ = [
    "Difference",
    "holm",
    "iqm",
    "mean_interval",
    "paired_difference",
    "probability_interval",
    "probability_of_improvement",
    "seeds_needed",
    "unpaired_difference",
]

Verdict = Literal["better", "worse", "higher", "lower", "equivalent", "inconclusive"]
ALPHA = 0.05
ROUNDING = 1e-13  # a difference below this share of the scores comes from the arithmetic


def _scores(name: str, values: ArrayLike, at_least: int = 1) -> FloatArray:
    scores = finite(name, values)
    if scores.ndim != 1 or len(scores) < at_least:
        raise ValueError(f"{name} must be a flat list of at least {at_least} scores")
    return scores


def _differences(x: ArrayLike, y: ArrayLike, at_least: int = 1) -> FloatArray:
    """``x - y``. Two Series pair by their index, or by position if they share no label."""
    if isinstance(x, pd.Series) and isinstance(y, pd.Series) and not x.index.equals(y.index):
        labels, others = set(x.index), set(y.index)
        if labels == others and x.index.is_unique and y.index.is_unique:
            y = y.reindex(x.index)
        elif labels & others:
            raise ValueError(
                "x and y are Series whose indexes overlap, but do not pair one to one. Index both "
                "by the same seeds, or pass `.to_numpy()` to pair them by position."
            )
    x = _scores("x", x, at_least)
    return weighted_sum([1, -1], [x, finite("y", y, x.shape)])


def weighted_sum(weights: Sequence[float], values: ArrayLike) -> FloatArray:
    """Over the first axis, and exactly 0 where only rounding keeps it from being so.

    >>> weighted_sum([1, -1], [[0.1 + 0.2, 3], [0.3, 1]])
    array([0., 2.])
    """
    total = np.dot(weights, values)
    return np.where(np.abs(total) <= ROUNDING * np.dot(np.abs(weights), np.abs(values)), 0.0, total)


def iqm(scores: ArrayLike) -> float:
    """The interquartile mean: the mean of the middle half.

    >>> iqm([1, 3, 5, 100])
    4.0
    """
    return float(scipy.stats.trim_mean(_scores("scores", finite("scores", scores).ravel()), 0.25))


def probability_of_improvement(x: ArrayLike, y: ArrayLike) -> float:
    """The chance that a random run of ``x`` scores above a random run of ``y``. Ties count half.

    >>> probability_of_improvement([1, 3], [0, 2])
    0.75
    """
    x, y = _scores("x", x), np.sort(_scores("y", y))
    below, up_to = y.searchsorted(x, "left").sum(), y.searchsorted(x, "right").sum()
    return float((below + up_to) / 2 / (x.size * y.size))


def probability_interval(x: ArrayLike, y: ArrayLike) -> tuple[float, float]:
    """A 95% interval for `probability_of_improvement`, which does not use the pairing of seeds.

    It is Newcombe's (2006) score interval. Unlike a bootstrap, it keeps a width when every run of
    one arm beats every run of the other.
    """
    seen, m, n = probability_of_improvement(x, y), np.size(x), np.size(y)
    p = np.linspace(0, 1, 10_001)
    variance = probability_variance(p, m, n)
    plausible = p[np.abs(p - seen) <= scipy.special.ndtri(1 - ALPHA / 2) * np.sqrt(variance)]
    return float(plausible[0]), float(plausible[-1])


def probability_variance(p: FloatArray, m: int | FloatArray, n: int | FloatArray) -> FloatArray:
    """That of `probability_of_improvement` from ``m`` and ``n`` runs, if the truth is ``p``."""
    others = (m + n) / 2 - 1
    return p * (1 - p) * (1 + others * ((1 - p) / (2 - p) + p / (1 + p))) / (m * n)


def mean_interval(scores: ArrayLike) -> tuple[float, float]:
    """Student's 95% interval for the mean; NaN for a single score."""
    scores = _scores("scores", scores)
    if len(scores) == 1:
        return np.nan, np.nan
    quantile = scipy.special.stdtrit(len(scores) - 1, 1 - ALPHA / 2)
    half = quantile * scores.std(ddof=1) / len(scores) ** 0.5
    return float(scores.mean() - half), float(scores.mean() + half)


@dataclass(frozen=True)
class Difference:
    """The mean of ``x`` minus that of ``y``, with its 95% interval. ``seeds`` counts ``x``."""

    difference: float
    low: float
    high: float
    p_value: float
    seeds: int
    margin: float = 0.0
    higher_is_better: bool | None = True  # None if it is not known

    def __post_init__(self) -> None:
        if not self.margin >= 0:
            raise ValueError(f"margin must be 0 or more, not {self.margin!r}")

    @property
    def verdict(self) -> Verdict:
        if -self.margin < self.low and self.high < self.margin:
            return "equivalent"
        if self.p_value < ALPHA and self.higher_is_better is None:
            return "higher" if self.difference > 0 else "lower"
        if self.p_value < ALPHA:
            return "better" if (self.difference > 0) == self.higher_is_better else "worse"
        return "inconclusive"


def paired_difference(
    x: ArrayLike, y: ArrayLike, *, margin: float = 0.0, higher_is_better: bool | None = True
) -> Difference:
    """Compare two arms seed by seed, with Student's t interval.

    The arms are ``equivalent`` when the interval lies inside ``±margin``: fix it beforehand. One
    seed gives a difference, but no interval.

    >>> paired_difference([11, 22, 33], [9, 19, 30]).verdict
    'better'
    """
    gaps = _differences(x, y)
    mean, seeds = float(gaps.mean()), len(gaps)
    if seeds == 1:
        p_value = np.nan
    elif (spread := gaps.std(ddof=1)) == 0:
        p_value = float(mean == 0)
    else:
        p_value = float(2 * scipy.special.stdtr(seeds - 1, -abs(mean) / spread * seeds**0.5))
    return Difference(mean, *mean_interval(gaps), p_value, seeds, margin, higher_is_better)


def unpaired_difference(
    x: ArrayLike, y: ArrayLike, *, margin: float = 0.0, higher_is_better: bool | None = True
) -> Difference:
    """Compare two arms of any sizes and spreads, with Welch's interval.

    An arm of one seed gives a difference, but no interval.

    >>> unpaired_difference([11, 12, 13], [1, 2, 3, 4]).verdict
    'better'
    """
    gap = contrast([_scores("x", x), _scores("y", y)], [1, -1])
    return replace(gap, margin=margin, higher_is_better=higher_is_better)


def contrast(groups: Sequence[ArrayLike], weights: Sequence[float]) -> Difference:
    """A weighted sum of independent groups' means, with Welch and Satterthwaite's interval."""
    scores = [_scores("groups", group) for group in groups]
    counts = np.array([len(own) for own in scores])
    gap = float(weighted_sum(weights, [own.mean() for own in scores]))
    if counts.min() == 1:
        return Difference(gap, np.nan, np.nan, np.nan, len(scores[0]))
    variances = np.square(weights) * [own.var(ddof=1) for own in scores] / counts
    return _welch(gap, variances, counts - 1, len(scores[0]))


def contrast_over_tasks(tasks: Sequence[FloatArray], weights: Sequence[float]) -> Difference:
    """The mean of several tasks' `contrast`. Each task is ``[group, seed]``, with NaN for no run.

    The runs of one seed may be alike on every task, so seeds are what is taken as independent.
    """
    scores = np.moveaxis(np.array(tasks), 0, 1)  # [group, task, seed]
    held = ~np.isnan(scores)
    counts, means = held.sum(axis=2), np.nanmean(scores, axis=2)
    gap, seeds = float(weighted_sum(weights, means).mean()), held.any(axis=1).sum(axis=1)
    if counts.min() == 1:
        return Difference(gap, np.nan, np.nan, np.nan, int(seeds[0]))
    # Squared and summed over seeds, these give the variance of each group's mean on each task.
    errors = np.nan_to_num(scores - means[..., None]) / np.sqrt(counts * (counts - 1))[..., None]
    variances = np.square(weights) * np.square(errors.mean(axis=1)).sum(axis=1)
    by_task = np.square(errors).sum(axis=2)
    by_seed = (held * (by_task / counts)[..., None]).sum(axis=1)  # a seed on few tasks counts less
    freedoms = [
        min(freedom(by_task[group], counts[group] - 1), freedom(by_seed[group], 1) - 1)
        for group in range(len(scores))
    ]
    return _welch(gap, variances, freedoms, int(seeds[0]))


def freedom(variances: FloatArray, freedoms: ArrayLike) -> float:
    """Satterthwaite's degrees of freedom for a sum of variances."""
    if not variances.any():
        return np.inf
    return float(1 / ((variances / variances.sum()) ** 2 / freedoms).sum())


def _welch(gap: float, variances: FloatArray, freedoms: ArrayLike, seeds: int) -> Difference:
    if not variances.any():
        return Difference(gap, gap, gap, float(gap == 0), seeds)
    error, degrees = float(np.sqrt(variances.sum())), freedom(variances, freedoms)
    half = float(scipy.special.stdtrit(degrees, 1 - ALPHA / 2)) * error
    p_value = float(2 * scipy.special.stdtr(degrees, -abs(gap) / error))
    return Difference(gap, gap - half, gap + half, p_value, seeds)


def holm(p_values: ArrayLike) -> FloatArray:
    """Holm's correction of p-values for their number.

    >>> holm([0.01, 0.04, 0.03])
    array([0.03, 0.06, 0.06])
    """
    p_values = _scores("p_values", p_values, at_least=0)
    order = p_values.argsort()
    corrected = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return corrected.clip(max=1)[order.argsort()]


def seeds_needed(
    x: ArrayLike, y: ArrayLike, gap: float, *, power: float = 0.8, paired: bool = True
) -> int:
    """How many seeds an arm detect a true difference of ``gap``, given the spread seen so far.

    With that many, the 95% interval excludes zero in a share ``power`` of experiments. The spread
    of a few seeds is itself uncertain, so take the answer as a guide.
    """
    if not 0 < abs(gap) < np.inf:
        raise ValueError(f"gap must be a finite number other than 0, not {gap!r}")
    if fraction("power", power) == 1:
        raise ValueError("power must be below 1")
    parts = [_differences(x, y, 2)] if paired else [_scores("x", x, 2), _scores("y", y, 2)]
    variances = np.array([part.var(ddof=1) for part in parts])
    spread = np.sqrt(variances.sum()) / abs(gap)
    if spread == 0:
        return 2
    normal = scipy.special.ndtri(1 - ALPHA / 2) + scipy.special.ndtri(power)
    seeds = max(2, int((spread * max(0, normal)) ** 2))
    while True:  # up from the normal approximation, which is a few seeds short
        degrees = freedom(variances, seeds - 1.0)
        threshold = scipy.special.stdtrit(degrees, 1 - ALPHA / 2)
        misses = scipy.special.nctdtr(degrees, seeds**0.5 / spread, threshold)
        if not misses > 1 - power:  # also if it is too small to compute
            return seeds
        seeds += 1
