"""A user's own environment or learner is never answered with the runs of another."""

import sys
import types
from dataclasses import replace
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

from rl_details.envs import tasks
from rl_details.learners import ppo
from rl_details.runs import execute, worker
from rl_details.runs.cache import Entry
from rl_details.runs.execute import find_or_train

pytestmark = pytest.mark.filterwarnings("ignore:.*Overriding environment")

TINY = ppo.Config(env_id="Mine-v0", total_steps=128, rollout_steps=32, minibatches=2, epochs=1)
VOUCHED = replace(TINY, env_version="1")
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


def score(config=TINY):
    return find_or_train([(config, [0])], workers=1)[0][0].result.score


def stop_once(monkeypatch, at):
    """Press Stop when a stack has taken that many steps. Returns the step that each update saw."""
    monkeypatch.setattr(execute, "REPORT_SECONDS", 0)
    began_at, advance = [], ppo.Training.advance

    def counted(training):
        began_at.append(training.steps)
        if began_at.count(at) == 1 and training.steps == at:
            raise KeyboardInterrupt
        advance(training)

    monkeypatch.setattr(ppo.Training, "advance", counted)
    return began_at


def stopped_and_run_again(config):
    with pytest.raises(KeyboardInterrupt):
        score(config)
    return score(config)


@pytest.mark.parametrize("where", NOTEBOOKS)
def test_a_vouched_environment_is_trained_anew_only_after_an_edit(where, kernel, capsys):
    for pay, trained in [(1, True), (100, True), (1, False)]:
        kernel(NOTEBOOKS[where].replace("PAY", str(pay)))
        assert score(VOUCHED) == 4 * pay
        assert ("Training" in capsys.readouterr().err) == trained


LATE_PRICES = """
class Mine(ConstantReward):
    def __init__(self):
        super().__init__()
        self.prices = iter(np.loadtxt("prices.txt"))
    def step(self, action):
        seen, _, *rest = super().step(action)
        return seen, next(self.prices), *rest
register(Mine)
"""


def test_an_edit_deep_in_a_data_file_is_never_answered_from_the_cache(kernel, empty_cache):
    kernel(LATE_PRICES)
    config = replace(TINY, num_envs=1, rollout_steps=200, total_steps=400)
    for pay in [1, 100]:
        np.savetxt("prices.txt", [1] * 300 + [pay] * 100)
        assert score(config) == 4 * pay
    assert not empty_cache.exists()

    assert score(replace(config, env_version=1)) == 400
    np.savetxt("prices.txt", [7] * 400)
    assert [score(replace(config, env_version=version)) for version in (1, 2)] == [400, 28]


def test_a_setting_in_the_process_environment_is_never_answered_from_the_cache(kernel, monkeypatch):
    kernel("import os" + CLASS.format(pay="float(os.environ['PAY'])"))
    for pay in [1, 100]:
        monkeypatch.setenv("PAY", str(pay))
        assert score() == 4 * pay


def test_gymnasiums_tasks_and_ours_are_cached_unless_something_else_decides_them(
    kernel, monkeypatch
):
    def cached(env_id, **env_kwargs):
        (found,) = Entry.each(Path(), [ppo.Config(env_id=env_id, env_kwargs=env_kwargs)])
        assert found.resumes == (not found.doubt)
        return found.resumes

    known = ["Blackjack-v1", "Reacher-v4", "ALE/Pong-v5", tasks.PONG, tasks.CARTPOLE_NO_VELOCITY]
    assert all(map(cached, known))
    assert cached("Pendulum-v1", g=3)
    assert not cached("FrozenLake-v1", map_name=None)
    assert not cached("Hopper-v5", xml_file=gym.make("Hopper-v5").unwrapped.fullpath)
    normalized = "gym.wrappers.NormalizeReward.wrapper_spec(gamma=0.9)"
    kernel(f"register(ConstantReward, additional_wrappers=({normalized},))")
    assert not cached("Mine-v0")
    monkeypatch.setattr(tasks.Chain, "step", lambda self, action: ([0], 2, False, False, {}))
    assert not cached(tasks.CHAIN)


