"""The check of generalised advantage estimation."""

from collections.abc import Callable, Iterator, Sequence
from itertools import product
from typing import Any, Literal, get_args

import numpy as np

from rl_details.audit.diagnosis import Hypothesis, Prediction, diagnose, within_float32
from rl_details.audit.endings import (
    BOTH,
    ENDINGS,
    RUNNING,
    TERMINATED,
    TRUNCATED,
    kinds,
    scatter,
    to_flags,
)
from rl_details.audit.report import Report
from rl_details.audit.trials import Case, name_of, run_case
from rl_details.core.checks import FloatArray, IntArray

__all__ = ["check_gae"]

Form = Literal["flags", "dones", "starts"]

# What a function does at one kind of step: where its next value comes from, and whether the trace
# runs on. A behaviour holds one such rule for each of RUNNING, TERMINATED, TRUNCATED and BOTH.
NOTHING, TRUE_NEXT, NEXT_ROW = range(3)
Rule = tuple[int, bool]

DISCOUNTS = [(0.5, 1.0), (0.9, 0.8), (1.0, 1.0), (1.0, 0.0), (0.0, 1.0), (0.0, 0.0), (0.99, 0.95)]
BLIND_TO_TIMEOUTS = (
    "This form has one flag for both kinds of ending, so the check cannot see timeout_as_terminal, "
    "bootstrap_from_reset, or a step that terminates as it times out. Your collector decides "
    "those: audit it with check_collector, or wrap both in the form with two flags."
)


def check_gae(
    fn: Callable[..., Any],
    *,
    form: Form = "flags",
    bootstrap_timeouts: bool = True,
    one_env: bool = False,
) -> Report:
    """Audit a function that returns advantages, ``[time, env]``. By ``form``, it is called as:

    - ``flags``: ``fn(rewards, values, next_values, terminated, truncated, gamma, lam)``
    - ``dones``: ``fn(rewards, values, dones, last_value, gamma, lam)``, where ``dones[t]`` says
      that step ``t`` ended an episode
    - ``starts``: ``fn(rewards, values, starts, last_value, last_done, gamma, lam)``, where
      ``starts[t]`` says that step ``t`` began one

    The last two may return ``(advantages, returns)``. ``bootstrap_timeouts=False`` says that the
    time limit is part of the task, and ``one_env=True`` that arrays are ``[time]``.
    """
    name = name_of(fn)
    if form not in get_args(Form):
        raise ValueError(f"form must be one of {get_args(Form)}, not {form!r}")
    if form != "flags":
        fn = _advantages_only(fn)
    right: list[Rule] = [(TRUE_NEXT, True), *[(NOTHING, False)] * 3]
    if bootstrap_timeouts:
        right[TRUNCATED] = (TRUE_NEXT, False)
    rules = list(product((NOTHING, TRUE_NEXT, NEXT_ROW), (False, True)))
    behaviours = [right, *([right[RUNNING], *rest] for rest in product(rules, repeat=3))]
    table = np.array(behaviours)

    trials, predictions = [], []
    for rollout in _rollouts(ENDINGS if form == "flags" else [TERMINATED], one_env):
        case = Case(_arguments(rollout.inputs, form), rollout.rich)
        trials.append(run_case(fn, case, case.inputs["rewards"].shape))
        predictions.append(_predict(table, **rollout.inputs))
    findings = diagnose(trials, predictions, [_name(each, right) for each in behaviours])

    notes = [BLIND_TO_TIMEOUTS] if form != "flags" else []
    if any(finding.fault == "timeout_as_terminal" for finding in findings):
        notes.append("If the time limit is part of the task, pass bootstrap_timeouts=False.")
    if findings and form == "dones":
        notes.append('If your flags mark the first step of an episode, pass form="starts".')
    return Report("gae", name, len(trials), findings, tuple(notes))


def _advantages_only(fn: Callable[..., Any]) -> Callable[..., Any]:
    def call(rewards: FloatArray, *rest: Any) -> Any:
        result = fn(rewards, *rest)
        is_pair = isinstance(result, tuple) and len(result) == 2
        return result[0] if is_pair and _depth(result[0]) == rewards.ndim else result

    return call


def _depth(value: Any) -> int:
    return 1 + _depth(value[0]) if isinstance(value, list | tuple) else getattr(value, "ndim", 0)


