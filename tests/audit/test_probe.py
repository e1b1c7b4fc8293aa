import runpy
import sys
from functools import partial
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

from rl_details import audit
from rl_details.audit.probing.questions import states
from rl_details.audit.probing.verdict import PATTERNS, Judge, code

HERE = Path(__file__).parent
train = runpy.run_path(str(HERE / "tiny_agent.py"))["train"]


@pytest.mark.parametrize(
    ("actions", "options"),
    [("discrete", {"gamma": 0.9, "scale": 1000}), ("continuous", {"gamma": 1, "scale": 0.001})],
)
def test_a_right_agent_passes_and_is_stopped_early(actions, options):
    report = audit.probe(partial(train, steps=10**9, **options), actions)
    assert (report.passed, report.faults, report.undecided) == (True, [], False)


@pytest.mark.parametrize(("fault", "gamma"), list(zip(PATTERNS, [0.9, 1] * 3, strict=True)))
def test_each_fault_gets_its_name_and_no_other(fault, gamma):
    report = audit.probe(partial(train, fault=fault, gamma=gamma))
    assert (report.passed, report.faults, report.undecided) == (False, [fault], False)
    for part in "Actual:   the second, in", "Fix:", "notebooks/02_timeouts.ipynb":
        assert part in str(report)


@pytest.mark.parametrize(
    ("options", "faults"),
    [
        ({"window": 3}, []),
        ({"window": 1}, ["acts_without_memory"]),
        ({"window": 3, "fault": "state_crosses_episodes"}, ["state_crosses_episodes"]),
    ],
)
def test_a_memory_must_last_within_an_episode_and_no_longer(options, faults):
    report = audit.probe(partial(train, **options), memory=True)
    assert (report.faults, report.undecided) == (faults, False)


@pytest.mark.parametrize("options", [{"steps": 1}, {"steps": 150}, {"steps": 5000, "rate": 0}])
def test_an_agent_that_has_learned_too_little_is_undecided(options):
    report = audit.probe(partial(train, **options))
    assert (report.passed, bool(report), report.faults, report.undecided) == (
        False,
        False,
        [],
        True,
    )
    with pytest.raises(AssertionError, match=r"(?s)UNDECIDED.*Train\s+longer"):
        report.assert_passed()


def answers(wrong, rounds):
    """The bytes of an agent that meets every state in turn, and fails just these questions."""
    table = states(memory=False).values()
    return bytes(code(s, s.right ^ (s.question in wrong)) for s in table) * rounds


@pytest.mark.parametrize(
    ("wrong", "faults"),
    [
        (["after_timeout", "slow_critic"], ["timeout_as_terminal"]),
        (["after_timeout"], []),  # the critic has begun to learn
        (["after_timeout", "slow_critic", "reward_later"], []),  # no value travels back yet
    ],
)
def test_a_critic_that_lags_is_not_called_faulty(wrong, faults):
    judge = Judge(memory=False)
    judge.add(answers(wrong, 400))
    assert (judge.finish().faults, judge.finish().passed) == (faults, False)


def test_a_short_run_that_has_not_ruled_out_a_slow_critic_is_undecided():
    history = answers(["after_timeout", "slow_critic"], 1) + answers(["after_timeout"], 1)
    short, long = Judge(memory=False), Judge(memory=False)
    short.add(history * 80)
    long.add(history * 200)
    assert (short.finish().faults, short.finish().suspects) == ([], ["timeout_as_terminal"])
    assert long.finish().faults == ["timeout_as_terminal"]


def test_wrong_answers_that_pass_quickly_are_forgiven_however_the_bytes_arrive():
    history = answers(["after_timeout", "slow_critic"], 150) + answers([], 300)
    whole, pieces = Judge(memory=False), Judge(memory=False)
    whole.add(history)
    for piece in np.array_split(np.frombuffer(history, np.uint8), 50):
        pieces.add(piece.tobytes())
    assert whole.verdict.passed
    assert whole.verdict.steps == pieces.verdict.steps


@pytest.mark.parametrize(("algorithm", "fault"), [("PPO", ""), ("A2C", "bootstrap_from_reset")])
def test_stable_baselines3_gets_its_verdict(algorithm, fault):
    agents = runpy.run_path(str(HERE.parents[1] / "benchmarks" / "probe_agents.py"))
    agent = partial(agents["train"], algorithm=algorithm, fault=fault, normalize=True)
    report = audit.probe(agent)
    assert (report.faults, report.undecided) == (fault.split(), False)


def test_one_seed_for_every_episode_and_a_second_reset_change_nothing():
    def firsts(env_id, resets, seed):
        env, seen = gym.make(env_id), []
        env.reset(seed=0)
        for _ in range(200):
            if any(env.step(0)[2:4]):
                seen.append([env.reset(seed=seed)[0] for _ in range(resets)][-1].argmax())
        return seen

    def compare(env_id):
        assert firsts(env_id, 2, seed=0) == firsts(env_id, 1, seed=None)

    assert audit.probe(compare).undecided


def step_with(action, env_id):
    env = gym.make(env_id, disable_env_checker=True)
    env.reset()
    for _ in range(4):
        env.step(action)


@pytest.mark.parametrize(
    ("fn", "options", "error", "message"),
    [
        (gym.make, {}, ValueError, "make never stepped"),
        (lambda _: sys.exit(3), {}, RuntimeError, "exited with 3"),
        (train, {"actions": "box"}, ValueError, "discrete or continuous, not 'box'"),
        (partial(step_with, 0.3), {}, ValueError, "discrete actions are 0 and 1"),
        (partial(step_with, [np.nan]), {"actions": "continuous"}, ValueError, "one finite number"),
        (partial(step_with, 0), {}, RuntimeError, "stepped after an ending"),
    ],
)
def test_bad_use_is_refused_and_leaves_nothing_behind(fn, options, error, message):
    before = sys.path.copy(), set(gym.registry)
    with pytest.raises(error, match=message):
        audit.probe(fn, **options)
    assert (sys.path, set(gym.registry)) == before
