"""More measures of each run, read from its stored tables, so that old runs have them too."""

from collections.abc import Callable

import pandas as pd

from rl_details.results.store import Results

Metric = Callable[[Results], pd.Series]  # a value for each arm and seed
RUN = ["arm", "seed"]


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
