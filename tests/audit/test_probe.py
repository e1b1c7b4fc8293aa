import runpy
import sys
from functools import partial
from itertools import cycle
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

from rl_details import audit
from rl_details.audit.probing import notes
from rl_details.audit.probing.patterns import ACROSS_ENDINGS, PATTERNS, TRACES
from rl_details.audit.probing.questions import LIMIT, states
from rl_details.audit.probing.tally import code
from rl_details.audit.probing.verdict import LAST_LOOK, Judge, agreed

HERE = Path(__file__).parent
AGENTS = runpy.run_path(str(HERE / "tiny_agent.py"))
train, train_actor_critic = AGENTS["train"], AGENTS["train_actor_critic"]
train_with_gae = runpy.run_path(str(HERE.parents[1] / "benchmarks" / "probe_tabular.py"))["train"]


@pytest.mark.parametrize(
    ("actions", "options"),
    [("discrete", {"gamma": 0.9, "scale": 1000}), ("continuous", {"gamma": 1, "scale": 0.001})],
)
def test_a_right_agent_passes_and_is_stopped_early(actions, options):
    report = audit.probe(partial(train, steps=10**9, **options), actions)
    assert (report.passed, report.faults, report.undecided) == (True, [], False)


@pytest.mark.parametrize(("pattern", "gamma"), list(zip(PATTERNS, cycle([0.9, 1]))))
def test_each_fault_gets_its_name_and_no_other(pattern, gamma):
    report = audit.probe(partial(train, fault=pattern.fault, gamma=gamma))
    assert (report.passed, report.faults, report.undecided) == (False, [pattern.fault], False)
    assert report.answers[pattern.wrong[-1]] <= 0.25


@pytest.mark.parametrize(
    ("fault", "gamma", "lam", "wrong"),
    [
        ("trace_crosses_timeouts", 0.99, 0.8, ["next_reward_on_timeout"]),
        ("trace_crosses_timeouts", 0.9, 0.5, ["next_reward_on_timeout"]),
        ("trace_crosses_timeouts", 0.99, 0.25, ["next_reward_on_timeout"]),
        ("trace_crosses_terminations", 0.99, 0.8, ["next_reward"]),
    ],
)
def test_a_trace_that_crosses_one_kind_of_ending_is_named(fault, gamma, lam, wrong):
    agent = partial(train_with_gae, gamma=gamma, lam=lam)
    assert audit.probe(agent).passed
    report = audit.probe(partial(agent, fault=fault))
    assert report.faults == ["trace_crosses_episodes"]
    assert [name for name in TRACES if report.answers[name] < 0.5] == wrong


@pytest.mark.parametrize(
    "options",
    [
        {"critic_rate": 0, "lam": 1},  # REINFORCE
        {"critic_rate": 0.05, "lam": 1, "bootstraps": False},  # with a baseline
        {"critic_rate": 0, "lam": 1, "seed": 1},
    ],
)
def test_an_agent_on_monte_carlo_returns_is_told_that_no_critic_shows(options):
    report = audit.probe(partial(train_actor_critic, **options))
    assert (report.undecided, report.notes) == (True, (notes.NO_CRITIC,))


@pytest.mark.parametrize(
    ("fault", "note"),
    [("timeout_step_ignored", notes.SKIPS_TIMEOUTS), ("reset_dropped", notes.MISSES_FIRST_STEP)],
    ids=["timeout_step_ignored", "reset_dropped"],
)
def test_an_agent_that_more_training_would_not_help_is_told_what_it_misses(fault, note):
    report = audit.probe(partial(train, fault=fault, steps=15_000))
    assert (report.undecided, report.notes) == (True, (note,))


@pytest.mark.parametrize("episodes", [1, 50, 500])
def test_a_script_that_counts_episodes_is_told_that_they_are_short(episodes):
    def play(env_id):
        env = gym.make(env_id)
        env.reset(seed=0)
        for _ in range(episodes):
            while not any(env.step(0)[2:4]):
                pass
            env.reset()

    report = audit.probe(play)
    assert (report.undecided, report.notes[-1]) == (True, notes.SHORT_EPISODES)
    assert episodes <= report.n_inputs <= LIMIT * episodes


