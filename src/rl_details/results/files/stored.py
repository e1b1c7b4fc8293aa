"""Reading back the summary.csv of an earlier answer, whose other files say how it was judged."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

from rl_details.results.direction import direction
from rl_details.results.files.options import Options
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


def runs(earlier: Results, options: Options) -> Results | None:
    """Its runs as they were scored, unless the options ask for another reading of the table."""
    if replace(options, score=(), step=(), where=(), ignore=()) != Options() or any(
        [options.step, options.where, options.ignore, len(options.score) > 1]
    ):
        return None
    rows, is_own = earlier.comparisons, earlier.manifest["study"] == "own"
    judged = rows.metric.iloc[0] if is_own and len(rows) else "score"
    metric = options.score[0] if options.score else judged
    if metric not in earlier.summary:
        return None

    higher = direction(metric)
    winners = rows[(rows.metric == metric) & rows.verdict.isin(["better", "worse"])]
    if len(winners):
        higher = bool((winners.difference.iloc[-1] > 0) == (winners.verdict.iloc[-1] == "better"))
    about = {
        arm: {"higher_is_better": higher} | earlier.manifest["arms"][arm] for arm in earlier.arms
    }
    if metric != judged:
        about = {arm: entry | {"higher_is_better": higher} for arm, entry in about.items()}
    summary = earlier.summary.assign(score=earlier.summary[metric])
    return Results(own_manifest(about), {"summary": summary, "curves": earlier.curves})
