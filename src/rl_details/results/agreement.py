"""Do fresh runs look like the published runs of the same arm?"""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import scipy

from rl_details.results.store import Results, Series

INSIDE = 0.7  # the share of a mean curve that must lie in the published range
RARE = 0.001  # the chance that the right arm's runs fail on one of the further series
COLUMNS = ["arm", "identical", "inside", "differing", "agrees"]


def learning_curve(results: Results) -> str:
    return "episode_return" if "episode_return" in results.curves else "loss"


def agreement_table(fresh: Results, published: Results, further: Sequence[Series]) -> pd.DataFrame:
    """A row for each arm that has a published arm's settings, however soon either stopped.

    Early learning curves of different arms lie on each other, so they alone would pass any arm.
    The ``further`` series are those that tell this study's arms apart.
    """
    rows = []
    whole = {"stop_after": None}
    curve = Series(learning_curve(fresh))
    for arm in fresh.arms:
        if arm not in published.arms or fresh.config(arm) | whole != published.config(arm) | whole:
            continue
        pairs = {series: _both(fresh, published, arm, series) for series in [curve, *further]}
        fresh_curves, _ = pairs[curve]
        mean = fresh_curves.mean(axis=1)
        band = published_range(fresh, published, arm)
        if mean.isna().all():  # no published point was reached
            continue
        inside = mean.between(band.low, band.high)[mean.notna()].mean()
        identical = all(new.equals(old.reindex_like(new)) for new, old in pairs.values())
        differing = [series.name for series in further if _chance(*pairs[series]) < RARE]
        agrees = identical or (inside >= INSIDE and not differing)
        rows.append([arm, identical, round(inside, 3), " ".join(differing), agrees])
    return pd.DataFrame(rows, columns=COLUMNS)


def published_range(fresh: Results, published: Results, arm: str) -> pd.DataFrame:
    """Where 95% of means of as many published seeds fall, at each step that was rerun."""
    new, old = _both(fresh, published, arm, Series(learning_curve(fresh)))
    draws = np.random.default_rng(0).integers(old.shape[1], size=(2000, new.shape[1]))
    means = np.ma.masked_invalid(old.to_numpy()[:, draws]).mean(axis=2).filled(np.nan)
    spread = pd.DataFrame(means, old.index)
    return pd.DataFrame(
        {"low": spread.quantile(0.025, axis=1), "high": spread.quantile(0.975, axis=1)}
    )


def _both(
    fresh: Results, published: Results, arm: str, series: Series
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The fresh and the published runs, at the points that both have."""
    new, old = fresh.series(arm, *series), published.series(arm, *series)
    shared = new.index.intersection(old.dropna(how="all").index)
    return new.loc[shared], old.loc[shared]


def _chance(fresh: pd.DataFrame, stored: pd.DataFrame) -> float:
    """The p-value of Student's test on each run's average, with the published runs' spread."""
    if (stored.min() > 0).all() and (fresh.min() > 0).all():
        fresh, stored = np.log(fresh), np.log(stored)  # losses and norms vary by factors
    usual = stored.mean(axis=1)  # so that a series with gaps is not judged by where they fall
    x, y = (runs.sub(usual, axis=0).mean().dropna() for runs in [fresh, stored])
    if len(x) < 1 or len(y) < 3:
        return np.nan
    error = y.std() * np.sqrt(1 / len(x) + 1 / len(y)) + 1e-9
    return float(2 * scipy.special.stdtr(len(y) - 1, -abs(x.mean() - y.mean()) / error))
