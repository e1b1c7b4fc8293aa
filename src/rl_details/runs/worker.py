"""What a worker does: train a stack for a few seconds at a time, and say how far it is.

A worker never touches the cache, so it needs no shared disk.
"""

import os
import signal
import threading
import time
from dataclasses import dataclass
from importlib import import_module

import numpy as np

from rl_details.envs.batched import State
from rl_details.learners.base import Config, Training, one_thread
from rl_details.runs import identity
from rl_details.runs.cache import Run


class StackLostError(Exception):
    """The worker does not hold the stack that it was asked to go on with."""


@dataclass(frozen=True)
class Start:
    """All that a worker needs to take up a stack."""

    config: Config
    seeds: list[int]
    software: dict[str, str]
    inputs: State
    checkpoint: State | None


@dataclass(frozen=True)
class Report:
    steps: int
    checkpoint: State | None = None
    runs: list[Run] | None = None


@dataclass
class _Held:
    token: str
    config: Config
    training: Training
    cpu_seconds: float = 0.0


_held: list[_Held] = []  # the one stack in this process
_busy = threading.Lock()  # a Dask worker may have several threads


def refuse_other_software(expected: dict[str, str], learner: str, env_id: str) -> None:
    found = identity.software(learner, env_id)
    if differences := [
        f"{name} is {found.get(name)}, not {wanted}"
        for name, wanted in expected.items()
        if found.get(name) != wanted
    ]:
        raise ValueError(
            f"Refused a worker that would compute other numbers: its {'; its '.join(differences)}. "
            "Install the same code and versions there or, after editing code, restart the kernel."
        )


def work(token: str, start: Start | None, seconds: float, checkpoint: bool) -> Report:
    """Train for about ``seconds``. ``start`` is given on the first call for each ``token``."""
    with _busy, one_thread():
        began, deadline = time.process_time(), time.monotonic() + seconds
        if start:
            _held[:] = [_take_up(token, start)]
        if not _held or _held[0].token != token:
            raise StackLostError(token)
        held = _held[0]
        training = held.training
        while training.steps < held.config.steps:
            training.advance()
            if time.monotonic() > deadline:
                break
        results = training.results() if training.steps >= held.config.steps else None
        held.cpu_seconds += time.process_time() - began

        if results:
            _held.clear()
            origin = {
                "versions": identity.versions(),
                "cpu": identity.cpu_model(),
                "cpu_seconds": held.cpu_seconds / len(results),
            }
            return Report(training.steps, runs=[Run(result, origin) for result in results])
        spent = {"cpu_seconds": np.array(held.cpu_seconds)}
        return Report(training.steps, training.state() | spent if checkpoint else None)


def _take_up(token: str, start: Start) -> _Held:
    config, learner = start.config, identity.learner(start.config)
    refuse_other_software(start.software, learner, config.env_id)
    held = _Held(token, config, import_module(learner).Training(config, start.seeds, start.inputs))
    if start.checkpoint:
        held.training.restore(start.checkpoint)
        held.cpu_seconds = float(start.checkpoint["cpu_seconds"])
    return held


def die_with(parent: int) -> None:
    """End this process once ``parent`` is gone, however it went. Ctrl-C is left to the parent."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