@pytest.mark.parametrize(
    ("options", "faults"),
    [
        ({"window": 3}, []),
        ({"window": 3, "fault": "state_crosses_episodes"}, ["state_crosses_episodes"]),
    ],
)
def test_a_memory_must_last_within_an_episode_and_no_longer(options, faults):
    report = audit.probe(partial(train, **options), memory=True)
    assert (report.faults, report.undecided) == (faults, False)


def test_a_memory_that_is_cleared_before_the_filler_step_is_named():
    report = audit.probe(partial(train, window=3, fault="filler_remembered"), memory=True)
    assert report.faults == ["state_crosses_episodes"]
    assert [name for name in ACROSS_ENDINGS if report.answers[name] > 0.65] == ["cue_at_the_end"]


def test_no_memory_is_only_suspected_since_a_slow_one_acts_the_same():
    report = audit.probe(partial(train, window=1, steps=20_000), memory=True)
    assert (report.faults, report.undecided) == ([], True)
    assert report.suspects == ("acts_without_memory",)


@pytest.mark.parametrize(
    ("options", "faults", "suspects"),
    [
        ({"critic_rate": 0.05}, [], ()),
        ({"critic_rate": 0.05, "bootstraps": False}, ["timeout_as_terminal"], ()),
        ({"critic_rate": 0}, [], ("timeout_as_terminal",)),
        ({"critic_rate": 1e-5}, [], ("timeout_as_terminal",)),
        ({"critic_rate": 1e-5, "first_value": -1}, [], ("timeout_as_terminal",)),
    ],
)
def test_a_critic_is_blamed_only_once_it_has_been_seen_to_work(options, faults, suspects):
    report = audit.probe(partial(train_actor_critic, **options))
    assert (report.faults, report.suspects, report.undecided) == (faults, suspects, bool(suspects))


@pytest.mark.parametrize("first_value", [-1, 1])
def test_a_critic_that_is_stuck_at_a_constant_reliably_fails_the_decoy(first_value):
    for seed in range(3):
        agent = partial(train_actor_critic, critic_rate=0, first_value=first_value, seed=seed)
        report = audit.probe(partial(agent, steps=10_000))
        assert (report.undecided, report.answers["decoy"] < 0.5) == (True, True)


def test_timeouts_come_at_the_declared_limit_and_no_episode_outlasts_it():
    def play(env_id):
        env, rng = gym.make(env_id), np.random.default_rng(0)
        env.reset(seed=0)
        declared.update([env.spec.max_episode_steps, env._max_episode_steps])
        for _ in range(1000):
            length, flags = 0, ()
            while not any(flags):
                length, flags = length + 1, env.step(rng.integers(2))[2:4]
            (others if flags[0] else timeouts).add(length)
            env.reset()

    declared, timeouts, others = set(), set(), set()
    audit.probe(play, memory=True)
    assert declared == timeouts == {max(others)} == {LIMIT}


@pytest.mark.parametrize(
    "fault", ["", "bootstrap_from_reset", "bootstrap_from_current", "timeout_ignored"]
)
def test_code_that_counts_steps_is_judged_on_what_it_does(fault):
    report = audit.probe(partial(train, fault=fault, limit=lambda env: env._max_episode_steps))
    assert (report.faults, report.undecided) == (fault.split(), False)


def test_a_script_with_a_limit_of_its_own_is_told_when_the_fault_bites():
    report = audit.probe(partial(train, limit=lambda _: 1000))
    assert (report.faults, notes.SCRIPTS_LIMIT in report.notes) == (["timeout_as_terminal"], True)
    assert audit.probe(partial(train, limit=lambda _: LIMIT)).passed


@pytest.mark.parametrize("steps", [200, 10**9])
def test_stepping_on_past_a_timeout_is_a_named_fault(steps):
    report = audit.probe(partial(train, fault="timeout_ignored", steps=steps))
    assert report.faults == ["timeout_ignored"]
    assert (report.passed, report.accept("timeout_ignored").passed) == (False, True)


