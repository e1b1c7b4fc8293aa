"""Running the notebooks through papermill."""

import logging
import os
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import papermill

from rl_details.experiments import experiment, parameters
from rl_details.experiments.study import PROFILES
from rl_details.publishing import kernel, report
from rl_details.runs import progress
from rl_details.runs.paths import cache_folder
from rl_details.studies.catalog import STUDIES, notebooks


def reproduce(
    study: str | None = None,
    profile: str = "quick",
    arms: str | None = None,
    settings: Mapping[str, str] | None = None,
    out: str | None = None,
    runs: str | None = None,
    workers: str | None = None,
    scheduler: str | None = None,
) -> Path:
    """Check every parameter, run the notebooks into ``out``, and return the report's path."""
    parameters.known("profile", profile, PROFILES)
    folder = experiment.checked_out(out or f"figures/{profile}")
    assert folder is not None
    shared: dict[str, Any] = {
        "profile": profile,
        "out": str(folder),
        "runs": str(cache_folder(runs)),
    }
    for name, value in [("workers", workers), ("scheduler", scheduler)]:
        shared[name] = parameters.typed(name, value, experiment.OPTIONS[name])
    jobs = _jobs(study, parameters.names(arms or ""), dict(settings or {}), shared)
    for name in jobs.keys() & STUDIES.keys():
        experiment.choose(STUDIES[name], **jobs[name]).check()

    folder.mkdir(parents=True, exist_ok=True)
    for name in sorted(jobs, key=lambda name: name == "overview"):  # it sums up the others
        print(f"{notebooks()[name].name} ({profile})", file=sys.stderr, flush=True)
        _execute(notebooks()[name], folder, jobs[name])
    done = [folder / path.name for name, path in notebooks().items() if name in jobs]
    return report.write(done, folder / "report.html")


def _execute(notebook: Path, folder: Path, given: dict[str, Any]) -> None:
    # papermill would warn of each field that a notebook accepts without declaring it.
    logging.getLogger("papermill").setLevel(logging.ERROR)
    os.environ[progress.TO_STDERR] = "1"
    target = folder / notebook.name
    source, template = (str(p).replace("{", "{{").replace("}", "}}") for p in (notebook, target))
    try:
        with kernel.client_options() as options:
            papermill.execute_notebook(
                source, template, given, progress_bar=False, stderr_file=sys.stderr,
                request_save_on_cell_execute=False, start_timeout=300, **options,
            )  # fmt: skip
    except papermill.PapermillExecutionError as error:
        raise RuntimeError(f"{target} stopped: {error.ename}: {error.evalue}") from None
    finally:
        del os.environ[progress.TO_STDERR]  # it is meant for this kernel alone


def _jobs(
    study: str | None, arms: list[str], settings: dict[str, str], shared: dict[str, Any]
) -> dict[str, dict[str, Any]]:
    """The parameters of each notebook that is to run."""
    names = [parameters.known("study", study, notebooks())] if study else list(notebooks())
    if settings and study not in STUDIES:
        raise ValueError(f"SET needs a STUDY, one of: {', '.join(STUDIES)}")
    for name in settings.keys() & {"arms", *shared}:
        raise ValueError(f"Give {name} as {name.upper()}= (or --{name}), not in SET")
    if not arms:
        trains = {*STUDIES, "overview"}
        return {name: shared | settings if name in trains else {} for name in names}
    owned = {name: STUDIES[name].arms for name in names if name in STUDIES}
    for arm in arms:
        parameters.known("arm", arm, [known for own in owned.values() for known in own])
    picked = {name: [arm for arm in arms if arm in own] for name, own in owned.items()}
    return {name: shared | settings | {"arms": own} for name, own in picked.items() if own}
