"""How many seeds a comparison would need, from the spread of the runs that it has."""

import pandas as pd

from rl_details import stats
from rl_details.results import aggregates, tasks
from rl_details.results.completeness import settle
from rl_details.results.store import Results


def seeds_needed(results: Results, row: pd.Series, gap: float, power: float) -> int:
    """For a main row of the comparisons. Over tasks, a seed's runs are averaged."""
    runs = results.summary[results.summary.arm.isin([row.arm, row.baseline])]
    runs = settle(runs, row.metric, results.question.get("failed"), any_length=True).runs
    paired, scale, found = row.method == "paired", aggregates.scale_of(results), []
    for task, own in runs.groupby("task") if results.tasks else [("", runs)]:
        both = own.pivot(index="seed", columns="arm", values=row.metric)
        both = both.reindex(columns=[row.arm, row.baseline])
        both = both.dropna() if paired else both
        if both.count().all():
            scores: tasks.Groups = [s.dropna().reset_index(drop=True) for _, s in both.items()]
            if scale:
                scores = [tasks.normalized(s, task, scale) for s in scores]
            elif row.get("task") == tasks.ALL:
                scores = tasks.on_common_scale(scores)
            found.append(scores)
    x, y = (pd.concat([own[i] for own in found], axis=1).dropna().mean(axis=1) for i in (0, 1))
    return stats.seeds_needed(x.to_numpy(), y.to_numpy(), gap, power=power, paired=paired)
