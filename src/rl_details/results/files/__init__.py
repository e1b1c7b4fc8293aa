"""Comparing runs that are already on disk, whatever trained them."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from rl_details.results import scoring
from rl_details.results.comparisons import against, checked_margin, compare_arms
from rl_details.results.files import finding, formats
from rl_details.results.files.formats import Options
from rl_details.results.scoring import Curve, grouped
from rl_details.results.store import Results, as_stored, own_manifest
from rl_details.tabular.batches import check_options


def named_paths(arguments: Sequence[str]) -> dict[str, str] | str:
    """The command's ``name=path`` arguments, or its lone table. Either side may hold an ``=``."""
    if len(arguments) == 1 and (Path(arguments[0]).is_file() or "=" not in arguments[0]):
        return arguments[0]
    arms = {}
    for argument in arguments:
        splits = [(argument[: m.start()], argument[m.end() :]) for m in re.finditer("=", argument)]
        splits = [(name, path) for name, path in splits if name]
        if not splits:
            raise ValueError(
                f"Give each arm as name=path, not {argument!r}. Put a glob in quotes, as in "
                "'new=logs/new_*'."
            )
        name, path = next((split for split in splits if finding.matches(split[1])), splits[-1])
        if name in arms:
            raise ValueError(f"Two arms are named {name!r}. Put a glob in quotes.")
        arms[name] = path
    return arms


def compare_files(
    arms: Mapping[str, str | Path] | str | Path,
    *,
    score: str | Sequence[str] = (),
    step: str | Sequence[str] = (),
    baseline: str | None = None,
    paired: bool = False,
    margin: float = 0.0,
    higher_is_better: bool = True,
    decimal: str | None = None,
    encoding: str = "utf-8",
) -> Results:
    """Compare each arm's folder or glob of runs with the baseline's, or the arms of one table."""
    check_options(decimal, encoding)
    scores, steps = ([name] if isinstance(name, str) else list(name) for name in (score, step))
    options = Options(scores, steps, decimal, encoding)
    how = {"paired": paired, "margin": checked_margin(margin), "higher_is_better": higher_is_better}
    if isinstance(arms, Mapping):
        against(baseline, list(arms), **how)  # to fail before any reading
        runs = [run for arm, path in arms.items() for run in _arm(arm, str(path), options)]
    else:
        runs = _table(Path(arms), options)
    names = list(dict.fromkeys(run.arm for run in runs))
    questions = against(baseline, names, **how)
    _refuse_unused(options, runs)
    if all(re.fullmatch(r"[0-9]{1,18}(\.0+)?", str(run.seed)) for run in runs):
        for run in runs:
            run.seed = int(str(run.seed).partition(".")[0])

    tasks = _by_task(runs)
    lengths = {own[0].task: scoring.score_together(own) for own in tasks}
    _check_scores(runs, paired)
    summary = scoring.summary_table(runs)
    curves = pd.concat([scoring.curves_table(own) for own in tasks])
    if len(tasks) == 1:
        summary, curves = summary.drop(columns="task"), curves.drop(columns="task")
    rows = compare_arms(summary, questions)
    rows["note"] = [_note(row, runs, lengths) for _, row in rows.iterrows()]

    about = {
        own[0].arm: {"config": {}, "seeds": len(own), "numbered": any(run.numbered for run in own)}
        for own in grouped(runs, lambda run: run.arm)
    }
    tables = {"summary": summary, "curves": curves, "comparisons": rows}
    return Results(own_manifest(about), {name: as_stored(name, t) for name, t in tables.items()})


def _table(path: Path, options: Options) -> list[Curve]:
    try:
        if not path.is_file():
            raise ValueError("not a table; give two or more arms as name=path, or one file")
        runs = formats.table(path, options, needed=["arm", "seed"])
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from error
    return [replace(run, run=f"{run.arm} seed {run.seed}") for run in runs]