def test_a_warm_up_that_steps_past_timeouts_is_no_fault_of_the_training():
    def warm_up_and_train(env_id):
        train(env_id, fault="timeout_ignored", steps=100)
        train(env_id)

    report = audit.probe(warm_up_and_train)
    assert (report.passed, len(report.notes)) == (True, 2)


@pytest.mark.parametrize(
    ("fault", "points_there"), [("timeout_as_terminal", True), ("bootstrap_from_current", False)]
)
def test_a_fault_of_a_single_done_flag_points_to_the_whole_fix(fault, points_there):
    assert (notes.WHOLE_FIX in audit.probe(partial(train, fault=fault)).notes) == points_there


def test_a_pass_says_what_it_did_not_look_at():
    assert audit.probe(train).notes == (notes.NOT_LOOKED_AT.format(memory="recurrent state"),)


def test_an_agent_that_never_learns_is_not_trained_for_ever():
    judge = Judge(memory=False)
    judge.add(bytes(LAST_LOOK + 1))
    assert (judge.verdict.steps, judge.verdict.passed, judge.verdict.faults) == (
        LAST_LOOK,
        False,
        [],
    )


@pytest.mark.parametrize("options", [{"steps": 1}, {"steps": 150}, {"steps": 5000, "rate": 0}])
def test_an_agent_that_has_learned_too_little_is_undecided(options):
    report = audit.probe(partial(train, **options))
    assert (report.passed, bool(report), report.faults, report.undecided) == (
        False,
        False,
        [],
        True,
    )
    assert report.notes == (notes.NO_CONTROLS, notes.SHORT_EPISODES)
    with pytest.raises(AssertionError, match="UNDECIDED"):
        report.assert_passed()


def answers(wrong, rounds):
    """The bytes of an agent that meets every state in turn, and fails just these questions."""
    table = states(memory=False).values()
    return bytes(code(s, s.right ^ (s.question in wrong)) for s in table) * rounds


@pytest.mark.parametrize(
    ("wrong", "faults"),
    [
        (["after_timeout", "slow_critic"], ["timeout_as_terminal"]),
        (["after_timeout", "slow_critic", "decoy"], []),  # no critic has been seen to work
        (["after_timeout", "next_start", "decoy"], []),  # first guesses can favour an exit
        (["next_start", "decoy"], []),
        (["after_timeout"], []),  # the critic has begun to learn
        (["after_timeout", "slow_critic", "reward_later"], []),  # no value travels back yet
    ],
)
def test_a_critic_that_lags_is_not_called_faulty(wrong, faults):
    judge = Judge(memory=False)
    judge.add(answers(wrong, 400))
    assert (judge.finish().faults, judge.finish().passed) == (faults, False)


TERMINAL_ANSWERS = ["after_timeout", "slow_critic"]  # those that `timeout_as_terminal` gets wrong


@pytest.mark.parametrize(
    ("runs", "faults", "passed"),
    [
        ([[]], [], True),
        ([["next_reward"]], [], False),
        ([["next_reward"], ["next_reward"]], ["trace_crosses_episodes"], False),
        ([["next_reward"], ["next_reward", "reward_now"]], ["trace_crosses_episodes"], False),
        ([["next_reward"], ["reward_now"], ["next_reward"]], [], False),
        ([["next_reward"], []], [], False),
        ([["after_timeout", "next_start"]] * 2, ["bootstrap_from_reset"], False),
        ([["after_timeout", "next_start"], ["after_timeout", "next_start", "decoy"]], [], False),
        ([["next_start", "decoy"]] * 2, [], False),
        ([TERMINAL_ANSWERS] * 2, ["timeout_as_terminal"], False),
        ([["after_timeout", "decoy"], *[TERMINAL_ANSWERS] * 2], [], False),
        # The second run shows another fault, or only a critic that lags.
        ([TERMINAL_ANSWERS, [*TERMINAL_ANSWERS, "own_value"]], [], False),
        ([TERMINAL_ANSWERS, [*TERMINAL_ANSWERS, "next_start"]], [], False),
        ([TERMINAL_ANSWERS, ["after_timeout"]], [], False),
    ],
)
def test_crowded_runs_must_agree_on_their_wrong_answers(runs, faults, passed):
    judges = [Judge(memory=False) for _ in runs]
    for judge, wrong in zip(judges, runs, strict=True):
        judge.crowded = True
        judge.add(answers(wrong, 200))
    verdict = agreed([judge.finish() for judge in judges])
    assert (verdict.faults, verdict.passed) == (faults, passed)


