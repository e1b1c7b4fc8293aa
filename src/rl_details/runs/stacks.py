"""Cutting the seeds that are missing into stacks that keep every worker busy."""

import heapq
import math
import random
from dataclasses import dataclass, replace

import psutil

from rl_details.envs.batched import State
from rl_details.learners.base import Config
from rl_details.learners.running import stack_size, training_class
from rl_details.runs.cache import Entry

WORKER_BYTES = 4e8  # Python with torch and MuJoCo loaded


@dataclass
class Stack:
    entry: Entry
    seeds: list[int]
    steps: int = 0  # taken so far
    checkpoint: State | None = None  # the latest, while it trains
    unsaved: bool = False
    saved_at: float = 0.0

    @property
    def seconds_left(self) -> float:
        config = self.entry.config
        return config.seconds(len(self.seeds)) * (1 - self.steps / config.steps)


def refuse_if_too_large(config: Config) -> None:
    memory = psutil.virtual_memory().total
    if (needed := config.memory(1) + WORKER_BYTES) > memory:
        raise ValueError(
            f"One run needs about {needed / 1e9:,.0f} GB of memory, and this machine has "
            f"{memory / 1e9:.0f} GB. Make its batches or its network smaller."
        )


def largest_stack(config: Config, workers: int) -> int:
    """The most seeds that fit in a worker's share of memory."""
    size, memory = stack_size(training_class(config), config), psutil.virtual_memory().total
    while size > 1 and workers * (config.memory(size) + WORKER_BYTES) > 0.8 * memory:
        size //= 2
    return size


def workers_that_fit(stacks: list[Stack], workers: int) -> int:
    largest = max(stack.entry.config.memory(len(stack.seeds)) for stack in stacks) + WORKER_BYTES
    return max(1, min(workers, len(stacks), int(0.8 * psutil.virtual_memory().total / largest)))


def plan(missing: dict[Entry, list[int]], workers: int) -> list[Stack]:
    """Give the stacks, with the longest first. One that has a checkpoint goes on as it was."""
    stacks = []
    for entry, seeds in missing.items():
        for found in entry.checkpoints():
            if set(found["seeds"]) & set(seeds):
                stacks.append(Stack(entry, found["seeds"], found["steps"]))
                seeds = [seed for seed in seeds if seed not in found["seeds"]]
        size = 1 if entry.recipe.shared else largest_stack(entry.config, workers)
        parts = math.ceil(len(seeds) / size)
        stacks += [Stack(entry, seeds[i::parts]) for i in range(parts)]
    if any(entry.recipe.shared for entry in missing):  # so that no arm has all the early runs
        random.Random(0).shuffle(stacks)
    else:  # so that short stacks fill the gaps at the end
        stacks.sort(key=lambda stack: stack.seconds_left, reverse=True)

    best = stacks
    for _ in range(2 * workers):  # halving the last large stacks evens out the finish
        whole = [i for i, stack in enumerate(stacks) if len(stack.seeds) >= 3 and not stack.steps]
        if not whole:
            break
        i = max(reversed(whole), key=lambda i: stacks[i].seconds_left)
        halves = [replace(stacks[i], seeds=stacks[i].seeds[half::2]) for half in range(2)]
        stacks = [*stacks[:i], *halves, *stacks[i + 1 :]]
        if duration(stacks, workers) < 0.97 * duration(best, workers):
            best = stacks
    return best


def duration(stacks: list[Stack], workers: int) -> float:
    """Roughly how many seconds the stacks take, each going to the first free worker."""
    busy = [0.0] * workers
    for stack in stacks:
        heapq.heapreplace(busy, busy[0] + stack.seconds_left)
    return max(busy)
