"""Where users train: in real processes, or in a notebook's kernel. Both can be stopped."""

import os
import sys
import types

import gymnasium as gym
import pytest

from rl_details.learners import running
from rl_details.runs import execute, worker
from tests.runs.training_command import Command


@pytest.fixture
def command(tmp_path):
    started = []

    def start(**options):
        started.append(Command(tmp_path, **options))
        return started[-1]

    yield start
    for one in started:
        if one.process.is_alive():
            os.killpg(one.process.pid, 9)


@pytest.fixture(scope="session")
def uninterrupted(tmp_path_factory):
    return Command(tmp_path_factory.mktemp("uninterrupted")).tables()


START = """
import functools, gymnasium as gym, numpy as np
from gymnasium.wrappers import TransformReward
from rl_details.envs.tasks import ConstantReward
register = functools.partial(gym.register, "Mine-v0", max_episode_steps=4)
"""


@pytest.fixture
def kernel(monkeypatch, tmp_path):
    """Runs a cell in a fresh ``__main__``, as after a restart, in a folder of its own modules."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    cells = []

    def run(cell):
        cells.append(cell)
        module = types.ModuleType("__main__")
        monkeypatch.setitem(sys.modules, "__main__", module)
        source = "\n" * len(cells) + START + cell
        exec(compile(source, f"<cell {len(cells)}>", "exec"), vars(module))
        return module

    yield run
    gym.registry.pop("Mine-v0", None)
    for path in tmp_path.glob("*.py"):
        sys.modules.pop(path.stem, None)


@pytest.fixture
def before_each_update(monkeypatch):
    """Has workers call a function before each update, with no patch to the learner itself."""

    def install(function):
        def advance(training):
            function(training)
            running.advance(training)

        watched = types.SimpleNamespace(**vars(running) | {"advance": advance})
        monkeypatch.setattr(worker, "running", watched)

    return install


@pytest.fixture
def stopped_once(monkeypatch, before_each_update):
    """Trains a seed, presses Stop at a step, and runs the cell again."""
    monkeypatch.setattr(execute, "REPORT_SECONDS", 0)

    def run(config, at):
        began_at = []  # the step that each update saw

        def counted(training):
            began_at.append(training.steps)
            if began_at.count(at) == 1 and training.steps == at:
                raise KeyboardInterrupt

        before_each_update(counted)
        with pytest.raises(KeyboardInterrupt):
            execute.find_or_train([(config, [0])], workers=1)
        ((found,),) = execute.find_or_train([(config, [0])], workers=1)
        return types.SimpleNamespace(score=found.result.score, began_at=began_at)

    return run
