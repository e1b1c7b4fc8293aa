"""A user's own question, and the tables that answer it, wherever its runs came from."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from rl_details.results import aggregates, scales
from rl_details.results.comparisons import Comparison, against, checked_margin, compare_pairs
from rl_details.results.completeness import At, Failed, at_note, checked_at, checked_failed
from rl_details.results.store import Results, as_stored
from rl_details.results.tasks import Scale


@dataclass
class Question:
    """What the user said about how runs are to be judged."""

    baseline: str | None = None
    paired: bool | None = None
    margin: float = 0.0
    higher_is_better: bool | None = None
    failed: Failed = None
    at: At = None
    reference: scales.Reference | None = None
    normalized: bool = False

    def __post_init__(self) -> None:
        self.margin = float(checked_margin(self.margin))
        self.failed, self.at = checked_failed(self.failed), checked_at(self.at)
        if self.normalized and self.reference is not None:
            raise ValueError("Give --reference or --normalized, not both")

    def flags(self) -> dict[str, Any]:
        """As the command takes them."""
        flags = vars(self) | {"margin": self.margin or None}
        flags["lower_is_better"] = self.higher_is_better is False
        if not isinstance(self.reference, str | Path):
            del flags["reference"]
        return flags


def answered(
    runs: Results,
    question: Question,
    metric: str = "score",
    pairs: Sequence[set[str]] | None = None,
    reading: tuple[str | None, str | None, str] = (None, None, "utf-8"),
) -> Results:
    """The runs with their comparisons and, over several tasks, their means and aggregates.

    ``pairs`` are the arms to pair if the question does not say. ``reading`` is for `scales.read`.
    """
    about = runs.manifest["arms"]
    if question.higher_is_better is not None:
        about = {
            a: own | {"higher_is_better": question.higher_is_better} for a, own in about.items()
        }
    asked = against(question.baseline, runs.arms, metric=metric, margin=question.margin)
    scale = _scale(runs, question, about[asked[0].baseline]["higher_is_better"], reading)
    comparisons = []
    for comparison in asked:
        ours, theirs = about[comparison.arm], about[comparison.baseline]
        is_known = ours["higher_is_better"] == theirs["higher_is_better"]
        share_an_axis = ours.get("numbered", False) == theirs.get("numbered", False)
        is_pair = {comparison.arm, comparison.baseline} in (pairs or [])
        comparisons.append(
            replace(
                comparison,
                paired=is_pair if question.paired is None else question.paired,
                higher_is_better=ours["higher_is_better"] if is_known else None,
                failed=question.failed,
                any_length=question.at is not None or not share_an_axis,
                scale=scale,
                note=at_note(question.at),
            )
        )
        _refuse_unpairable(runs.summary, comparisons[-1])

    settings = vars(question) | {"metric": metric, "baseline": asked[0].baseline}
    settings["reference"] = None if question.normalized else scale
    whole = runs.manifest.get("question", {}) | settings
    results = replace(runs, manifest=runs.manifest | {"arms": about, "question": whole})
    tables = {"comparisons": compare_pairs(runs.summary, comparisons)}
    if runs.tasks:
        tables["tasks"] = aggregates.task_means(results)
    if scale and runs.summary[metric].count():
        tables["aggregates"] = aggregates.table(results)
    return replace(results, tables=runs.tables | {n: as_stored(n, t) for n, t in tables.items()})


def _scale(
    runs: Results, question: Question, higher: bool | None, reading: tuple[Any, Any, str]
) -> Scale | None:
    if question.reference is None and not question.normalized:
        return None
    if not runs.tasks:
        raise ValueError(
            "--reference and --normalized are for runs on several tasks. Say which is which with "
            "--task, or with {task} in a pattern"
        )
    if question.reference is None:
        return {task: [0, 1] for task in runs.tasks}
    return scales.for_tasks(scales.read(question.reference, *reading), runs.tasks, higher)


def _refuse_unpairable(summary: pd.DataFrame, comparison: Comparison) -> None:
    x, y = (summary.seed[summary.arm == arm] for arm in (comparison.arm, comparison.baseline))
    if comparison.paired and not set(x) & set(y):
        raise ValueError(
            f"Runs are paired by their seeds, and the arms share none: {comparison.arm} has "
            f"{x.iloc[0]}, and {comparison.baseline} has {y.iloc[0]}. Say what the seed is with "
            "--seed, or with {seed} in a pattern."
        )