def _arguments(rollout: dict[str, Any], form: Form) -> dict[str, Any]:
    """A rollout, as the given form of function takes it."""
    if form == "flags":
        return rollout
    dones, last_value = rollout["terminated"], rollout["next_values"][-1]
    middle = {"dones": dones, "last_value": last_value}
    if form == "starts":
        starts = np.concatenate([np.ones_like(dones[:1]), dones[:-1]])
        middle = {"starts": starts, "last_value": last_value, "last_done": dones[-1]}
    first, last = ("rewards", "values"), ("gamma", "lam")
    return {key: rollout[key] for key in first} | middle | {key: rollout[key] for key in last}


def _name(behaviour: Sequence[Rule], right: Sequence[Rule]) -> Hypothesis:
    faults = set()
    for kind in ENDINGS:
        source, trace_runs_on = behaviour[kind]
        if trace_runs_on:
            faults.add("trace_crosses_episodes")
        if source == right[kind][0]:
            continue
        if right[kind][0] == NOTHING:
            faults.add("bootstrap_after_termination")
        else:
            faults.add("timeout_as_terminal" if source == NOTHING else "bootstrap_from_reset")
    return Hypothesis(frozenset(faults))


def _predict(
    behaviours: IntArray,
    rewards: FloatArray,
    values: FloatArray,
    next_values: FloatArray,
    gamma: float,
    lam: float,
    **flags: Any,
) -> Prediction:
    source, trace_runs_on = np.moveaxis(behaviours[:, kinds(**flags)], -1, 0)
    next_row = np.concatenate([values[1:], next_values[-1:]])
    future = (source == TRUE_NEXT) * next_values + (source == NEXT_ROW) * next_row
    advantages = rewards + gamma * future - values
    for t in range(len(rewards) - 2, -1, -1):
        advantages[:, t] += gamma * lam * trace_runs_on[:, t] * advantages[:, t + 1]
    return within_float32(advantages, np.abs([rewards, values, next_values]).max())


def _rollouts(among: Sequence[int], one_env: bool) -> Iterator[Case]:
    """Every pattern of endings over one and two steps, then random rollouts of growing size."""

    def rollout(
        numbers: FloatArray, endings: IntArray, discounts: tuple[float, float], rich: bool = False
    ) -> Case:
        rewards, values, final_values = numbers
        next_values = final_values.copy()
        next_values[:-1] = np.where(endings[:-1] == RUNNING, values[1:], final_values[:-1])
        arrays = {"rewards": rewards, "values": values, "next_values": next_values}
        inputs: dict[str, Any] = {
            key: array[:, 0] if one_env else array
            for key, array in (arrays | to_flags(endings)).items()
        }
        return Case(inputs | {"gamma": discounts[0], "lam": discounts[1]}, rich)

    by_hand = np.array([[1.0, 100.0], [0.0, 2.0], [10.0, 6.0]])[..., None]
    for steps in (1, 2):
        for pattern in product([RUNNING, *among], repeat=steps):
            yield rollout(by_hand[:, :steps], np.array(pattern)[:, None], DISCOUNTS[0])

    rng = np.random.default_rng(0)
    for shape, discounts in product([(1, 1), (2, 1), (1, 2), (2, 2), (3, 1)], DISCOUNTS):
        endings = scatter(rng, shape, [RUNNING, *among], rate=0.4)
        yield rollout(rng.integers(-9, 10, (3, *shape)) / 2, endings, discounts)

    # Each kind of ending alone, so that one fault can be told apart from another, and from an
    # unknown one that needs several environments, a lambda below 1 or an open last step.
    mixes = [[RUNNING], *([kind] for kind in among), among]
    for shape, mix, discounts in product([(6, 1), (7, 3)], mixes, DISCOUNTS[:5]):
        endings = scatter(rng, shape, mix)
        if discounts == DISCOUNTS[0]:
            endings[-1] = TERMINATED
        yield rollout(rng.normal(0, 3, (3, *shape)).round(2), endings, discounts, rich=True)
    for shape, size, rate in [((5, 5), 1e-3, 0.3), ((4, 9), 1e3, 1.0), ((300, 2), 1.0, 0.003)]:
        endings = scatter(rng, shape, [kind for kind in among if kind != BOTH], rate)
        numbers = size * rng.normal(0, 3, (3, *shape)).round(2)
        yield rollout(numbers, endings, (0.999, 0.99), rich=rate < 1)
