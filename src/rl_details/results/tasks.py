"""One difference over several tasks, whose scores come in different units."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from rl_details import stats

ALL = "all tasks"  # stands for the task in a row that combines them
Groups = Sequence[pd.Series]  # on one task, each arm's scores by seed
Scale = Mapping[str, Sequence[float]]  # for each task, the scores that count as 0 and as 1


def on_common_scale(groups: Groups) -> Groups:
    """As shares of the task's mean absolute score, to which each arm contributes equally."""
    scale = np.mean([np.nanmean(np.abs(scores)) for scores in groups])
    return [scores / (scale or 1) for scores in groups]


def in_deviations(groups: Groups) -> Groups:
    """In units of the standard deviation within the groups, pooled over them."""
    squares = sum(((scores - scores.mean()) ** 2).sum() for scores in groups)
    freedom = sum(len(scores) - 1 for scores in groups)
    if not squares:  # there is no such unit
        return [scores * np.nan for scores in groups]
    return [scores / np.sqrt(squares / freedom) for scores in groups]


def normalized(scores: Any, task: str, scale: Scale) -> Any:
    low, high = scale[task]
    return (scores - low) / (high - low)


def difference(tasks: Sequence[Groups], weights: Sequence[float], paired: bool) -> stats.Difference:
    """A weighted sum of the arms' means, averaged over tasks. Paired arms have the same seeds."""
    seeds = pd.Index(np.concatenate([own.index for groups in tasks for own in groups])).unique()
    scores = [np.array([own.reindex(seeds) for own in groups], dtype=float) for groups in tasks]
    if paired:
        return stats.contrast_over_tasks(
            [stats.weighted_sum(weights, s)[None] for s in scores], [1]
        )
    return stats.contrast_over_tasks(scores, weights)
