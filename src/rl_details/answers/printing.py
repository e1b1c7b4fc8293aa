"""An answer in words, in about a screenful."""

from collections.abc import Callable

import pandas as pd

from rl_details import stats
from rl_details.answers import captions, sentences, tables
from rl_details.answers.text import literal, number
from rl_details.results import Results, tasks
from rl_details.results.completeness import LENGTHS_DIFFER
from rl_details.results.planning import seeds_needed

MOST_RUNS, MOST_ROWS, MOST_FAILED = 24, 10, 5  # beyond these, counts take the place of a list


def runs(results: Results) -> str:
    """For runs read from files: what was taken as a run, its length and its score."""
    summary, lines = results.summary, []
    if "run" not in summary:
        return f"{len(summary)} stored runs of {', '.join(results.arms)}"
    is_brief = len(summary) > MOST_RUNS
    is_remarkable = summary.score.isna() | (summary.note != "")
    listed = summary
    if is_brief:  # one run of each arm shows what a run is
        worst_first = summary[is_remarkable].sort_values("score", na_position="first")
        chosen = summary.index.isin(worst_first.index[:MOST_FAILED])
        listed = summary[chosen | ~summary.arm.duplicated()]
    width = listed.run.str.len().max()
    by = ["arm", "task"] if results.tasks and not is_brief else ["arm"]
    for key, own in summary.groupby(by, sort=False):
        count = f"{len(own)} {'run' if len(own) == 1 else 'runs'}"
        if results.tasks and is_brief:
            count += f" on {own.task.nunique()} tasks"
        lines.append(f"{' on '.join(key)}: {count}, {' or '.join(own.source.dropna().unique())}")
        for run in own[own.index.isin(listed.index)].itertuples():
            unit = "points" if results.manifest["arms"][run.arm]["numbered"] else "steps"
            length = f"{run.steps:>12,.12g} {unit}" if summary.points.max() > 1 else ""
            score = "NO SCORE" if pd.isna(run.score) else f"score {run.score:.6g}"
            note = f"  ({run.note})" if run.note else ""
            lines.append(f"  {run.run:<{width}}{length}  {score}{note}")
    if is_brief:
        unlisted = (is_remarkable & ~summary.index.isin(listed.index)).sum()
        noted = f", of which {unlisted} more have a note" if unlisted else ""
        lines.append(f"With --out, summary.csv lists all {len(summary):,} runs{noted}.")
    return "\n".join(lines)


def answer(results: Results, markdown: bool) -> list[str]:
    text: Callable[[str], str] = literal if markdown else str
    rows, lines = results.comparisons, []
    has_scale, is_brief = "aggregates" in results.tables, len(rows) > MOST_ROWS
    if has_scale:
        table = tables.over_tasks(results)
        lines.append(table.markdown() if markdown else f"{table!r}\n")
    for _, row in rows.iterrows():
        task = row.get("task")
        if row.kind != "main" and is_brief:
            continue
        line: str = sentences.sentence(pd.Series(dict(row) | {"note": text(row.note)}), markdown)
        if (
            row.kind == "main"
            and row.verdict == "inconclusive"
            and row.p_value >= 0
            and row.low < row.high
        ):
            line += f" {_runs_that_would_settle(results, row)}"
        if task == tasks.ALL:
            unit = "on that scale" if has_scale else captions.scale_name(results)
            line = f"Mean over all tasks, {unit}: {line}"
        elif task:
            line = f"On {text(task)}: {line}"
        lines.append(line)
        if task == tasks.ALL and is_brief:
            lines.append(_by_task(rows[(rows.arm == row.arm) & (rows.kind != "main")]))
    lines += _corrected_over_arms(rows[rows.kind == "main"], text)
    if not has_scale:  # or else the table has said them
        lines += map(text, captions.settings(results))
    return lines + [text(line) for line in errors(results) + advice(results, rows)]


def _by_task(rows: pd.DataFrame) -> str:
    falls = rows.verdict.isin(sentences.WINNERS) & (rows.p_corrected >= stats.ALPHA)
    counts = rows.verdict.mask(falls, "inconclusive").value_counts()
    listed = ", ".join(f"{verdict} on {count}" for verdict, count in counts.items())
    return f"  Task by task, after Holm's correction: {listed}."


def _corrected_over_arms(rows: pd.DataFrame, text: Callable[[str], str]) -> list[str]:
    """This is said apart from the rows, as none of those depends on a third arm."""
    rows = rows.dropna(subset="p_value")
    rows = rows.assign(holm=stats.holm(rows.p_value))
    fallen = rows[rows.verdict.isin(sentences.WINNERS) & (rows.holm >= stats.ALPHA)]
    listed = " or ".join(f"{text(row.arm)} (p = {row.holm:.2f})" for row in fallen.itertuples())
    said = (
        f"Holm's correction for these {len(rows)} comparisons would leave no verdict on {listed}."
    )
    return [said] if listed else []


def errors(results: Results) -> list[str]:
    """Why a function's runs have no score."""
    summary = results.summary
    if "run" in summary or "note" not in summary:
        return []
    failed = summary[summary[results.question.get("metric", "score")].isna() & (summary.note != "")]
    lines = [f"{run.arm}, seed {run.seed}: {run.note}" for run in failed.itertuples()]
    if len(lines) > MOST_FAILED:
        lines[MOST_FAILED:] = [f"The summary's notes have {len(lines) - MOST_FAILED} more."]
    return lines


def advice(results: Results, rows: pd.DataFrame) -> list[str]:
    """The flags that would settle what is open."""
    lines, notes = [], " ".join(rows.note[rows.verdict == "incomplete"])
    is_files = "run" in results.summary
    if notes:
        flags = ["--failed drop", "--failed SCORE", "--at STEP", "--at end"]
        drop, score, step, end = (
            flags if is_files else ['failed="drop"', "failed=SCORE", "at=STEP", 'at="end"']
        )
        if " runs of " in notes or LENGTHS_DIFFER not in notes:
            lines.append(
                f"To settle it, score each failed run with {score}, or leave them out with {drop}."
            )
        if LENGTHS_DIFFER in notes or "fell short" in notes:
            lines.append(
                f"To compare at one step, give {step}; if the lengths are meant to differ, {end}."
            )
    if rows.verdict.isin(["higher", "lower"]).any():
        flag = "--higher-is-better or --lower-is-better" if is_files else "higher_is_better="
        lines.append(f"The score's name does not say which way is better. Say so with {flag}.")
    if is_files and results.tasks and "aggregates" not in results.tables:
        lines.append(
            "For the IQM and other aggregates, give a scale: --reference FILE or --normalized."
        )
    return lines


def _runs_that_would_settle(results: Results, row: pd.Series) -> str:
    gap = max(abs(row.difference), row.margin) or (row.high - row.low) / 4
    return (
        f"About {seeds_needed(results, row, gap, 0.8):,} fresh runs an arm would detect a true "
        f"difference of {number(gap)} four times in five."
    )
