"""From what the user gave to labelled runs, or to a message that says what is unclear."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeAlias

import pandas as pd

from rl_details.results.files import finding, naming, patterns, tables
from rl_details.results.files.options import EPISODES, EVALUATIONS, LABELS, SCORES, Options
from rl_details.results.scoring import Curve, grouped, without_copies
from rl_details.tabular.errors import UnclearError

Source: TypeAlias = str | Path | pd.DataFrame
Arms: TypeAlias = Mapping[str, str | Path] | Source
HOLDS = SCORES | {"r": EPISODES, "results": EVALUATIONS}


def named_paths(arguments: Sequence[str]) -> dict[str, str] | str:
    """The command's ``name=path`` arguments, or its lone table or pattern.

    Either side may hold an ``=``.
    """
    first = arguments[0]
    if len(arguments) == 1 and (Path(first).is_file() or "=" not in first or "{arm}" in first):
        return first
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


def read_runs(arms: Arms, options: Options) -> list[Curve]:
    """Every run, with its arm, task and seed."""
    if isinstance(arms, Mapping):
        if options.arm or options.wide:
            raise ValueError("--arm and --wide are for one table that holds every arm")
        runs = [run for arm, path in arms.items() for run in _named_arm(arm, path, options)]
    elif isinstance(arms, pd.DataFrame) or Path(arms).expanduser().is_file():
        runs = _lone_table(arms, options)
    elif "arm" in patterns.fields(str(arms)) and not options.arm and not options.wide:
        runs = finding.find_runs(str(arms), options)
    else:
        raise ValueError(
            f"{arms}: not a table. Give one file; or two or more arms as name=path; or, without "
            "--arm and --wide, a pattern such as 'logs/{arm}/{task}/seed{seed}'"
        )
    _refuse_unreadable(runs)
    _refuse_unused(runs, options)
    _refuse_shared_files(runs)
    naming.identify(runs, options)
    for same in grouped(runs, lambda run: run.run):
        for run in same if len(same) > 1 or not same[0].run else []:
            on = f" on {run.task}" if len({other.task for other in same}) > 1 else ""
            run.run = f"{run.run or run.arm}{on} seed {run.seed}"
    for condition in [c for c in options.conditions() if c.column in LABELS]:
        held = list(dict.fromkeys(str(getattr(run, condition.column)) for run in runs))
        for value in condition.values:
            if not any(condition._replace(values=[value], is_wanted=True).holds(h) for h in held):
                raise ValueError(f"No run has {condition.column}={value}, only {', '.join(held)}")
        runs = [run for run in runs if condition.holds(str(getattr(run, condition.column)))]
    for own in grouped([run for run in runs if len(run.steps)], lambda run: run.task):
        _refuse_unlike(own, options)
    return without_copies(runs)


def _lone_table(source: Source, options: Options) -> list[Curve]:
    table = source if isinstance(source, pd.DataFrame) else Path(source).expanduser()
    name = "The DataFrame" if isinstance(table, pd.DataFrame) else table
    try:
        return tables.read(table, options, needed=["arm", "seed"])
    except UnclearError as error:
        raise UnclearError(f"{name}: {error}", **error.settings) from None
    except ValueError as error:
        raise ValueError(f"{name}: {error}") from error


def _named_arm(arm: str, path: str | Path, options: Options) -> list[Curve]:
    if not isinstance(path, str | Path) or "{arm}" in str(path):
        raise ValueError(f"{arm} needs a path without {{arm}}. Give a DataFrame or that alone.")
    runs = finding.find_runs(str(path), options)
    for own in grouped(runs, lambda run: run.run):
        if len({run.arm for run in own}) > 1:
            raise ValueError(f"{own[0].run} holds several arms. Give it alone, without a name.")
    return [replace(run, arm=arm) for run in runs]


def _refuse_unreadable(runs: list[Curve]) -> None:
    """An arm whose files are all empty has failed. One that cannot be read is a mistake."""
    for own in grouped(runs, lambda run: run.arm):
        broken = [run for run in own if run.error]
        if not any(len(run.steps) for run in (own if broken else runs)):
            run = (broken or own)[0]
            raise UnclearError(
                f"No run of {run.arm} can be read. {run.run}: {'; '.join(run.notes)}",
                **getattr(run.error, "settings", {}),
            )


def _refuse_shared_files(runs: list[Curve]) -> None:
    readers: dict[Path, Curve] = {}
    for run in runs:
        for path in run.files:
            first = readers.setdefault(path.resolve(), run)
            if first.arm != run.arm:
                raise UnclearError(
                    f"{path} is in both {first.arm} and {run.arm}. Narrow the globs, so that each "
                    "run is in one arm, or give one pattern with {arm}."
                )


def _refuse_unused(runs: list[Curve], options: Options) -> None:
    sources = {run.source for run in runs if len(run.steps)}
    from_tables = {source for source in sources if source.startswith("column ")}
    for flag in ["step", "task", "seed"]:
        if getattr(options, flag) and not from_tables:
            raise ValueError(f"--{flag} names a column of a table, and no run was read from one")
    if sources - from_tables and any(c.column not in LABELS for c in options.conditions()):
        raise ValueError("--where picks a table's rows, and some runs are not in tables")
    if options.score and "an array" in sources and "score" not in options.score:
        raise ValueError(
            "--score names a column or a tag, and a .npy file has neither. To read arrays beside "
            "other files, add --score score"
        )


def _refuse_unlike(runs: list[Curve], options: Options) -> None:
    """The runs of one task must record the same thing, along the same axis."""
    curves = [run for run in runs if len(run.steps) > 1 or not run.numbered]
    if len(axes := {run.numbered: run.run for run in curves}) > 1:
        raise ValueError(
            f"{axes[False]} has steps and {axes[True]} has none, so their lengths cannot be "
            "matched. Give both as tables with a step column."
        )
    kinds = {HOLDS[run.measure]: run for run in runs if HOLDS.get(run.measure)}
    if len(kinds) > 1 and not options.score:
        said = [f"{run.run} holds {kind} ({run.source})" for kind, run in kinds.items()]
        held = {run.measure for run in runs}
        raise UnclearError(
            f"{', and '.join(said)}. Those differ even for one agent. Name with --score one that "
            "every run has, or each of them if they are meant to be compared",
            score=[name for name in HOLDS if name in held],
        )
