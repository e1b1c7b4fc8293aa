"""Real training processes, which report and checkpoint after every update."""

import os
import sys
import time
from contextlib import suppress

import psutil
import pytest

SCRIPT = """
import signal
import sys
from rl_details.learners import ppo
from rl_details.runs import execute
from rl_details.studies import compare

signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job ignores it
execute.REPORT_SECONDS = execute.CHECKPOINT_SECONDS = 0
cache, out, workers, scheduler = sys.argv[1:]
shared = dict(total_steps=24 * 128, rollout_steps=32, minibatches=2, epochs=2, time_limit=30)
arms = {"a": ppo.Config(**shared), "b": ppo.Config(**shared, bootstrap_timeouts=False)}
answer = compare(arms, seeds=3, runs=cache, workers=int(workers), scheduler=scheduler or None)
answer.results.save(out)
"""


class Command:
    def __init__(self, folder, workers=1, scheduler="", out="out", cache="cache", **options):
        self.cache, self.out, self.log = folder / cache, folder / out, folder / f"{out}.log"
        arguments = [self.cache, self.out, str(workers), scheduler]
        with self.log.open("w") as log:
            self.process = psutil.Popen(
                [sys.executable, "-c", SCRIPT, *arguments],
                stderr=log,
                start_new_session=True,
                **options,
            )

    def wait_for_checkpoints(self, count):
        """Until it has been seen to write that many more."""
        seen, start = set(), time.time_ns()
        while len(seen) < count:
            assert self.process.poll() is None, self.log.read_text()
            for path in self.cache.glob("*/checkpoint-*.npz"):
                with suppress(FileNotFoundError):
                    seen |= {stamp for stamp in [path.stat().st_mtime_ns] if stamp > start}
            time.sleep(0.005)

    def tables(self):
        assert self.process.wait(timeout=600) == 0, self.log.read_text()
        return [(self.out / f"{name}.csv").read_text() for name in ["summary", "curves"]]


@pytest.fixture
def command(tmp_path):
    started = []

    def start(**options):
        started.append(Command(tmp_path, **options))
        return started[-1]

    yield start
    for one in started:
        if one.process.poll() is None:
            os.killpg(one.process.pid, 9)


@pytest.fixture(scope="session")
def uninterrupted(tmp_path_factory):
    return Command(tmp_path_factory.mktemp("uninterrupted")).tables()
