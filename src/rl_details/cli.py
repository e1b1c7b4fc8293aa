"""The `rl-details` command. Each subcommand imports only what it needs."""

import os
import shutil
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from rl_details.answers.command import compare
from rl_details.audit.command import audit
from rl_details.audit.probing.command import probe
from rl_details.logs.command import estimate
from rl_details.runs.command import Runs, list_runs

app = typer.Typer(
    help="Do small implementation details of reinforcement learning matter?",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
STUDY_COMMANDS = ["reproduce", "figures", "publish", "queue", "runs", "lab"]
STUDY_PACKAGES = ["torch", "mujoco", "gymnasium", "matplotlib", "papermill", "pydantic", "joblib"]


@app.callback()
def set_up_for_studies(context: typer.Context) -> None:
    command = context.invoked_subcommand
    if command not in STUDY_COMMANDS or "--help" in sys.argv:
        return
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
    from rl_details.publishing.publish import draw_figures
    from rl_details.runs.paths import checkout

    draw_figures(Path(out) if out else (checkout() or Path()) / "figures")


@app.command()
def publish(study: Annotated[str, Option(help="Only this study.")] = "", runs: Runs = "") -> None:
    """Merge finished blocks of seeds into figures/, the notebooks and the README."""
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
    from rl_details.experiments import parameters
    from rl_details.learners.base import Count
    from rl_details.publishing.queue import start
    from rl_details.runs.paths import cache_folder
    from rl_details.studies.catalog import STUDIES

    names = [parameters.known("study", study, STUDIES)] if study else list(STUDIES)
    size = parameters.typed("block", block or 10, Count)
    processes = parameters.typed("workers", workers or None, Count | None)
    raise typer.Exit(start(names, cache_folder(runs), size, processes))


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
    from rl_details.publishing.kernel import use_our_kernel

    use_our_kernel()
    arguments = list(context.args)
    for overview in Path().glob("notebooks/00_overview.ipynb"):
        if not any("default_url" in argument for argument in arguments):
            arguments.append(f"--LabApp.default_url=/lab/tree/{overview}")
    os.execv(sys.executable, [sys.executable, "-m", "jupyterlab", *arguments])


app.command()(compare)
app.command()(estimate)
app.command()(audit)
app.command(context_settings={"allow_interspersed_args": False})(probe)
app.command("runs")(list_runs)


def main() -> None:
    try:
        app()
    except (ValueError, OSError, RuntimeError) as error:
        print(f"rl-details: {error}", file=sys.stderr)
        sys.exit(2)