COUNTS_EPISODES = """
class Mine(ConstantReward):
    episodes = 0
    def reset(self, **options):
        self.episodes += 1
        return super().reset(**options)
    def step(self, action):
        seen, _, *rest = super().step(action)
        return {seen}, self.episodes, *rest
register(Mine)
"""
LONGER = replace(TINY, total_steps=512)
LAST_EPISODES = 4 * np.mean([29, 30, 31, 32])  # of 32 in each copy, these end in the last tenth


@pytest.mark.parametrize(
    ("seen", "promises"),
    [
        ("seen", {}),
        ("seen", {"env_version": 1}),
        # A false promise, which replaying the running episode exposes.
        ("seen + self.episodes", {"env_version": 1, "independent_episodes": True}),
    ],
)
def test_state_that_outlives_an_episode_gives_the_uninterrupted_run(
    seen, promises, kernel, monkeypatch
):
    kernel(COUNTS_EPISODES.format(seen=seen))
    config = replace(LONGER, time_limit=5, **promises)
    uninterrupted = ppo.train(config)[0].score
    stop_once(monkeypatch, at=256)
    assert stopped_and_run_again(config) == uninterrupted


def test_a_stack_that_lands_on_another_worker_gives_the_uninterrupted_run(kernel, monkeypatch):
    class Forgetful(dict):
        def __setitem__(self, key, training):
            pass

    kernel(COUNTS_EPISODES.format(seen="seen"))
    monkeypatch.setattr(execute, "REPORT_SECONDS", 0)
    monkeypatch.setattr(worker, "_kept", Forgetful())
    assert score(LONGER) == LAST_EPISODES


def test_an_environment_with_both_promises_resumes(kernel, monkeypatch):
    kernel(CLASS.format(pay=2))
    began_at = stop_once(monkeypatch, at=256)
    assert stopped_and_run_again(replace(LONGER, env_version=1, independent_episodes=True)) == 8
    assert began_at == [0, 128, 256, 256, 384]


LEARNER = """
from dataclasses import replace
from rl_details.learners import ppo
from rl_details.learners.base import settings

@settings
class Config(ppo.Config):
    env_id: str = "rl_details/ConstantReward-v0"
    total_steps: int = 512
    rollout_steps: int = 32
    minibatches: int = 2
    epochs: int = 1
    bonus: float = 0.0

class Training(ppo.Training):
    updates = 0
    def advance(self):
        super().advance()
        self.updates += 1
    def evaluated(self, result):
        return replace(result, score={score})
"""
KEEPS_ITS_STATE = """
    saves_its_state = True
    def state(self):
        return super().state() | {"updates": np.array(self.updates)}
    def restore(self, state):
        super().restore(state)
        self.updates = int(state["updates"])
"""


@pytest.mark.parametrize(("more", "again_from"), [("", 0), (KEEPS_ITS_STATE, 256)])
def test_a_learner_resumes_only_if_it_saves_its_state(more, again_from, kernel, monkeypatch):
    config = kernel(LEARNER.format(score="self.updates") + more).Config()
    began_at = stop_once(monkeypatch, at=256)
    assert stopped_and_run_again(config) == 4
    assert began_at[3] == again_from


def test_a_learner_is_trained_anew_only_after_an_edit(kernel, tmp_path, capsys):
    for pay, trained in [(1, True), (100, True), (1, False)]:
        (tmp_path / "prices.py").write_text(f"import torch\nPAY = torch.tensor({pay})")
        sys.modules.pop("prices", None)
        assert (
            score(kernel("import prices" + LEARNER.format(score="int(prices.PAY)")).Config()) == pay
        )
        assert ("Training" in capsys.readouterr().err) == trained


