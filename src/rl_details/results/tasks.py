"""One difference over several tasks, whose scores come in different units."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from rl_details import stats

ALL = "all tasks"  # stands for the task in a row that combines them
Groups = Sequence[pd.Series]  # on one task, each arm's scores by seed


def on_common_scale(groups: Groups) -> Groups:
    """As shares of the task's mean absolute score, to which each arm contributes equally."""
    scale = np.mean([np.nanmean(np.abs(scores)) for scores in groups])
    return [scores / (scale or 1) for scores in groups]


def difference(tasks: Sequence[Groups], weights: Sequence[float], paired: bool) -> stats.Difference:
    """A weighted sum of the arms' means, averaged over tasks. Paired arms have the same seeds."""
    seeds = pd.Index(np.concatenate([own.index for groups in tasks for own in groups])).unique()
    scores = [np.array([own.reindex(seeds) for own in groups], dtype=float) for groups in tasks]
    if paired:
        return stats.contrast_over_tasks([np.dot([weights], own) for own in scores], [1])
    return stats.contrast_over_tasks(scores, weights)
