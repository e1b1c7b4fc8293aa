"""Finding runs in the cache, and training the ones that are not there."""

import sys
import time
import uuid
from collections import defaultdict
from collections.abc import Iterable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from pathlib import Path

import joblib
from filelock import Timeout
from tqdm import tqdm

from rl_details.learners.base import Config, checked_seeds
from rl_details.runs import identity
from rl_details.runs.cache import Entry, Run
from rl_details.runs.paths import cache_folder
from rl_details.runs.plan import Stack, duration, largest_stack, plan, workers_that_fit
from rl_details.runs.pools import DaskPool, LocalPool, Pool
from rl_details.runs.worker import Report, Start

REPORT_SECONDS = 3.0
CHECKPOINT_SECONDS = 30.0
TRIES = 4


def find_or_train(
    requests: Sequence[tuple[Config, Iterable[int]]],
    *,
    runs: str | Path | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
) -> list[list[Run]]:
    """For each config, a run per seed. Every config is checked before anything trains."""
    workers, root = workers or joblib.cpu_count(), cache_folder(runs)
    entries: dict[Path, Entry] = {}
    wanted: dict[Entry, set[int]] = defaultdict(set)
    asked = []
    for config, seeds in requests:
        largest_stack(config, workers)
        config.check()
        entry = Entry(root, config)
        entry, seeds = entries.setdefault(entry.folder, entry), checked_seeds(seeds)
        wanted[entry].update(seeds)
        asked.append((entry, seeds))

    found: dict[tuple[Entry, int], Run] = {}

    def still_missing() -> dict[Entry, list[int]]:
        missing = defaultdict(list)
        for entry, seeds in wanted.items():
            for seed in sorted(seeds):
                if run := found.get((entry, seed)) or entry.load(seed):
                    found[entry, seed] = run
                else:
                    missing[entry].append(seed)
        return missing

    while missing := still_missing():
        with ExitStack() as held:
            for entry in sorted(missing, key=lambda entry: entry.folder):  # one order: no deadlock
                _claim(entry, held)
            if ours := {e: seeds for e, seeds in still_missing().items() if e in missing}:
                _train(ours, workers, scheduler)
    return [[found[entry, seed] for seed in seeds] for entry, seeds in asked]


def _claim(entry: Entry, held: ExitStack) -> None:
    lock = entry.lock()
    entry.folder.parent.mkdir(parents=True, exist_ok=True)
    try:
        held.enter_context(lock.acquire(blocking=False))
    except Timeout:
        print("Another command is training the same runs; waiting for it.", file=sys.stderr)
        held.enter_context(lock)
    entry.folder.mkdir(exist_ok=True)


def _train(missing: dict[Entry, list[int]], workers: int, scheduler: str | None) -> None:
    pool: Pool
    if scheduler:
        pool = DaskPool(scheduler, list(missing))
    else:
        workers = workers_that_fit(plan(missing, workers), workers)
        pool = LocalPool(workers) if workers > 1 else Pool()
    with closing(pool):
        workers = len(pool.workers()) or workers
        stacks = plan(missing, workers)
        print(
            f"Training {sum(len(stack.seeds) for stack in stacks)} runs on {workers} "
            f"worker{'s' * (workers > 1)}. Expected time: about "
            f"{tqdm.format_interval(duration(stacks, workers) + 5)}.",
            file=sys.stderr,
        )
        bar = tqdm(
            total=sum(stack.seconds_left for stack in stacks),
            bar_format="{percentage:3.0f}%|{bar:30}| {elapsed} done, {remaining} left",
            mininterval=1,
            miniters=0,
            smoothing=0,
        )
        with bar:
            _Dispatcher(pool, stacks, bar).run()


@dataclass
class _Assignment:
    stack: Stack
    worker: str
    token: str = field(default_factory=lambda: uuid.uuid4().hex)
    saved_at: float = field(default_factory=time.monotonic)


class _Dispatcher:
    """Hands stacks to free workers, and stores the checkpoints and results that come back."""

    def __init__(self, pool: Pool, stacks: list[Stack], bar: tqdm) -> None:
        self.pool, self.stacks, self.bar = pool, stacks, bar
        self.commit = identity.commit()
        self.waiting = list(stacks)
        self.running: dict[Future[Report], _Assignment] = {}

    def run(self) -> None:
        while self.waiting or self.running:
            busy = {assignment.worker for assignment in self.running.values()}
            for name in self.pool.workers():
                if self.waiting and name not in busy:
                    self._begin(_Assignment(self.waiting.pop(0), name))
            if not self.running:
                time.sleep(1)  # a cluster with no workers yet
            for future in wait(self.running, timeout=1, return_when=FIRST_COMPLETED).done:
                assignment = self.running.pop(future)
                if isinstance(error := future.exception(), self.pool.lost):
                    self._retry(assignment, error)
                else:
                    self._store(assignment, future.result())
            done = self.bar.total - sum(stack.seconds_left for stack in self.stacks)
            self.bar.update(max(0, done - self.bar.n))

    def _begin(self, assignment: _Assignment) -> None:
        entry, seeds = assignment.stack.entry, assignment.stack.seeds
        checkpoint = entry.load_checkpoint(seeds)
        start = Start(entry.config, seeds, entry.software, entry.config.inputs(), checkpoint)
        self._submit(assignment, start)

    def _submit(self, assignment: _Assignment, start: Start | None = None) -> None:
        due = time.monotonic() + REPORT_SECONDS >= assignment.saved_at + CHECKPOINT_SECONDS
        future = self.pool.submit(assignment.worker, assignment.token, start, REPORT_SECONDS, due)
        self.running[future] = assignment

    def _store(self, assignment: _Assignment, report: Report) -> None:
        stack = assignment.stack
        stack.steps = report.steps
        if report.runs:
            for run in report.runs:
                stack.entry.save(Run(run.result, run.origin | {"commit": self.commit}))
            stack.entry.checkpoint_path(stack.seeds).unlink(missing_ok=True)
            return
        if report.checkpoint:
            stack.entry.save_checkpoint(stack.seeds, report.steps, report.checkpoint)
            assignment.saved_at, stack.failures = time.monotonic(), 0
        self._submit(assignment)

    def _retry(self, assignment: _Assignment, error: BaseException) -> None:
        stack = assignment.stack
        stack.failures += 1
        if stack.failures >= TRIES:
            raise RuntimeError(
                f"{TRIES} workers in a row died on seeds {stack.seeds} of "
                f"{stack.entry.config.env_id}. Is memory short, or does the environment crash?"
            ) from error
        self.bar.write(f"Lost {assignment.worker}; going on from the last checkpoint.", sys.stderr)
        self.pool.forget(assignment.worker)
        self.waiting.insert(0, stack)
