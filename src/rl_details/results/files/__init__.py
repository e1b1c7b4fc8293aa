"""Comparing runs that are already on disk, whatever trained them."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import pandas as pd

from rl_details.results import folders, scoring
from rl_details.results.comparisons import against
from rl_details.results.completeness import At, Failed
from rl_details.results.direction import direction
from rl_details.results.files import advice, stored
from rl_details.results.files.options import Options, listed
from rl_details.results.files.reading import Arms, read_runs
from rl_details.results.question import Question, answered
from rl_details.results.scales import Reference
from rl_details.results.scoring import Curve, grouped
from rl_details.results.store import Results, as_stored, own_manifest
from rl_details.tabular.errors import UnclearError

# Stable-Baselines3's names for returns, in its Monitor files and its evaluations.
RETURNS = ("r", "results")


def compare_files(
    arms: Arms,
    *,
    score: str | Sequence[str] = (),
    step: str | Sequence[str] = (),
    arm: str | None = None,
    task: str | None = None,
    seed: str | None = None,
    where: str | Sequence[str] | Mapping[str, Any] = (),
    ignore: str | Sequence[str] = (),
    wide: bool = False,
    restart: str | None = None,
    baseline: str | None = None,
    paired: bool | None = None,
    margin: float = 0.0,
    higher_is_better: bool | None = None,
    failed: Failed = None,
    at: At = None,
    reference: Reference | None = None,
    normalized: bool = False,
    decimal: str | None = None,
    encoding: str = "utf-8",
) -> Results:
    """Compare each arm's runs with the baseline's.

    ``arms`` gives each arm's folder, glob or pattern; or is one pattern with ``{arm}``, one table
    or a DataFrame. The keywords are the flags of `rl-details compare`.
    """
    options = Options(
        score=listed(score),
        step=listed(step),
        arm=arm,
        task=task,
        seed=seed,
        where=listed(where),
        ignore=listed(ignore),
        wide=wide,
        restart=restart,
        decimal=decimal,
        encoding=encoding,
    )
    question = Question(
        baseline, paired, margin, higher_is_better, failed, at, reference, normalized
    )
    if isinstance(arms, Mapping):
        against(baseline, list(arms))  # to fail before any reading
    if earlier := stored.answer_beside(arms):
        question = stored.asked_again(earlier, question)

    if earlier and at is None and (results := stored.runs(earlier, options)):
        inputs: Any = [str(Path(str(arms)).resolve())]
    else:
        try:
            runs = read_runs(arms, options)
        except UnclearError as error:
            raise ValueError(_with_example(error, arms, options, question)) from None
        results, inputs = _scored(runs, question), _inputs(arms, runs)
    if earlier:
        for name, about in results.manifest["arms"].items():
            about["higher_is_better"] = stored.higher_is_better(earlier, options, name)
    results.manifest["question"] = asdict(options) | {"inputs": folders.digest(inputs)}
    pairs = stored.pairs(earlier) if earlier and paired is None else None
    return answered(results, question, pairs=pairs, reading=(task, decimal, encoding))


def _scored(runs: list[Curve], question: Question) -> Results:
    if isinstance(question.at, float) and all(run.numbered and run.end <= 1 for run in runs):
        raise ValueError("--at names a step, and these runs have only a final score each")
    scoring.score_runs(runs, question.at)
    if not any(pd.notna(run.score) for run in runs):
        raise ValueError(f"No run has a score. {runs[0].run}: {'; '.join(runs[0].notes)}")
    tasks = grouped(runs, lambda run: run.task)
    curves = [scoring.curves_table(own) for own in tasks]
    tables = {
        "summary": scoring.summary_table(runs),
        "curves": pd.concat([own for own in curves if len(own)] or curves[:1]),
    }
    if len(tasks) == 1:
        tables = {name: table.drop(columns="task") for name, table in tables.items()}
    about = {}
    for own in grouped(runs, lambda run: run.arm):
        names = sorted({run.measure for run in own if len(run.steps)})
        directions = {name in RETURNS or direction(name) for name in names}
        about[own[0].arm] = {
            "config": {},
            "seeds": len(own),
            "numbered": any(run.numbered for run in own),
            "measures": names,
            "higher_is_better": directions.pop() if len(directions) == 1 else None,
        }
    return Results(own_manifest(about), {name: as_stored(name, t) for name, t in tables.items()})


def _inputs(arms: Arms, runs: list[Curve]) -> Any:
    """What makes two questions the same: their paths, whose runs may have grown, or their data."""
    if isinstance(arms, pd.DataFrame):
        return [(run.arm, run.task, run.seed, run.score) for run in runs]
    paths = arms if isinstance(arms, Mapping) else {"": arms}
    return [(name, str(Path(path).expanduser().resolve())) for name, path in paths.items()]


def _with_example(error: UnclearError, arms: Arms, options: Options, question: Question) -> str:
    """The message, with a command line that has been tried, if one is found."""
    settings = error.settings
    for _ in range(4):
        if not settings:
            break
        added: dict[str, Any] = {
            k: [*getattr(options, k), *v] for k, v in settings.items() if k in ("where", "ignore")
        }
        options = replace(options, **settings | added)
        try:
            read_runs(arms, options)
        except ValueError as further:
            settings = getattr(further, "settings", {})
        else:
            given = {k: v for k, v in asdict(options).items() if v != getattr(Options, k)}
            line = advice.command_line(arms, given | question.flags())
            return f"{error}\nThis would work, if it says what you mean:\n  {line}"
    return str(error)
