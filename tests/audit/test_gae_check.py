from functools import partial
from itertools import product

import numpy as np
import pytest
import torch

from rl_details import audit

TIMEOUT, RESET = "timeout_as_terminal", "bootstrap_from_reset"
AFTER_END, TRACE = "bootstrap_after_termination", "trace_crosses_episodes"


def backward_loop(rewards, values, next_values, terminated, truncated, gamma, lam, planted=()):
    """The usual loop. It overwrites the rewards."""
    stop = terminated & ~truncated if AFTER_END in planted else terminated
    if TIMEOUT in planted:
        stop = stop | (truncated & ~terminated)
    if RESET in planted:
        next_values[:-1] = values[1:]
    cut = terminated if TRACE in planted else terminated | truncated
    trace = 0
    for t in reversed(range(len(rewards))):
        delta = rewards[t] + gamma * next_values[t] * (1 - stop[t]) - values[t]
        rewards[t] = trace = delta + gamma * lam * (1 - cut[t]) * trace
    return rewards


def forward_sums(rewards, values, next_values, terminated, truncated, gamma, lam, planted=()):
    """The definition, one number at a time, in lists. Its faults are of the broadest kind."""
    steps, envs = rewards.shape

    def delta(t, env):
        future = next_values[t, env]
        if truncated[t, env] and not terminated[t, env]:
            if RESET in planted and t + 1 < steps:
                future = values[t + 1, env]
            if TIMEOUT in planted:
                future = 0
        if terminated[t, env] and AFTER_END not in planted:
            future = 0
        return float(rewards[t, env] + gamma * future - values[t, env])

    deltas = [[delta(t, env) for t in range(steps)] for env in range(envs)]
    cuts = ((terminated | truncated) & (TRACE not in planted)).T.tolist()

    def advantage(start, env):
        total = 0.0
        for t in range(start, steps):
            total += (gamma * lam) ** (t - start) * deltas[env][t]
            if cuts[env][t]:
                break
        return total

    return [[advantage(t, env) for env in range(envs)] for t in range(steps)]


def lambda_returns(*arguments):
    """TD(lambda) targets minus values, as float32 tensors that track gradients."""
    *arrays, gamma, lam = arguments
    rewards, values, next_values, dead, late = (torch.tensor(a).float() for a in arrays)
    values.requires_grad_()
    target, rows = next_values[-1], []
    for t in reversed(range(len(rewards))):
        target = torch.where(late[t] > 0, next_values[t], target)
        target = rewards[t] + gamma * (1 - dead[t]) * ((1 - lam) * next_values[t] + lam * target)
        rows.insert(0, target - values[t])
    return rows


def with_dones(rewards, values, dones, last_value, gamma, lam, cuts=True):
    values = np.concatenate([values, [last_value]])
    advantages = np.zeros_like(values)
    for t in reversed(range(len(rewards))):
        delta = rewards[t] + gamma * values[t + 1] * (1 - dones[t]) - values[t]
        advantages[t] = delta + gamma * lam * (1 - dones[t] * cuts) * advantages[t + 1]
    return advantages[:-1], (advantages + values)[:-1]


@pytest.mark.parametrize("fn", [backward_loop, forward_sums, lambda_returns])
def test_right_code_passes(fn):
    audit.check_gae(fn).assert_passed()


COMBINATIONS = [
    sorted(filter(None, each))
    for each in product([None, TIMEOUT, RESET], [None, AFTER_END], [None, TRACE])
][1:]


@pytest.mark.parametrize("planted", COMBINATIONS, ids="+".join)
@pytest.mark.parametrize("fn", [backward_loop, forward_sums])
def test_every_combination_of_faults_is_named(fn, planted):
    assert audit.check_gae(partial(fn, planted=planted)).faults == planted


def changed(**changes):
    def fn(*arguments):
        names = ["rewards", "values", "next_values", "terminated", "truncated", "gamma", "lam"]
        inputs = dict(zip(names, arguments, strict=True))
        return backward_loop(**inputs | {name: f(inputs[name]) for name, f in changes.items()})

    return fn


def zero_row(array, row):
    array[row] = 0
    return array


WRONG = {
    "ignores lambda": changed(lam=lambda lam: 1.0),
    "lambda 0 means default": changed(lam=lambda lam: lam or 0.95),
    "gamma 0 means default": changed(gamma=lambda gamma: gamma or 0.99),
    "gamma stays below 1": changed(gamma=lambda gamma: min(gamma, 0.999)),
    "no negative rewards": changed(rewards=np.abs),
    "rewards clipped": changed(rewards=lambda rewards: rewards.clip(-200, 200)),
    "no bootstrap at the last step": changed(next_values=lambda values: zero_row(values, -1)),
    "first environment's flags": changed(terminated=lambda flags: flags[:, :1] | (flags & False)),
    "first step skipped": lambda *arguments: zero_row(backward_loop(*arguments), 0),
    "no future at all": lambda rewards, values, *_: rewards - values,
    "rounded": lambda *arguments: backward_loop(*arguments).round(4),
}


@pytest.mark.parametrize("fn", WRONG.values(), ids=WRONG)
def test_other_mistakes_are_unrecognised_and_nothing_else(fn):
    assert audit.check_gae(fn).faults == ["unrecognised"]


def test_a_known_fault_is_named_beside_an_unknown_one():
    report = audit.check_gae(lambda *arguments: backward_loop(*arguments[:-1], 1.0, [TIMEOUT]))
    assert report.faults == [TIMEOUT, "unrecognised"]


def test_the_smallest_input_is_shown():
    (finding,) = audit.check_gae(partial(backward_loop, planted=[TIMEOUT])).findings
    assert finding.inputs["rewards"].tolist() == [[1]]
    assert (finding.expected.item(), finding.actual.item()) == (1 + 0.5 * 10, 1)


def test_inputs_are_those_of_a_real_rollout():
    def fn(rewards, values, next_values, terminated, truncated, gamma, lam):
        running = ~(terminated | truncated)[:-1]
        np.testing.assert_array_equal(next_values[:-1][running], values[1:][running])
        return backward_loop(rewards, values, next_values, terminated, truncated, gamma, lam)

    audit.check_gae(fn).assert_passed()


def test_a_time_limit_that_is_part_of_the_task_is_not_bootstrapped():
    assert audit.check_gae(partial(backward_loop, planted=[TIMEOUT]), bootstrap_timeouts=False)
    assert audit.check_gae(backward_loop, bootstrap_timeouts=False).faults == [AFTER_END]


@pytest.mark.parametrize("one_env", [False, True])
def test_the_dones_form_is_checked_and_says_what_it_cannot_see(one_env):
    report = audit.check_gae(with_dones, form="dones", one_env=one_env)
    assert report.passed
    assert "cannot see timeout_as_terminal" in report.notes[0]
    faulty = partial(with_dones, cuts=False)
    assert audit.check_gae(faulty, form="dones", one_env=one_env).faults == [TRACE]


def test_the_starts_form_moves_the_flags_one_step():
    def with_starts(rewards, values, starts, last_value, last_done, gamma, lam, shift=True):
        dones = np.concatenate([starts[1:], [last_done]]) if shift else starts
        return with_dones(rewards, values, dones, last_value, gamma, lam)[0]

    assert audit.check_gae(with_starts, form="starts")
    assert audit.check_gae(partial(with_starts, shift=False), form="starts").faults == [
        "unrecognised"
    ]


def test_an_unknown_form_is_refused():
    with pytest.raises(ValueError, match="form must be one of"):
        audit.check_gae(with_dones, form="done")
