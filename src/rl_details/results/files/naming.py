"""Giving each run a task and a seed, and refusing runs that cannot be seeds of one experiment."""

import re
from pathlib import Path

from rl_details.results.files.options import Options
from rl_details.results.files.patterns import ENV_ID
from rl_details.results.scoring import Curve, grouped
from rl_details.tabular.errors import UnclearError

SEED = re.compile(r"(?:seed|run)[-_=]?(\d+)", re.IGNORECASE)
CLEANRL = re.compile(r"([^/\\]+?)__([^/\\]+)__(\d+)__\d{9,}")  # task, experiment and seed
SETTING = re.compile(
    r"(?!s=|seed|run|trial|rep|id)\b([a-z]+)=([^,/\\_ ]+)"
)  # as Ray Tune writes it
SAY = "Give a glob that matches each run once, or a pattern with {arm}, {task} and {seed}."


def identify(runs: list[Curve], options: Options) -> None:
    """Fill in what no pattern or column has said, where the names leave no doubt."""
    for run in runs:
        if named := CLEANRL.search(run.run):
            run.task, run.seed = run.task or named[1], run.seed or named[3]
    _refuse_unnamed_tasks(runs, options)
    for own in grouped(runs, lambda run: run.arm):
        _fill_tasks(own, runs)
    for own in grouped(runs, lambda run: (run.arm, run.task)):
        if unnamed := [run for run in own if not run.seed]:
            _fill_seeds(unnamed)
        for run in own:
            if re.fullmatch(r"[0-9]{1,18}(\.0+)?", str(run.seed)):
                run.seed = int(str(run.seed).partition(".")[0])
        for first, *others in grouped(own, lambda run: run.seed):
            if others and first.files == others[0].files:
                raise ValueError(f"{first.arm} has seed {first.seed} twice, spelt in two ways")
            if others:
                raise UnclearError(
                    f"{first.run} and {others[0].run} are both seed {first.seed} of {first.arm}. "
                    + SAY
                )
    if not all(isinstance(run.seed, int) for run in runs):
        for run in runs:
            run.seed = str(run.seed)


def _refuse_unnamed_tasks(runs: list[Curve], options: Options) -> None:
    unnamed = [run for run in runs if not run.task]
    cells = list(dict.fromkeys(run.env_column for run in unnamed if run.env_column))
    if len({text for _, text in cells}) > 1:
        title = cells[0][0]
        raise UnclearError(
            f"column {title} has several values, such as {cells[0][1]!r} and {cells[1][1]!r}. If "
            f"they are tasks, give --task {title}; if not, give --ignore {title}",
            task=title,
        )
    ids = {found[-1]: run for run in unnamed if (found := re.findall(ENV_ID, run.run))}
    named = {run.task for run in runs if re.fullmatch(ENV_ID, run.task)}
    if ids and len({*ids, *named}) > 1 and not options.ignores("env"):
        task, run = next(iter(ids.items()))
        before, _, after = run.run.rpartition(task)
        folder = before[: len(before) - len(re.split(r"[/\\]", before)[-1])]
        field = "*env={task}*" if before.endswith("env=") else "*{task}*"
        example = folder + field + "/*" * len(re.findall(r"[/\\]", after))
        raise UnclearError(
            f"The runs' names have several tasks: {', '.join(sorted({*ids, *named}))}. Say where "
            f"the task is with a pattern, such as '{run.arm}={example}'. If they are one task, "
            "give --ignore env."
        )


def _fill_tasks(own: list[Curve], runs: list[Curve]) -> None:
    """Runs that name no task are on the only one that is named."""
    known = list({run.task: 0 for run in own if run.task} or {r.task: 0 for r in runs if r.task})
    for run in own:
        if not run.task and len(known) > 1:
            why = f" ({run.notes[0]})" if not len(run.steps) else ""
            raise UnclearError(
                f"{run.run} names no task{why}, and other runs are on {', '.join(known)}. Say "
                "where the task is with a pattern, such as 'logs/{arm}/{task}/seed{seed}'."
            )
        run.task = run.task or next(iter(known), "")


def _fill_seeds(runs: list[Curve]) -> None:
    """A seed is the number after "seed", the only number that differs, or the run's name."""
    names = _differing_parts([run.run for run in runs]) if len(runs) > 1 else [runs[0].run]
    _refuse_other_than_seeds(runs, names)
    numbers = [re.findall(r"\d+", name) for name in names]
    varying = [place for place in zip(*numbers, strict=False) if len(set(place)) > 1]
    seeds = ["".join(re.findall(r"(?i)seed[-_=]?(\d+)", name)[-1:]) for name in names]
    if not all(seeds):
        after_run = ["".join(SEED.findall(name)[-1:]) for name in names]
        for seeds in [after_run, list(varying[0]) if len(varying) == 1 else [""], names]:
            if all(seeds) and len({seed.lstrip("0") for seed in seeds}) == len(runs):
                break
    for run, seed in zip(runs, seeds, strict=True):
        run.seed = seed


def _differing_parts(paths: list[str]) -> list[str]:
    """Each path without the folders and the file name that all share."""
    parts = [Path(path).parts for path in paths]
    shared = set(parts[0]).intersection(*parts)
    names = ["/".join(part for part in own if part not in shared) for own in parts]
    return [name or Path(path).name for name, path in zip(names, paths, strict=True)]


def _refuse_other_than_seeds(runs: list[Curve], names: list[str]) -> None:
    words = [name.replace("_", " ").lower() for name in names]
    numbers = [tuple(re.findall(r"\d+", name)) for name in words]
    are_counted = len(set(numbers)) > 1 or all(re.search(r" \d+(\.\w+)?$", name) for name in words)
    first_with: dict[tuple[str, ...], int] = {}
    for i, name in enumerate(words):
        other, sign = 0, ""
        if are_counted and numbers[i] and (other := first_with.setdefault(numbers[i], i)) != i:
            sign = "have the same number, so they may be one run's logs, or runs of two experiments"
        elif SETTING.findall(name) != SETTING.findall(words[0]):
            other, sign = 0, "differ in a setting, and not only in their seeds"
        elif _is_evaluation(name) != _is_evaluation(words[0]):
            other, sign = 0, "look like the logs of training and of evaluation"
        if sign:
            raise UnclearError(f"{runs[other].run} and {runs[i].run} {sign}. {SAY}")


def _is_evaluation(name: str) -> bool:
    return bool(re.search(r"\b(eval|evaluations?|test)(\b|\d)", name))