@pytest.mark.parametrize("rounds", [0, 3, 30])
def test_a_run_that_is_cut_short_does_not_hide_the_answers_of_the_one_before(rounds):
    first, second = Judge(memory=False), Judge(memory=False)
    first.add(answers(["next_reward"], 200))
    second.add(answers(["reward_now"], rounds))
    verdict = agreed([first.finish(), second.finish()])
    assert (verdict.faults, verdict.suspects) == ([], ["trace_crosses_episodes"])
    assert verdict.recent is first.finish().recent


@pytest.mark.parametrize("crowded", [False, True])
def test_a_run_that_is_stuck_on_one_action_is_given_up_if_another_could_do_better(crowded):
    table, judge = states(memory=False).values(), Judge(memory=False)
    judge.crowded = crowded
    judge.add(bytes(code(s, 0 if s.question == "own_value" else s.right) for s in table) * 500)
    assert (judge.verdict is not None, judge.finish().stuck) == (crowded, True)


@pytest.mark.parametrize(
    ("stuck_on", "wrong", "passed"),
    [
        (["own_value", "next_start"], [], False),
        (["own_value", "next_start", "after_termination"], [], True),
        (["own_value", "own_value", "next_start"], [], False),
        (["own_value", "own_value", "next_start", "next_start"], [], True),
        (["own_value", "next_start", "after_termination"], ["after_timeout", "decoy"], False),
    ],
)
def test_stuck_runs_pass_together_if_each_question_is_right_in_two_and_wrong_in_none(
    stuck_on, wrong, passed
):
    def run(stuck, wrong=()):
        table, judge = states(memory=False).values(), Judge(memory=False)
        judge.crowded = True
        actions = [0 if s.question == stuck else s.right ^ (s.question in wrong) for s in table]
        judge.add(bytes(map(code, table, actions)) * 500)
        return judge.finish()

    runs = [run(stuck) for stuck in stuck_on]
    if wrong:
        runs.append(run("next_reward", wrong))
    assert (agreed(runs).passed, agreed(runs).faults) == (passed, [])


def test_a_run_is_not_given_up_for_a_question_that_no_verdict_needs():
    def history(wrong, rounds):
        table = states(memory=False).values()
        actions = [
            0 if s.question == "slow_critic" else s.right ^ (s.question in wrong) for s in table
        ]
        return bytes(map(code, table, actions)) * rounds

    judge = Judge(memory=False)
    judge.crowded = True
    judge.add(history(["reward_later"], 200) + history(["after_timeout"], 400))
    assert judge.finish().faults == ["timeout_as_terminal"]


def test_with_memory_a_pass_that_does_not_last_is_no_pass():
    table = states(memory=True).values()

    def history(wrong, rounds):
        actions = [s.right ^ (s.question in wrong) for s in table]
        guessed = [
            0 if s.question in ACROSS_ENDINGS else a for s, a in zip(table, actions, strict=True)
        ]
        return bytes(map(code, table, guessed)) * rounds

    judge = Judge(memory=True)
    judge.add(history([], 6000 // len(table)) + history(["next_start"], 200))
    assert judge.look(5500).passed
    assert judge.finish().faults == ["filler_step_trained"]


def test_a_short_run_that_has_not_ruled_out_a_slow_critic_is_undecided():
    history = answers(["after_timeout", "slow_critic"], 1) + answers(["after_timeout"], 1)
    short, long = Judge(memory=False), Judge(memory=False)
    short.add(history * 40)
    long.add(history * 200)
    assert (short.finish().faults, short.finish().suspects) == ([], ["timeout_as_terminal"])
    assert long.finish().faults == ["timeout_as_terminal"]


def test_wrong_answers_that_pass_quickly_are_forgiven_however_the_bytes_arrive():
    history = answers(["after_timeout", "slow_critic"], 70) + answers([], 300)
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
    for _ in range(LIMIT + 2):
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
