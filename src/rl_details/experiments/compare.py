"""Ask your own question: compare any two configs."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from rl_details import stats
from rl_details.experiments.study import Study
from rl_details.experiments.tabulate import analysed, tabulate
from rl_details.learners.base import Config, checked_seeds
from rl_details.present import figures, plots, prose
from rl_details.results import Results
from rl_details.results.comparisons import Comparison
from rl_details.runs.execute import find_or_train


@dataclass(frozen=True, repr=False)
class Answer:
    results: Results

    def __repr__(self) -> str:
        return self._repr_markdown_().replace("`", "").replace("**", "")

    def _repr_markdown_(self) -> str:
        arm, baseline = self.results.arms
        return prose.finding(self.results, arm, baseline)

    @property
    def curves(self) -> pd.DataFrame:
        return self.results.curves

    @property
    def difference(self) -> pd.Series:
        """The row of comparisons.csv: ``.difference``, ``.low``, ``.high``, ``.verdict``, ..."""
        return self.results.comparisons.iloc[0]

    @property
    def figure(self) -> plots.Sheet:
        colors = dict(zip(self.results.arms, [plots.RIGHT, plots.FAULTY], strict=True))
        title = f"{' against '.join(colors)} on {figures.env_name(self.results, colors)}"
        with plots.style():
            return figures.learning(self.results, colors, title)

    def seeds_needed(self, gap: float, *, power: float = 0.8) -> int:
        """How many paired seeds would detect a true difference of ``gap``."""
        pairs = pd.concat(map(self.results.scores, self.results.arms), axis=1).dropna()
        return stats.seeds_needed(pairs.iloc[:, 0], pairs.iloc[:, 1], gap, power=power)


def compare(
    arms: Mapping[str, Config],
    *,
    seeds: int | Iterable[int] = 10,
    margin: float = 0.0,
    workers: int | None = None,
    scheduler: str | None = None,
    runs: str | Path | None = None,
) -> Answer:
    """Train two named configs on the same seeds, and give the first's score minus the second's.

    Runs are cached and can be interrupted, like those of the studies.
    """
    if len(arms) != 2 or not all(name.isidentifier() for name in arms):
        raise ValueError(f"arms must be two configs under one-word names, not {list(arms)}")
    if not margin >= 0:
        raise ValueError(f"margin must be 0 or more, not {margin!r}")
    (arm, first), (baseline, second) = arms.items()
    if first.higher_is_better != second.higher_is_better:
        raise ValueError("The two arms' learners have different kinds of score")
    seeds = sorted(set(checked_seeds(range(seeds) if isinstance(seeds, int) else seeds)))
    found = find_or_train(
        [(first, seeds), (second, seeds)], runs=runs, workers=workers, scheduler=scheduler
    )
    question = Comparison(arm, baseline, "score", margin, True, first.higher_is_better, paired=True)
    trained = {arm: (first, found[0]), baseline: (second, found[1])}
    study = Study("own", {}, [question], [])
    return Answer(analysed(study, tabulate(study, "full", trained, {})))
