"""A user's own environment or learner is never answered with the runs of another."""

import importlib
import sys
import types
from dataclasses import replace
from pathlib import Path

import gymnasium as gym
import pytest

from rl_details.learners import ppo
from rl_details.runs import listing
from rl_details.runs.cache import Entry
from rl_details.runs.execute import find_or_train

pytestmark = pytest.mark.filterwarnings("ignore:.*Overriding environment")

TINY = ppo.Config(env_id="Mine-v0", total_steps=128, rollout_steps=32, minibatches=2, epochs=1)
START = """
import functools, gymnasium as gym, numpy as np
from gymnasium.wrappers import TransformReward
from rl_details.envs.tasks import ConstantReward
register = functools.partial(gym.register, "Mine-v0", max_episode_steps=4)
"""
CLASS = """
class Mine(ConstantReward):
    def step(self, action):
        seen, _, *rest = super().step(action)
        return seen, {pay}, *rest
register(Mine)
"""
# Each pays PAY a step, in episodes of four.
NOTEBOOKS = {
    "class": CLASS.format(pay="PAY"),
    "global": "price = PAY" + CLASS.format(pay="price"),
    "factory": "register(lambda: TransformReward(ConstantReward(), lambda r: PAY * r))",
    "wrapper": """
class Scaled(gym.RewardWrapper):
    def reward(self, reward):
        return PAY * reward
def make():
    return Scaled(ConstantReward())
register(make)
""",
    "additional_wrappers": """
wrapper = TransformReward.wrapper_spec(func=lambda r: PAY * r)
register(ConstantReward, additional_wrappers=(wrapper,))
""",
    "kwargs": """
def make(pay):
    return TransformReward(ConstantReward(), pay)
register(make, kwargs={"pay": lambda r: PAY * r})
""",
}


@pytest.fixture
def kernel(monkeypatch, tmp_path):
    """Runs a cell in a fresh ``__main__``, as after a restart, in a folder of its own modules."""
    monkeypatch.syspath_prepend(tmp_path)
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


def score(config=TINY):
    return find_or_train([(config, [0])], workers=1)[0][0].result.score


def key(config=TINY):
    return Entry.each(Path(), [config])[0].folder.name


@pytest.mark.parametrize("where", NOTEBOOKS)
def test_a_change_in_a_notebook_is_trained_anew_and_no_change_is_not(where, kernel, capsys):
    for pay, trained in [(1, True), (100, True), (1, False)]:
        kernel(NOTEBOOKS[where].replace("PAY", str(pay)))
        assert score() == 4 * pay
        assert ("Training" in capsys.readouterr().err) == trained


def test_a_change_that_no_short_play_shows_changes_the_key_too(kernel):
    keys = set()
    for bonus in [1, 100]:
        kernel(f"bonus = {bonus}" + CLASS.format(pay="bonus if action > 7 else 1"))
        keys.add(key())
    assert len(keys) == 2


def test_a_change_that_no_code_shows_changes_the_key_too(kernel, tmp_path):
    for pay in [1, 100]:
        (tmp_path / "pay.txt").write_text(str(pay))
        kernel(CLASS.format(pay=f"float(np.loadtxt({str(tmp_path / 'pay.txt')!r}))"))
        assert score() == 4 * pay


def test_a_helper_that_a_script_imports_is_in_the_key(kernel, tmp_path):
    for pay in [1, 100]:
        (tmp_path / "prices.py").write_text(f"def pay(): return {pay}")
        sys.modules.pop("prices", None)
        kernel("import prices" + CLASS.format(pay="prices.pay()"))
        assert score() == 4 * pay


def test_a_module_that_is_edited_after_import_and_then_reloaded(kernel, tmp_path):
    config, path = replace(TINY, env_id="my_env:Mine-v0"), tmp_path / "my_env.py"
    optional = "try:\n    from .helpers import K\nexcept ImportError:\n    K = 1\n"
    path.write_text(optional + START + CLASS.format(pay="K"))
    assert score(config) == 4
    path.write_text(optional + START + CLASS.format(pay="100 * K"))
    assert score(config) == 4  # the code that is in memory
    with pytest.raises(ValueError, match="restart the kernel"):
        find_or_train([(config, [1]), (replace(config, gamma=0.5), [1])], workers=2)
    importlib.reload(sys.modules["my_env"])
    assert score(config) == 400


@pytest.mark.parametrize(
    ("cell", "reason"),
    [
        (CLASS.format(pay="np.random.default_rng().random()"), "does not repeat its steps"),
        (
            "import threading\nlock = threading.Lock()" + CLASS.format(pay="1 + lock.locked()"),
            "refers to a lock object",
        ),
    ],
)
def test_where_we_cannot_be_sure_we_say_so_and_reuse_nothing(cell, reason, kernel, capsys):
    kernel(cell)
    for _ in range(2):
        score()
        said = capsys.readouterr().err
        assert all(part in said for part in ["cannot be reused", reason, "Training 1 runs"])


LEARNER = """
from rl_details.learners import ppo
from rl_details.learners.base import settings

@settings
class Config(ppo.Config):
    bonus: float = 0.0

class Training(ppo.Training):
    def evaluated(self, result):
        from dataclasses import replace
        return replace(result, score=result.score + FACTOR * self.config.bonus)
"""


def test_a_notebooks_own_environment_and_learner_run_on_other_processes(kernel):
    notebook = kernel(NOTEBOOKS["wrapper"].replace("PAY", "2") + LEARNER.replace("FACTOR", "1"))
    both = [(notebook.Config(**vars(TINY), bonus=bonus), [0]) for bonus in [10, 20]]
    assert [runs[0].result.score for runs in find_or_train(both, workers=2)] == [18, 28]
    notebook = kernel(NOTEBOOKS["wrapper"].replace("PAY", "2") + LEARNER.replace("FACTOR", "-1"))
    assert score(notebook.Config(**vars(TINY), bonus=10)) == -2


def test_pruning_keeps_a_users_own_runs_and_imports_nothing(kernel, tmp_path, empty_cache):
    (tmp_path / "my_learner.py").write_text(LEARNER.replace("FACTOR", "1"))
    (tmp_path / "my_env.py").write_text(START + CLASS.format(pay=1))
    score(replace(TINY, env_id="my_env:Mine-v0"))
    notebook = kernel(CLASS.format(pay=2) + LEARNER.replace("FACTOR", "1"))
    score(importlib.import_module("my_learner").Config(**vars(TINY)))
    score(notebook.Config(**vars(TINY)))
    assert listing.prune(empty_cache) == []

    del sys.modules["my_env"], sys.modules["my_learner"], gym.registry["Mine-v0"]
    (tmp_path / "my_learner.py").unlink()
    (tmp_path / "my_env.py").write_text("this is ( not Python")
    states = {row["learner"]: row["state"] for row in listing.survey(empty_cache)}
    assert states == {"ppo": "stale", "my_learner": "own code", "__main__": "own code"}
