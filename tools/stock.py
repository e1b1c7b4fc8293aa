"""`make stock`: train other libraries' own learners, each in its pinned environment.

Each finished run is kept in the run cache, so the command resumes. An arm that is whole, and was
trained by committed code, becomes a block for `make publish`.
"""

import json
import subprocess
import sys
import tempfile
from dataclasses import asdict, replace
from pathlib import Path

import joblib
import pandas as pd
import typer

from rl_details.answers import sentences
from rl_details.experiments import parameters
from rl_details.experiments.analysis import analysed
from rl_details.experiments.study import Study
from rl_details.experiments.tabulate import tabulate
from rl_details.learners.base import Count, Result
from rl_details.libraries import StockConfig
from rl_details.results import Results
from rl_details.results.names import known
from rl_details.runs import identity
from rl_details.runs.cache import Run
from rl_details.runs.paths import cache_folder
from rl_details.studies import libraries
from scoreboard import environments
from tools import queue

ENVIRONMENTS = {"stable-baselines3": "on-policy", "d3rlpy": "d3rlpy-2.5.0"}
# With a library's pins, these files decide what its runs compute.
CODE = [
    "scoreboard/train.py",
    "src/rl_details/envs/behaviours.py",
    "src/rl_details/libraries/for_d3rlpy.py",
    "src/rl_details/libraries/stock_d3rlpy.py",
    "src/rl_details/libraries/stock_sb3.py",
]


def tiny(config: StockConfig) -> StockConfig:
    """Shrink a run to a few seconds, for the profile `smoke`."""
    if config.library == "d3rlpy":
        options = config.options | {"data_episodes": 20, "eval_episodes": 2}
        return replace(config, total_steps=8, options=options)
    return replace(config, total_steps=2048)


def files_behind(config: StockConfig) -> list[Path]:
    pins = [environments.pins(name) for name in ["base", ENVIRONMENTS[config.library]]]
    return [*pins, *(environments.ROOT / name for name in CODE)]


def key(config: StockConfig) -> str:
    """Name the runs of ``config``, by all that decides them."""
    texts = [path.read_text(encoding="utf-8") for path in files_behind(config)]
    return identity.digest([repr(config), *texts])


def find_or_train(config: StockConfig, seed: int, python: Path, folder: Path) -> Run:
    """Give one seed's run from ``folder``, which is named by its key. Train it if it is new."""
    path = folder / f"seed-{seed}.json"
    if not path.exists():
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            partial = Path(scratch) / "run.json"
            arguments = [json.dumps(asdict(config)), str(seed), str(partial)]
            environments.run_script(python, "train.py", *arguments, folder=Path(scratch))
            if key(config) != folder.name:
                raise RuntimeError("The stock runs' code was edited while they trained. Run again.")
            commit = identity.commit(*map(str, files_behind(config)))
            made_by = {"commit": commit, "cpu": identity.cpu_model()}
            partial.write_text(json.dumps(json.loads(partial.read_text()) | made_by))
            partial.replace(path)
        print(f"Trained {config.library} on {config.env_id}, seed {seed}", flush=True)

    stored = json.loads(path.read_text())
    curve = pd.DataFrame(stored["curve"])
    result = Result(seed, stored["steps"], stored["score"], curve, metrics=stored["metrics"])
    origin = {name: stored[name] for name in ["commit", "versions", "cpu", "cpu_seconds"]}
    return Run(result, origin)


def train(study: Study, arms: list[str], profile: str, cache: Path, workers: int) -> Results:
    """Train ``arms`` one after another, and compare them."""
    trained = {}
    for name in arms:
        config = study.stock_arms[name].config
        seeds = study.stock_arms[name].seed_range()
        if profile == "smoke":
            config = tiny(config)
            seeds = seeds[:2]
        python = environments.build(ENVIRONMENTS[config.library])
        folder = cache / "stock" / key(config)
        jobs = [joblib.delayed(find_or_train)(config, seed, python, folder) for seed in seeds]
        runs = joblib.Parallel(workers, prefer="threads")(jobs)
        trained[name] = config, runs
        if profile == "full" and all(map(queue.is_committed, runs)):
            queue.store(study, name, config, runs, cache)
            print(f"Ready for `make publish`: {name}", flush=True)
        elif profile == "full":
            print(f"{name} ran on uncommitted code. To publish it, commit and delete {folder}.")
    return analysed(study, tabulate(study, profile, trained, {}))


def main(arms: str = "", profile: str = "", runs: str = "", workers: str = "") -> None:
    study = libraries.STUDY
    names = [known("arm", arm, study.stock_arms) for arm in parameters.names(arms)]
    profile = known("profile", profile or "full", ["smoke", "full"])
    processes = parameters.typed("workers", workers or joblib.cpu_count(), Count)
    results = train(study, names or list(study.stock_arms), profile, cache_folder(runs), processes)
    for _, row in results.comparisons.iterrows():
        metric = sentences.metric_name(row.metric)
        print(f"{row.arm} − {row.baseline}, {metric}: {sentences.gap(row)}, {row.verdict}")


if __name__ == "__main__":
    try:
        typer.run(main)
    except (ValueError, RuntimeError, subprocess.CalledProcessError) as error:
        sys.exit(str(error))
