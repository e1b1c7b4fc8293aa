"""Finding runs in the cache, and training the ones that are not there."""

import math
import statistics
import time
import uuid
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path

import joblib
from filelock import Timeout

from rl_details.learners.base import Config, checked_seeds
from rl_details.runs import identity, progress, sample, worker
from rl_details.runs.cache import Entry, Run
from rl_details.runs.paths import cache_folder
from rl_details.runs.pools import DaskPool, Pool, open_pool
from rl_details.runs.stacks import Stack, duration, plan, refuse_if_too_large, workers_that_fit

REPORT_SECONDS = 6.0  # how long one job trains
CHECKPOINT_SECONDS = 30.0  # how often a job's checkpoint goes to disk


def check(config: Config) -> None:
    """Raise `ValueError` if a config cannot be trained here."""
    config.check()
    refuse_if_too_large(config)


@contextmanager
def _memory_explained() -> Iterator[None]:
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        if isinstance(error, RuntimeError) and "can't allocate memory" not in str(error):  # torch's
            raise
        raise RuntimeError(
            "Ran out of memory. What the cache holds is kept. Use fewer workers, or make the "
            "batches or the network smaller."
        ) from error


@_memory_explained()
def find_or_train(
    requests: Sequence[tuple[Config, Iterable[int]]],
    *,
    runs: str | Path | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    outline: str = "",
) -> list[list[Run]]:
    """For each config, a run per seed. Every config is checked before anything trains.

    The ``outline`` is printed if anything has to train.
    """
    workers, configs = workers or joblib.cpu_count(), [config for config, _ in requests]
    for config in configs:
        check(config)
    entries: dict[Path, Entry] = {}
    wanted: dict[Entry, set[int]] = defaultdict(set)
    asked = []
    for entry, (_, seeds) in zip(Entry.each(cache_folder(runs), configs), requests, strict=True):
        entry, seeds = entries.setdefault(entry.folder, entry), checked_seeds(seeds)
        wanted[entry].update(seeds)
        asked.append((entry, seeds))
    for note in dict.fromkeys(note for entry in wanted for note in _notes(entry)):
        progress.say(note)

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

    if outline and still_missing():
        progress.say(outline)
    while missing := still_missing():
        with ExitStack() as held:
            for entry in sorted(missing, key=lambda entry: entry.folder):  # one order: no deadlock
                if not entry.doubt:
                    _claim(entry, held)
            if ours := {e: seeds for e, seeds in still_missing().items() if e in missing}:
                _train(ours, workers, scheduler)
                for entry in ours.keys() & still_missing().keys():
                    raise OSError(f"The runs just written to {entry.folder} cannot be read back")
    return [[found[entry, seed] for seed in seeds] for entry, seeds in asked]


def _notes(entry: Entry) -> Iterator[str]:
    if entry.doubt:
        yield f"These runs are trained afresh each time, because {entry.doubt}."
    if not entry.recipe.repeats:
        yield f"On {entry.config.env_id} one seed gives two different runs, so none will repeat."
    if entry.recipe.shared:
        yield (
            f"Each run changes {entry.recipe.shared}, which all runs share. So that this favours "
            "no arm, they train one by one in a shuffled order. Keep it on self if a run reads it."
        )


def _claim(entry: Entry, held: ExitStack) -> None:
    lock = entry.lock()
    entry.folder.parent.mkdir(parents=True, exist_ok=True)
    try:
        held.enter_context(lock.acquire(blocking=False))
    except Timeout:
        progress.say("Another command is training the same runs; waiting for it.")
        held.enter_context(lock)
    entry.folder.mkdir(exist_ok=True)
    for half_written in entry.folder.glob("*.partial"):  # left by a command that was killed
        half_written.unlink()


def _train(missing: dict[Entry, list[int]], workers: int, scheduler: str | None) -> None:
    if workers > 1 and not scheduler:
        workers = workers_that_fit(plan(missing, workers), workers)
    with closing(open_pool(workers, scheduler)) as pool:
        workers = pool.size()
        stacks = plan(missing, workers)
        count = sum(len(stack.seeds) for stack in stacks)
        who = f"{workers} worker{'s' * (workers > 1)}"
        guess = progress.roughly(duration(stacks, workers))
        progress.say(f"Training {count} runs on {who}, which takes {guess}.")
        for stack in (stack for stack in stacks if stack.steps):
            progress.say(
                f"Resuming {len(stack.seeds)} of them at step {stack.steps:,} of "
                f"{stack.entry.config.steps:,}."
            )
        try:
            _dispatch(pool, stacks)
        except KeyboardInterrupt:
            kept = "Progress is saved, and running it again resumes from there."
            if not all(entry.resumes for entry in missing):
                kept = "Runs that are in the cache are kept, and the others start again."
            raise KeyboardInterrupt(f"Stopped. {kept}") from None
        finally:
            for stack in stacks:
                _save_checkpoint(stack)


def _dispatch(pool: Pool, stacks: list[Stack]) -> None:
    """Keep a job of one stack on each worker, and store what comes back."""
    command, commit, waiting = uuid.uuid4().hex, identity.commit(), list(range(len(stacks)))
    planned, slowness = sum(stack.seconds_left for stack in stacks), []

    def send(number: int, seconds: float) -> None:
        stack, entry = stacks[number], stacks[number].entry
        job = worker.Job(
            command=command,
            stack=number,
            caller=worker.this_process(),
            config=entry.config,
            kind=entry.kind,
            seeds=stack.seeds,
            env_spec=entry.env_spec,
            recipe=entry.recipe,
            brief_sample=entry.brief_sample if isinstance(pool, DaskPool) else sample.NONE,
            inputs=entry.inputs,
            checkpoint=stack.checkpoint,
            seconds=seconds if entry.resumes or pool.keeps_its_workers else math.inf,
        )
        pool.submit(number, partial(worker.work, job))

    with progress.bar() as bar:
        while waiting or pool.running:
            size = pool.size()
            while waiting and len(pool.running) < size:
                stack = stacks[waiting[0]]
                stack.checkpoint = stack.entry.load_checkpoint(stack.seeds)
                stack.saved_at = time.monotonic()
                send(waiting.pop(0), REPORT_SECONDS / 4)  # short, for an early estimate
            for number, report in pool.finished():
                stack, config = stacks[number], stacks[number].entry.config
                _store(stack, report, commit)
                expected = config.seconds(len(stack.seeds)) / config.steps
                slowness.append(report.seconds_a_step / expected)
                left = duration(stacks, size) * statistics.mean(slowness[-10:])
                progress.show(bar, 1 - sum(s.seconds_left for s in stacks) / planned, left)
                if report.runs is None:
                    send(number, REPORT_SECONDS)


def _store(stack: Stack, report: worker.Report, commit: str) -> None:
    for run in report.runs or []:
        stack.entry.save(Run(run.result, run.origin | {"commit": commit}))
    stack.steps, stack.checkpoint, stack.unsaved = report.steps, report.checkpoint, True
    if report.runs:
        stack.entry.checkpoint_path(stack.seeds).unlink(missing_ok=True)
    elif time.monotonic() >= stack.saved_at + CHECKPOINT_SECONDS:
        _save_checkpoint(stack)


def _save_checkpoint(stack: Stack) -> None:
    if stack.checkpoint and stack.unsaved and stack.entry.resumes:
        stack.entry.save_checkpoint(stack.seeds, stack.steps, stack.checkpoint)
        stack.unsaved, stack.saved_at = False, time.monotonic()