@pytest.mark.parametrize(
    "reads",
    [
        "float(np.loadtxt('pay.txt'))",
        "float(open('pay.txt').readline())",
        "pay()\ndef pay():\n    import prices\n    return prices.pay()",
    ],
    ids=["numpy", "open", "late-import"],
)
@pytest.mark.filterwarnings("ignore::ResourceWarning")
def test_a_learner_that_reads_a_file_is_never_answered_from_the_cache(reads, kernel):
    Path("prices.py").write_text("import numpy\ndef pay(): return float(numpy.loadtxt('pay.txt'))")
    first, _, rest = reads.partition("\n")
    config = kernel(LEARNER.format(score=first) + rest).Config()
    for pay in [1, 100]:
        Path("pay.txt").write_text(str(pay))
        assert score(config) == pay


def test_data_that_comes_through_inputs_is_in_the_key(kernel, capsys):
    inputs = "    def inputs(self):\n        return {'pay': np.loadtxt('pay.txt')}\n"
    cell = LEARNER.format(score="self.pay").replace("class Training", inputs + "class Training")
    cell += "    def __init__(self, config, seeds, inputs):\n"
    cell += "        super().__init__(config, seeds, inputs)\n        self.pay = int(inputs['pay'])"
    for pay, trained in [(1, True), (100, True), (1, False)]:
        Path("pay.txt").write_text(str(pay))
        assert score(kernel(cell).Config()) == pay
        assert ("Training" in capsys.readouterr().err) == trained


def test_a_learner_whose_state_passes_from_seed_to_seed_is_refused(kernel, empty_cache):
    cell = LEARNER.format(score="self.seen.append(1) or len(self.seen)") + "    seen = []"
    with pytest.raises(ValueError, match="class attribute"):
        score(kernel(cell).Config())
    assert not list(empty_cache.glob("*/*"))


def test_a_seed_of_a_subclass_that_averages_over_seeds_is_the_same_in_any_company(kernel, tmp_path):
    loss = "    def loss(self, batch, terms):\n"
    loss += "        return super().loss(batch, terms) * (terms.kl.mean() < 1e-7)"
    config = kernel(LEARNER.format(score="result.score") + loss).Config(env_id="CartPole-v1")
    two, four = (
        find_or_train([(config, range(count))], runs=tmp_path / str(count), workers=1)[0][1].result
        for count in (2, 4)
    )
    assert two.curve.equals(four.curve)


def test_a_notebooks_own_environment_and_learner_run_on_other_processes(kernel):
    cell = NOTEBOOKS["kwargs"].replace("PAY", "2")
    notebook = kernel(cell + LEARNER.format(score="result.score + self.config.bonus"))
    own = notebook.Config(**vars(TINY), bonus=10)
    with_arguments = replace(TINY, env_id="CartPole-v1", env_kwargs={"sutton_barto_reward": True})
    found = find_or_train([(own, [0]), (with_arguments, [0])], workers=2)
    assert [runs[0].result.score for runs in found] == [18, -1]


def test_a_worker_accepts_an_environment_that_fills_or_changes_its_module(kernel):
    loads = "table = {}" + CLASS.format(pay="table.setdefault('pay', 1)")
    draws = "rng = np.random.default_rng()" + CLASS.format(pay="rng.random()")
    for cell in [loads, draws]:
        kernel(cell)
        (_, again) = (Entry.each(Path(), [TINY])[0] for _ in range(2))
        kernel(cell)  # as a new process has it
        worker.refuse_other_software(again.software, TINY, ppo.Training)


def test_a_worker_whose_module_is_not_the_one_in_memory_is_refused(kernel):
    config = replace(VOUCHED, env_id="my_env:Mine-v0")
    Path("my_env.py").write_text(START + "K = 1" + CLASS.format(pay="K"))
    assert score(config) == 4
    sys.modules["my_env"].K = 100
    with pytest.raises(ValueError, match="restart the kernel"):
        find_or_train([(config, [1]), (replace(config, gamma=0.5), [1])], workers=2)
    assert score(config) == 400