def _arm(arm: str, pattern: str, options: Options) -> list[Curve]:
    runs = finding.find_runs(pattern, options)
    if not any(len(run.steps) for run in runs):
        raise ValueError(f"No run of {arm} can be read. {runs[0].run}: {'; '.join(runs[0].notes)}")
    files = grouped(runs, lambda run: run.run)
    for own in files:
        if len({run.arm for run in own}) > 1:
            raise ValueError(f"{own[0].run} holds several arms. Give it alone, without a name.")
        if len({run.seed for run in own}) > 1 and len(files) > len({run.task for run in runs}):
            raise ValueError(
                f"{own[0].run} holds several seeds, so it is not clear what a run is. Give one "
                "table for the arm, or a glob that matches one file for each run."
            )
    finding.identify(runs)
    for own in files:
        for run in own if len(own) > 1 else []:
            run.run += f" seed {run.seed}"
    return [replace(run, arm=arm) for run in runs]


def _refuse_unused(options: Options, runs: list[Curve]) -> None:
    sources = {run.source for run in runs if run.source}
    if options.step and not any(" by " in source for source in sources):
        raise ValueError("--step names a column of a table, and no run was read from one")
    if options.score and sources == {"an array"}:
        raise ValueError("--score names a column or a tag, and a .npy file has neither")


def _by_task(runs: list[Curve]) -> list[list[Curve]]:
    known = list(dict.fromkeys(run.task for run in runs if run.task))
    for run in runs:
        if not run.task and len(known) > 1 and len(run.steps):
            raise ValueError(f"{run.run} names no task, and other runs are on {', '.join(known)}")
        run.task = run.task or (known[0] if known else "")
    return grouped(runs, lambda run: run.task)


def _check_scores(runs: list[Curve], paired: bool) -> None:
    for arm in grouped(runs, lambda run: run.arm):
        if all(np.isnan(run.score) for run in arm):
            why = "; ".join(arm[0].notes)
            raise ValueError(f"No run of {arm[0].arm} has a score. {arm[0].run}: {why}")
    seeds = grouped(runs, lambda run: (run.task, run.seed))
    if paired and max(map(len, seeds)) == 1:
        listed = " and ".join(f"{run.run} has seed {run.seed}" for run in (runs[0], runs[-1]))
        raise ValueError(f"Runs are paired by their seeds, and the arms share none: {listed}")
    for same in seeds:
        if len({run.arm for run in same}) < len(same):
            raise ValueError(f"An arm has seed {same[0].seed} twice, spelt in two ways")
        if paired and len(scored := [run for run in same if np.isfinite(run.score)]) == 1:
            scored[0].notes.append("it has no partner")
            scored[0].score = np.nan


def _note(row: pd.Series, runs: list[Curve], lengths: dict[str, str]) -> str:
    """The comparison's own note, and whatever about its runs a reader must not miss."""
    tasks = [row.task] if row.get("task") in lengths else list(lengths)
    own = [run for run in runs if run.arm in (row.arm, row.baseline) and run.task in tasks]
    notes = [re.sub(r"(; )?\d+ more (runs|seeds) lack a score[^;]*", "", row.note)]
    if cut := [lengths[task] for task in tasks if lengths[task]]:
        notes.append(cut[0] if len(tasks) == 1 else "on some tasks the runs differ in length")
    if lost := [run.run for run in own if np.isnan(run.score)]:
        more = f" and {len(lost) - 5} more" * (len(lost) > 5)
        notes.append(f"left out: {', '.join(lost[:5])}{more}")
    if len(sources := {re.sub(r"\d+ (Monitor file)s?", r"\1s", r.source) for r in own} - {""}) > 1:
        notes.append(f"the scores come from different sources ({', '.join(sorted(sources))})")
    noted = [run for run in own if any(not note.startswith("scored at") for note in run.notes)]
    if remarks := sum(np.isfinite(run.score) for run in noted):
        notes.append(f"see the notes on {remarks} of the runs that were used")
    return "; ".join(filter(None, notes))
