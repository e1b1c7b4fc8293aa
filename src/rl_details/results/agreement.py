"""Do fresh runs look like the published runs of the same arm?"""

from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy

from rl_details.results.store import Results, Series

INSIDE = 0.7  # the share of a mean curve that must lie in the published range
RARE = 0.001  # the chance that the right arm's runs fail on one of the telling series


class Agreement(NamedTuple):
    identical: bool
    inside: float  # the share of the mean curve; NaN if no published point was reached
    judged: list[str]  # the telling series that could be judged
    differing: list[str]

    @property
    def agrees(self) -> bool:
        return self.identical or (self.inside >= INSIDE and not self.differing)


def learning_curve(results: Results) -> str:
    return "episode_return" if "episode_return" in results.curves else "loss"


def published_range(results: Results, arm: str, series: str) -> pd.DataFrame:
    """Where 95% of means of this many published seeds fall, at each step that was rerun."""
    fresh, stored = _both(results, arm, Series(series))
    draws = np.random.default_rng(0).integers(stored.shape[1], size=(2000, fresh.shape[1]))
    means = np.ma.masked_invalid(stored.to_numpy()[:, draws]).mean(axis=2).filled(np.nan)
    spread = pd.DataFrame(means, stored.index)
    return pd.DataFrame(
        {"low": spread.quantile(0.025, axis=1), "high": spread.quantile(0.975, axis=1)}
    )


def agreement(results: Results, arm: str) -> Agreement:
    """Judge the learning curve, and the series that tell this study's arms apart.

    Early learning curves of different arms lie on each other, so they alone would pass any arm.
    """
    curve = Series(learning_curve(results))
    pairs = {series: _both(results, arm, series) for series in [curve, *results.telling]}
    mean, band = pairs[curve][0].mean(axis=1), published_range(results, arm, curve.name)
    inside = mean.between(band.low, band.high)[mean.notna()].mean()
    chances = {series.name: _chance(*pairs[series]) for series in results.telling}
    return Agreement(
        identical=len(band) > 0
        and all(fresh.equals(stored.reindex_like(fresh)) for fresh, stored in pairs.values()),
        inside=float(inside),
        judged=[name for name, chance in chances.items() if not np.isnan(chance)],
        differing=[name for name, chance in chances.items() if chance < RARE],
    )


def _both(results: Results, arm: str, series: Series) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The fresh and the published runs, at the points that both have."""
    assert results.published is not None
    fresh, stored = (one.series(arm, *series) for one in [results, results.published])
    shared = fresh.index.intersection(stored.dropna(how="all").index)
    return fresh.loc[shared], stored.loc[shared]


def _chance(fresh: pd.DataFrame, stored: pd.DataFrame) -> float:
    """The p-value of Student's test on each run's average, with the published runs' spread."""
    if (stored.min() > 0).all() and (fresh.min() > 0).all():
        fresh, stored = np.log(fresh), np.log(stored)  # losses and norms vary by factors
    usual = stored.mean(axis=1)  # so that a series with gaps is not judged by where they fall
    x, y = (runs.sub(usual, axis=0).mean().dropna() for runs in [fresh, stored])
    if len(x) < 1 or len(y) < 3:
        return np.nan
    error = y.std() * np.sqrt(1 / len(x) + 1 / len(y)) + 1e-9
    return float(2 * scipy.stats.t.sf(abs(x.mean() - y.mean()) / error, len(y) - 1))
