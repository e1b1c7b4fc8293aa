"""The `rl-details` command. Each subcommand imports only what it needs."""

import os
import shutil
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from rl_details.audit.command import CHECKS, run_apart

app = typer.Typer(
    help="Do small implementation details of reinforcement learning matter?",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
STUDY_PACKAGES = ["torch", "mujoco", "gymnasium", "matplotlib", "papermill", "pydantic", "joblib"]
Runs = Annotated[str, Option(help="The run cache.", show_default="runs")]


def _set_up_for_studies(command: str) -> None:
    if missing := [name for name in STUDY_PACKAGES if not find_spec(name)]:
        raise ValueError(
            f"`rl-details {command}` needs the extra `study` ({', '.join(missing)} not found). "
            'In a clone of the repository, run: pip install ".[study]"'
        )
    sys.path.append(str(Path.cwd()))  # a notebook's kernel finds `module:Id` environments there too


@app.command()
def reproduce(
    study: Annotated[str, Option(help="A notebook's name without its number.")] = "",
    profile: Annotated[str, Option(help="published, smoke, quick or full.")] = "quick",
    arms: Annotated[str, Option(help="Only these arms, with commas or spaces between.")] = "",
    settings: Annotated[
        list[str] | None, Option("--set", help="name=value, such as 'gamma=0.9 seeds=3'.")
    ] = None,
    out: Annotated[str, Option(help="Where to write.", show_default="figures/PROFILE")] = "",
    runs: Runs = "",
    workers: Annotated[str, Option(help="How many processes.", show_default="all cores")] = "",
    scheduler: Annotated[str, Option(help="A Dask scheduler's address.")] = "",
) -> None:
    """Run the notebooks, training whatever the cache lacks, and write figures and a report."""
    _set_up_for_studies("reproduce")
    from rl_details.experiments import parameters
    from rl_details.publishing.reproduce import reproduce

    changes = parameters.assignments(" ".join(settings or []))
    report = reproduce(
        study, profile or "quick", arms, changes, out, runs, workers or None, scheduler or None
    )
    print(f"Wrote {report}, with the figures, data and notebooks beside it.")


@app.command()
def figures(
    out: Annotated[str, Option(help="Where to write.", show_default="figures")] = "",
) -> None:
    """Redraw the published figures from the published data."""
    _set_up_for_studies("figures")
    from rl_details.publishing.publish import draw_figures
    from rl_details.runs.paths import checkout

    draw_figures(Path(out) if out else (checkout() or Path()) / "figures")


@app.command()
def publish(study: Annotated[str, Option(help="Only this study.")] = "", runs: Runs = "") -> None:
    """Merge finished blocks of seeds into figures/, the notebooks and the README."""
    _set_up_for_studies("publish")
    from rl_details.experiments import parameters
    from rl_details.publishing.publish import publish
    from rl_details.studies.catalog import STUDIES

    publish([parameters.known("study", study, STUDIES)] if study else STUDIES, runs)


@app.command()
def queue(
    study: Annotated[str, Option(help="Only this study.")] = "",
    block: Annotated[str, Option(help="How many seeds of an arm at a time.")] = "10",
    runs: Runs = "",
    workers: Annotated[str, Option(help="How many processes.", show_default="all cores")] = "",
) -> None:
    """Train the planned seeds that are not yet published, from a clean worktree of HEAD."""
    _set_up_for_studies("queue")
    from rl_details.experiments import parameters
    from rl_details.learners.base import Count
    from rl_details.publishing.queue import start
    from rl_details.runs.paths import cache_folder
    from rl_details.studies.catalog import STUDIES

    names = [parameters.known("study", study, STUDIES)] if study else list(STUDIES)
    size = parameters.typed("block", block or 10, Count)
    processes = parameters.typed("workers", workers or None, Count | None)
    raise typer.Exit(start(names, cache_folder(runs), size, processes))


@app.command("runs")
def list_runs(
    prune: Annotated[bool, Option("--prune", help="Delete what is stale.")] = False, runs: Runs = ""
) -> None:
    """List what the run cache holds."""
    _set_up_for_studies("runs")
    import pandas as pd

    from rl_details.runs import listing
    from rl_details.runs.paths import cache_folder

    root = cache_folder(runs)
    if prune:
        print(f"Removed {len(listing.prune(root))} stale entries.")
    rows = listing.survey(root)
    print(pd.DataFrame(rows).to_string(index=False) if rows else f"Nothing is cached in {root}.")


@app.command()
def init(folder: Annotated[Path, Argument(help="Where to put them.")]) -> None:
    """Copy out the notebooks and the published figures and data, to explore."""
    from rl_details.runs import paths

    copies = {"notebooks": paths.notebooks(), "figures": paths.published_data().parent}
    for name in copies:
        if (folder / name).exists():
            raise ValueError(f"{folder / name} exists already, and init overwrites nothing")
    for name, source in copies.items():
        shutil.copytree(
            source, folder / name, ignore=shutil.ignore_patterns(".*", "smoke", "quick", "full")
        )
    print(f"Copied to {folder}. With the extra `study`, `rl-details lab` there opens them.")


@app.command(context_settings={"allow_extra_args": True, "ignore_unknown_options": True})
def lab(context: typer.Context) -> None:
    """Open the overview in JupyterLab, on our kernel. Further arguments go to JupyterLab."""
    _set_up_for_studies("lab")
    from rl_details.publishing.kernel import use_our_kernel

    use_our_kernel()
    arguments = list(context.args)
    for overview in Path().glob("notebooks/00_overview.ipynb"):
        if not any("default_url" in argument for argument in arguments):
            arguments.append(f"--LabApp.default_url=/lab/tree/{overview}")
    os.execv(sys.executable, [sys.executable, "-m", "jupyterlab", *arguments])


@app.command()
def compare(
    arms: Annotated[
        list[str],
        Argument(help="name=folder or name=glob for each arm; or one table: arm, seed, score."),
    ],
    score: Annotated[
        list[str] | None, Option(help="Its column or tag. Repeat it if the arms' names differ.")
    ] = None,
    step: Annotated[list[str] | None, Option(help="A table's column of steps.")] = None,
    baseline: Annotated[str | None, Option(help="An arm.", show_default="the last")] = None,
    paired: Annotated[bool, Option("--paired", help="Pair runs by their seeds.")] = False,
    margin: Annotated[float, Option(help="A difference too small to care about.")] = 0.0,
    lower_is_better: Annotated[bool, Option("--lower-is-better", help="As for a cost.")] = False,
    as_json: Annotated[bool, Option("--json", help="Print the comparisons as a list.")] = False,
    out: Annotated[Path | None, Option(help="A folder for figures, tables and data.")] = None,
    decimal: Annotated[str | None, Option(help="A CSV's decimal mark.")] = None,
    encoding: Annotated[str, Option(help="A CSV's text encoding.")] = "utf-8",
) -> None:
    """Is the difference between your runs real, or is it the seeds?"""
    from rl_details.present.answers import Answer, check_out
    from rl_details.results.files import compare_files, named_paths

    if out:
        check_out(out)
    results = compare_files(
        named_paths(arms), score=score or (), step=step or (), baseline=baseline, paired=paired,
        margin=margin, higher_is_better=not lower_is_better, decimal=decimal, encoding=encoding,
    )  # fmt: skip
    answer = Answer(results)
    print(answer.runs(), end="\n\n", file=sys.stderr if as_json else sys.stdout)
    print(answer.to_json() if as_json else repr(answer).replace("−", "-"))
    if out and not answer.save(out):
        print(
            f"Wrote the tables to {out}, but no figures: those need `pip install matplotlib`.",
            file=sys.stderr,
        )


@app.command()
def estimate(
    log: Annotated[
        Path, Argument(help="CSV or Parquet: episode, reward, behavior_prob, target_prob.")
    ],
    gamma: Annotated[float | None, Option(help="The discount; needed unless --one-step.")] = None,
    column: Annotated[
        list[str] | None,
        Option(help="Your name for one, as in reward=click or behavior_log_prob=logp."),
    ] = None,
    one_step: Annotated[bool, Option("--one-step", help="Each row is an episode.")] = False,
    as_json: Annotated[bool, Option("--json", help="Print one JSON object.")] = False,
    ended_episodes: Annotated[str, Option(help="keep, or drop as RLlib does.")] = "keep",
    epsilon: Annotated[float, Option(help="Mix the target with a uniform policy.")] = 0.0,
    n_actions: Annotated[int | None, Option(help="How many actions, for --epsilon.")] = None,
    confidence: Annotated[float, Option(help="Of the interval.")] = 0.95,
    resamples: Annotated[int, Option(help="Of the bootstrap; 0 for no interval.")] = 500,
    seed: Annotated[int, Option(help="Of the bootstrap.")] = 0,
    decimal: Annotated[str | None, Option(help="The CSV's decimal mark.")] = None,
    encoding: Annotated[str, Option(help="The CSV's text encoding.")] = "utf-8",
) -> None:
    """Estimate a target policy's value from a log, by weighted importance sampling."""
    from rl_details import logs

    if gamma is None and not one_step:
        raise typer.BadParameter("give the discount, such as 0.99", param_hint="--gamma")
    columns = dict(pair.split("=", 1) for pair in column or [] if "=" in pair)
    if len(columns) < len(column or []):
        raise ValueError(f"--column names each column once, as in reward=click; not {column}")
    ended: Any = ended_episodes
    found = logs.estimate(
        log, 1.0 if gamma is None else gamma, ended_episodes=ended, epsilon=epsilon,
        n_actions=n_actions, confidence=confidence, resamples=resamples, seed=seed,
        decimal=decimal, encoding=encoding, columns=columns, one_step=one_step,
    )  # fmt: skip
    print(found.to_json() if as_json else found)


@app.command()
def audit(
    check: Annotated[str, Argument(help=f"One of {', '.join(CHECKS)}.")],
    target: Annotated[str, Argument(help="my_file.py:my_function, or module:function.")],
    form: Annotated[str | None, Option(help="gae: flags, dones, starts or masked.")] = None,
    one_env: Annotated[
        bool | None, Option(help="gae, n_step, reward_scaler: it takes flat arrays.")
    ] = None,
    one_episode: Annotated[
        bool | None, Option(help="gae, n_step, returns_to_go: a batch never spans episodes.")
    ] = None,
    bootstrap_timeouts: Annotated[
        bool | None, Option(help="gae, n_step, collector: no, if the limit is in the task.")
    ] = None,
    shared_statistics: Annotated[
        bool | None, Option(help="reward_scaler: no, if each environment has its own.")
    ] = None,
    scale: Annotated[float | None, Option(help="returns_to_go: the constant divisor.")] = None,
    gamma: Annotated[float | None, Option(help="returns_to_go: the discount.")] = None,
    autoreset: Annotated[
        str | None, Option(help="collector: next_step, same_step or disabled.")
    ] = None,
    cell: Annotated[str | None, Option(help="recurrent: your cell, beside the target.")] = None,
    input_size: Annotated[int | None, Option(help="recurrent: of your cell.")] = None,
    state_size: Annotated[int | None, Option(help="recurrent: of your cell.")] = None,
) -> None:
    """Check a function for the known faults.

    Exits 0 if it passes, 1 if it fails, and 2 if it cannot be loaded or called.
    """
    report = run_apart(**locals())
    print(report)
    raise typer.Exit(0 if report.passed else 1)


@app.command(context_settings={"allow_interspersed_args": False})
def probe(
    command: Annotated[
        list[str], Argument(help="After --, what trains your agent, with {env} for the id.")
    ],
    actions: Annotated[str, Option(help="discrete or continuous.")] = "discrete",
    memory: Annotated[bool, Option("--memory", help="Also test a recurrent agent.")] = False,
    as_json: Annotated[bool, Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Name a training script's faults, from the actions that its agent learns.

    For example: rl-details probe -- python ppo.py --env-id {env}

    Exits 0 for a pass, 1 for a fault, 2 if the script failed, and 3 if it learned too little.
    """
    from rl_details.audit.probing.script import probe_script

    kind: Any = actions
    report = probe_script(command, kind, memory)
    print(report.to_json() if as_json else report)
    raise typer.Exit(3 if report.undecided else 0 if report.passed else 1)


def main() -> None:
    try:
        app()
    except (ValueError, OSError, RuntimeError) as error:
        print(f"rl-details: {error}", file=sys.stderr)
        sys.exit(2)
