"""More measures of each run, read from its stored tables, so that old runs have them too."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from rl_details.results.store import Results

Metric = Callable[[Results], pd.Series]  # a value for each arm and seed
RUN = ["arm", "seed"]
EARLY = 300_000  # the steps after which the shorter PPO experiments stop


def late_mean(results: Results, series: str, share: float = 0.1) -> pd.Series:
    """The mean of a curve's points in the last ``share`` of its run."""
    curves = results.curves
    late = curves[curves.step > (1 - share) * curves.groupby(RUN).step.transform("max")]
    return late.groupby(RUN)[series].mean()


def episode_length(results: Results) -> pd.Series:
    return late_mean(results, "episode_length")


def reward_per_step(results: Results) -> pd.Series:
    return late_mean(results, "episode_return") / late_mean(results, "episode_length")


def last_third(results: Results) -> pd.Series:
    return late_mean(results, "episode_return", share=1 / 3)


def steps_to(level: float) -> Metric:
    """When the curve first reaches a return. A run that never does counts as its whole length."""

    def steps(results: Results) -> pd.Series:
        curves = results.curves
        first = curves[curves.episode_return >= level].groupby(RUN).step.min()
        return first.combine_first(curves.groupby(RUN).step.max())

    return steps


def early_return(results: Results) -> pd.Series:
    """The return in the tenth before `EARLY` steps, or the score of a run that stopped sooner."""
    curves, summary = results.curves, results.summary.set_index(RUN)
    points = curves[(curves.step > 0.9 * EARLY) & (curves.step <= EARLY)]
    return summary.score.mask(summary.steps >= EARLY, points.groupby(RUN).episode_return.mean())


def timeout_surprise(results: Results) -> pd.Series:
    """How far the late timeouts' mean advantage is from zero, where a right critic has it."""
    return late_mean(results, "timeout_advantage").abs()


def log_kl(results: Results) -> pd.Series:
    """How far an update moves the policy, over a run: in logarithms, as it varies by factors."""
    curves = results.curves
    logs = np.log(curves.approx_kl.where(curves.approx_kl > 0))
    return curves.assign(logs=logs).groupby(RUN).logs.mean()


def low_miss(results: Results) -> pd.Series:
    """The mean miss on the lower half of the targets. The highest are out of reach, and noisy."""
    targets = results.tables["targets"]
    lower = targets[targets.target <= targets.groupby(RUN).target.transform("median")]
    return lower.groupby(RUN).miss.mean()
