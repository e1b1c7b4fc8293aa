"""The check of n-step targets."""

from collections.abc import Callable, Iterator
from itertools import cycle, product
from typing import Any, NamedTuple

import numpy as np

from rl_details.audit.calling import each_env_apart, prepare, reward_notes
from rl_details.audit.diagnosis import Hypothesis, Prediction, within_float32
from rl_details.audit.endings import ENDINGS, TRUNCATED, kinds
from rl_details.audit.misfits import explains_misfits
from rl_details.audit.report import Report
from rl_details.audit.rollouts import example, rollouts
from rl_details.audit.shifts import BOTH_FLAGS, diagnose_with_flags
from rl_details.audit.trials import Case, name_of, run_case
from rl_details.core.checks import BoolArray, FloatArray

__all__ = ["check_n_step"]


class Behaviour(NamedTuple):
    """The first two say what holds for each of RUNNING, TERMINATED, TRUNCATED and BOTH."""

    bootstraps: tuple[bool, ...]  # a window that stops at such a step adds its next value
    runs_on: tuple[bool, ...]  # a window goes on past such a step
    remembers: bool = False  # a window that has passed a step with no bootstrap adds none
    last_row: str = "bootstraps"  # or "never", or "full windows" only


@explains_misfits({"one_env": True}, {"one_episode": True}, {"one_env": True, "one_episode": True})
def check_n_step(
    fn: Callable[..., Any],
    *,
    bootstrap_timeouts: bool = True,
    one_env: bool = False,
    one_episode: bool = False,
) -> Report:
    """Audit ``fn(rewards, next_values, terminated, truncated, gamma, n) -> [time, env]``.

    A target sums up to ``n`` discounted rewards, and then the next value of the last step in its
    window. The window stops at an ending, and at the rollout's end. The options are those of
    ``check_gae``.
    """
    name, cases = name_of(fn), list(_cases(one_episode))
    fn = (each_env_apart if one_env else prepare)(fn, example(cases).inputs)
    trials = [run_case(fn, case, case.inputs["rewards"].shape) for case in cases]

    right = Behaviour((True, False, bootstrap_timeouts, False), (True, False, False, False))
    at_endings = [(True, *rest) for rest in product((False, True), repeat=3)]
    choices = product(
        at_endings, at_endings, (False, True), ("bootstraps", "never", "full windows")
    )
    behaviours = [right, *(Behaviour(*choice) for choice in choices)]
    table = [np.array(column) for column in zip(*behaviours, strict=True)]
    hypotheses = [_name(each, right) for each in behaviours]
    findings = diagnose_with_flags(
        trials, lambda _, facts: _predict(table, **facts), hypotheses, BOTH_FLAGS
    )
    return Report("n_step", name, len(trials), findings, tuple(reward_notes(fn, example(cases))))


def _name(behaviour: Behaviour, right: Behaviour) -> Hypothesis:
    bootstraps = behaviour.bootstraps
    shown = {
        "timeout_as_terminal": right.bootstraps[TRUNCATED] and not bootstraps[TRUNCATED],
        "bootstrap_after_termination": any(
            bootstraps[kind] and not right.bootstraps[kind] for kind in ENDINGS
        ),
        "trace_crosses_episodes": any(behaviour.runs_on[kind] for kind in ENDINGS),
        "rollout_end_not_bootstrapped": behaviour.last_row != "bootstraps",
    }
    return Hypothesis(frozenset(fault for fault in shown if shown[fault]))


def _predict(
    table: list[Any],
    rewards: FloatArray,
    next_values: FloatArray,
    gamma: float,
    n: int,
    **flags: BoolArray,
) -> Prediction:
    """Lengthen every window at once, for a table with a column for each field of a behaviour."""
    steps, endings = len(rewards), kinds(**flags)
    bootstraps, runs_on, remembers, last_row = table
    remembers, last_row = remembers[:, None, None], last_row[:, None, None]
    targets = np.zeros((len(remembers), *rewards.shape))
    is_open, has_future = np.ones((2, *targets.shape), bool)
    for k in range(min(n, steps)):
        t = np.minimum(np.arange(steps) + k, steps - 1)
        is_full, is_last = k == n - 1, (t == steps - 1)[:, None]
        has_future = bootstraps[:, endings[t]] & (has_future | ~remembers)
        cut_short = is_last & ((last_row == "never") | ((last_row != "bootstraps") & (not is_full)))
        stops = is_full | is_last | ~runs_on[:, endings[t]]
        future = gamma * next_values[t] * (stops & has_future & ~cut_short)
        targets += is_open * gamma**k * (rewards[t] + future)
        is_open = is_open & ~stops
    return within_float32(targets, np.abs([rewards, next_values]).max())


def _cases(one_episode: bool) -> Iterator[Case]:
    lengths = cycle([3, 1, 2, 5, 3, 12])
    for rollout in rollouts(ENDINGS, one_episode):
        inputs = {k: v for k, v in rollout.inputs.items() if k not in ("values", "lam")}
        yield Case(inputs | {"n": next(lengths) if rollout.rich else 2}, rollout.rich)
