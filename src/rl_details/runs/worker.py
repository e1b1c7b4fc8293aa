"""What a worker does: train a stack for a few seconds, and send back where it got to.

Each job carries all that it needs, so any worker can take it, and none needs a shared disk.
"""

import importlib
import math
import os
import platform
import threading
import time
import warnings
from contextlib import suppress
from dataclasses import dataclass

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec

from rl_details.core.checks import FloatArray
from rl_details.envs.batched import ReplayError, State
from rl_details.learners import running
from rl_details.learners.base import Config, Training, one_thread
from rl_details.runs import environment, identity, recipe, sample
from rl_details.runs.cache import Run
from rl_details.runs.recipe import Recipe


@dataclass(frozen=True)
class Job:
    command: str  # the same for each job of one call of `find_or_train`
    stack: int
    caller: tuple[str, int]  # the machine and the process that sent it
    config: Config
    kind: type[Training]
    seeds: list[int]
    env_spec: EnvSpec
    recipe: Recipe  # what the caller would compute by
    brief_sample: FloatArray  # the caller's, if the worker may have another processor
    inputs: State
    checkpoint: State | None  # unless the recipe resumes, it says only how far the stack is
    seconds: float


@dataclass(frozen=True)
class Report:
    steps: int
    seconds_a_step: float
    checkpoint: State | None = None
    runs: list[Run] | None = None


# The last few stacks that this process trained. If one's next job comes here, it is not rebuilt.
KEPT = 3
_kept: dict[tuple[str, int, int], Training] = {}
_accepted: set[tuple[str, int]] = set()  # the commands' stacks that this process can serve
_busy = threading.Lock()  # a Dask worker may have several threads


def this_process() -> tuple[str, int]:
    return platform.node(), os.getpid()


def work(job: Job) -> Report:
    with _busy, one_thread():
        cpu_start, reached = time.process_time(), int((job.checkpoint or {}).get("steps", 0))
        if job.caller != this_process():
            _prepare(job)
        training = _kept.pop((job.command, job.stack, reached), None) or _take_up(job)
        while len(_kept) >= KEPT:
            del _kept[next(iter(_kept))]
        start, first = time.monotonic(), training.steps
        # One that had to start again goes on to its end, or it might never get there.
        seconds = job.seconds if first == reached else math.inf
        while training.steps < job.config.steps:
            running.advance(training)
            if time.monotonic() > start + seconds:
                break
        pace = (time.monotonic() - start) / max(1, training.steps - first)
        results = running.finish(training) if training.steps >= job.config.steps else None
        spent = float((job.checkpoint or {}).get("cpu_seconds", 0))
        spent += time.process_time() - cpu_start

        if results is None:
            _kept[job.command, job.stack, training.steps] = training
            progress = {"steps": np.array(training.steps), "cpu_seconds": np.array(spent)}
            state = training.state() if job.recipe.resumes else {}
            return Report(training.steps, pace, state | progress)
        origin = {
            "versions": identity.versions(),
            "cpu": identity.cpu_model(),
            "cpu_seconds": spent / len(results),
        }
        return Report(training.steps, pace, runs=[Run(result, origin) for result in results])


def _take_up(job: Job) -> Training:
    """From the checkpoint if that is exact, and otherwise from the start."""
    if job.checkpoint and job.recipe.resumes:
        with suppress(ReplayError):
            training = running.start(job.kind, job.config, job.seeds, job.inputs)
            training.restore(job.checkpoint)
            return training
    return running.start(job.kind, job.config, job.seeds, job.inputs)


def _prepare(job: Job) -> None:
    if module := job.config.env_id.rpartition(":")[0]:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*Overriding environment")
            importlib.import_module(module)
    gym.registry[job.env_spec.id] = job.env_spec  # it may exist in the caller's notebook alone
    request = (job.command, job.stack)
    if request not in _accepted:
        refuse_other_recipe(job.recipe, job.config, job.kind, job.brief_sample)
        _accepted.add(request)


def refuse_other_recipe(
    expected: Recipe, config: Config, kind: type[Training], brief_sample: FloatArray = sample.NONE
) -> None:
    """Raise `ValueError` if this process would not compute what the caller's would."""
    found = recipe.of(config, kind, environment.identify(config), recipe.our_code_now())
    differences = [
        f"{name} is {found.software.get(name)}, not {wanted}"
        for name, wanted in expected.software.items()
        if found.software.get(name) != wanted
    ]
    if not sample.are_alike(found.sample, expected.sample):
        own_brief_sample = sample.take_in_brief_episodes(config, kind)
        if not sample.round_otherwise(own_brief_sample, brief_sample):
            differences.append("short trial run has other numbers")
    if differences:
        raise ValueError(
            f"Refused a worker that would compute other numbers: its {'; its '.join(differences)}. "
            f"Install the same code and versions on {platform.node()}. After editing or patching "
            "code, restart the kernel and any cluster's workers, or set workers=1."
        )
