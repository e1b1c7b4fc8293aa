"""A command that trains in a process of its own, so that a test can stop it."""

import multiprocessing
import os
import resource
import signal
import time
from contextlib import suppress
from dataclasses import replace

import psutil

from rl_details.learners import ppo
from rl_details.runs import execute
from rl_details.runs.tabulate import tabulate
from rl_details.studies.plan import Study

# Each command is forked from a process that has imported torch, which takes longer than it trains.
PROCESSES = multiprocessing.get_context("forkserver")
PROCESSES.set_forkserver_preload([__name__, "rl_details.studies.catalog"])


def train(cache, out, log, workers, scheduler, largest_file):
    """It reports and checkpoints after every update."""
    os.setsid()
    os.dup2(os.open(log, os.O_WRONLY), 2)
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job ignores it
    if largest_file:
        resource.setrlimit(resource.RLIMIT_FSIZE, (largest_file, largest_file))
    execute.REPORT_SECONDS = execute.CHECKPOINT_SECONDS = 0

    config = ppo.Config(total_steps=640, rollout_steps=8, minibatches=2, epochs=1, time_limit=12)
    arms = {"a": config, "b": replace(config, bootstrap_timeouts=False)}
    requests = [(one, range(3)) for one in arms.values()]
    runs = execute.find_or_train(requests, runs=cache, workers=workers, scheduler=scheduler)
    trained = {name: (arms[name], own) for name, own in zip(arms, runs, strict=True)}
    tabulate(Study("own", {}, [], []), "full", trained, {}).save(out)


class Command:
    def __init__(self, folder, workers=1, scheduler=None, out="out", cache="cache", largest_file=0):
        self.cache, self.out, self.log = folder / cache, folder / out, folder / f"{out}.log"
        self.log.write_text("")
        arguments = (self.cache, self.out, self.log, workers, scheduler, largest_file)
        self.process = PROCESSES.Process(target=train, args=arguments)
        self.process.start()

    def children(self):
        return psutil.Process(self.process.pid).children(recursive=True)

    def wait_for_checkpoints(self, count):
        """Until it has been seen to write that many more."""
        seen, start = set(), time.time_ns()
        while len(seen) < count:
            assert self.process.is_alive(), self.log.read_text()
            for path in self.cache.glob("*/checkpoint-*.npz"):
                with suppress(FileNotFoundError):
                    seen |= {stamp for stamp in [path.stat().st_mtime_ns] if stamp > start}
            time.sleep(0.005)

    def succeeds(self):
        self.process.join(timeout=600)
        assert not self.process.is_alive()
        return self.process.exitcode == 0

    def tables(self):
        assert self.succeeds(), self.log.read_text()
        return [(self.out / f"{name}.csv").read_text() for name in ["summary", "curves"]]
