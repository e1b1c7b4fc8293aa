"""Reading back the summary.csv of an earlier answer, whose other files say how it was judged."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

from rl_details.results.direction import direction
from rl_details.results.files.options import Options
from rl_details.results.names import known
from rl_details.results.question import Question
from rl_details.results.store import Results, own_manifest


def answer_beside(source: Any) -> Results | None:
    if not isinstance(source, str | Path) or (path := Path(source)).name != "summary.csv":
        return None
    try:
        is_ours = {"format_version", "arms"} <= set(
            json.loads(path.with_name("manifest.json").read_bytes())
        )
    except (FileNotFoundError, ValueError):
        return None
    is_answer = is_ours and path.is_file() and path.with_name("comparisons.csv").exists()
    return Results.load(path.parent) if is_answer else None


def asked_again(earlier: Results, question: Question) -> Question:
    """With the earlier answer's settings wherever the user has given none."""
    if earlier.manifest["study"] != "own" or earlier.comparisons.empty:
        return question
    asked, row = earlier.manifest.get("question", {}), earlier.comparisons.iloc[-1]
    has_scale = question.reference is not None or question.normalized
    return replace(
        question,
        baseline=question.baseline or row.baseline,
        margin=question.margin or row.margin,
        failed=asked.get("failed") if question.failed is None else question.failed,
        at=question.at or asked.get("at"),
        reference=question.reference if has_scale else asked.get("reference"),
        normalized=question.normalized if has_scale else asked.get("normalized", False),
    )


def pairs(earlier: Results) -> list[set[str]]:
    """The arms that were paired by their seeds."""
    rows = earlier.comparisons
    return [{row.arm, row.baseline} for row in rows[rows.method == "paired"].itertuples()]


def _metric(earlier: Results, options: Options) -> tuple[str, bool]:
    """The column to compare, and whether the earlier answer was about it."""
    rows, is_own = earlier.comparisons, earlier.manifest["study"] == "own"
    judged = rows.metric.iloc[0] if is_own and len(rows) else "score"
    metric = options.score[0] if options.score else judged
    return metric, metric == judged


def higher_is_better(earlier: Results, options: Options, arm: str) -> bool | None:
    """As it was stored, as a stored verdict shows, or as the column's name says."""
    metric, was_judged = _metric(earlier, options)
    entry, rows = earlier.manifest["arms"].get(arm, {}), earlier.comparisons
    if was_judged and "higher_is_better" in entry:
        return entry["higher_is_better"]
    for row in rows[(rows.metric == metric) & rows.verdict.isin(["better", "worse"])].itertuples():
        return bool((row.difference > 0) == (row.verdict == "better"))
    return direction(metric)


def runs(earlier: Results, options: Options) -> Results | None:
    """Its runs as they were scored, unless the options ask for another reading of the table."""
    metric, _ = _metric(earlier, options)
    asked = [options.step, options.arm, options.task, options.seed, options.wide]
    if any(asked) or len(options.score) > 1 or metric not in earlier.summary:
        return None
    summary = earlier.summary.assign(score=earlier.summary[metric])
    curves = earlier.curves
    for condition in options.conditions():
        column = summary[known("column", condition.column, list(summary))]
        summary = summary[column.astype(str).map(condition.holds)].reset_index(drop=True)
    if options.where:
        run = [name for name in ["arm", "task", "seed"] if name in summary]
        curves = curves.merge(summary[run]) if len(curves) else curves
    unlisted = {"config": {}, "numbered": False}  # an arm that the user has added to the file
    about = {arm: dict(earlier.manifest["arms"].get(arm, unlisted)) for arm in summary.arm.unique()}
    return Results(own_manifest(about), {"summary": summary, "curves": curves})
