"""What a worker does: train a stack for a few seconds, and send back where it got to.

Each job carries all that it needs, so any worker can take it, and none needs a shared disk.
"""

import os
import platform
import signal
import threading
import time
import warnings
from dataclasses import dataclass

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec

from rl_details.envs.batched import State
from rl_details.learners.base import Config, Training, one_thread
from rl_details.runs import environment, identity
from rl_details.runs.cache import Run


@dataclass(frozen=True)
class Job:
    token: str  # the same for each job of one stack in one command
    caller: tuple[str, int]  # the machine and the process that sent it
    config: Config
    kind: type[Training]
    seeds: list[int]
    env_spec: EnvSpec
    software: dict[str, str]
    inputs: State
    checkpoint: State | None
    seconds: float


@dataclass(frozen=True)
class Report:
    steps: int
    seconds_a_step: float
    checkpoint: State | None = None
    runs: list[Run] | None = None


# The last few stacks that this process trained. If one's next job comes here, it is not rebuilt.
KEPT = 3
_kept: dict[tuple[str, int], Training] = {}
_first_seen: dict[str, str] = {}  # the source of each module when it was imported
_busy = threading.Lock()  # a Dask worker may have several threads


def this_process() -> tuple[str, int]:
    return platform.node(), os.getpid()


def work(job: Job) -> Report:
    with _busy, one_thread():
        cpu_start = time.process_time()
        training = _kept.pop((job.token, int((job.checkpoint or {}).get("steps", 0))), None)
        while len(_kept) >= KEPT:
            del _kept[next(iter(_kept))]
        training = training or _take_up(job)
        start, first = time.monotonic(), training.steps
        while training.steps < job.config.steps:
            training.advance()
            if time.monotonic() > start + job.seconds:
                break
        pace = (time.monotonic() - start) / max(1, training.steps - first)
        results = training.results() if training.steps >= job.config.steps else None
        spent = float((job.checkpoint or {}).get("cpu_seconds", 0))
        spent += time.process_time() - cpu_start

        if results is None:
            _kept[job.token, training.steps] = training
            progress = {"steps": np.array(training.steps), "cpu_seconds": np.array(spent)}
            return Report(training.steps, pace, training.state() | progress)
        origin = {
            "versions": identity.versions(),
            "cpu": identity.cpu_model(),
            "cpu_seconds": spent / len(results),
        }
        return Report(training.steps, pace, runs=[Run(result, origin) for result in results])


def _take_up(job: Job) -> Training:
    if job.caller != this_process():
        gym.registry[job.env_spec.id] = job.env_spec  # it may exist in the caller's notebook alone
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*Overriding environment")
            refuse_other_software(job.software, job.config)
    training = job.kind(job.config, job.seeds, job.inputs)
    if job.checkpoint:
        training.restore(job.checkpoint)
    return training


def refuse_other_software(expected: dict[str, str], config: Config) -> None:
    env = environment.identify(config.env_id)
    for name, now in identity.sources([*identity.learner_modules(config), *env.modules]).items():
        if _first_seen.setdefault(name, now) != now:
            raise ValueError(f"{name} was edited after a worker imported it. Restart the workers.")
    found = identity.software(config, env)
    if differences := [
        f"{name} is {found.get(name)}, not {wanted}"
        for name, wanted in expected.items()
        if found.get(name) != wanted
    ]:
        raise ValueError(
            f"Refused a worker that would compute other numbers: its {'; its '.join(differences)}. "
            f"Install the same code and versions on {platform.node()}. After editing or patching "
            "code, restart the kernel, or set workers=1."
        )


def die_with(parent: int) -> None:
    """End this process once ``parent`` is gone, however it went. Ctrl-C is left to the parent."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
