"""The check of generalised advantage estimation."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import product
from typing import Any, Literal, NamedTuple, get_args

import numpy as np

from rl_details.audit.calling import prepare, reward_notes
from rl_details.audit.catalogue import UNRECOGNISED
from rl_details.audit.diagnosis import Hypothesis, Prediction, within_float32
from rl_details.audit.endings import ENDINGS, RUNNING, TERMINATED, kinds
from rl_details.audit.estimates import grade
from rl_details.audit.masked import check_masked
from rl_details.audit.misfits import explains_misfits
from rl_details.audit.report import Report
from rl_details.audit.rollouts import example, rollouts
from rl_details.audit.trials import Case, map_arrays, name_of
from rl_details.core.checks import BoolArray, FloatArray, IntArray

__all__ = ["check_gae"]

Form = Literal["flags", "dones", "starts", "masked"]
ARGUMENTS = {
    "flags": "rewards, values, next_values, terminated, truncated, gamma, lam",
    "dones": "rewards, values, dones, last_value, gamma, lam",
    "starts": "rewards, values, starts, last_value, last_done, gamma, lam",
    "masked": "rewards, values, mask, gamma, lam",
}

# What a function does at one kind of step: where its next value comes from, and whether the trace
# runs on. IGNORED sets the step's whole error to 0.
NOTHING, TRUE_NEXT, NEXT_ROW, THIS_ROW, IGNORED = range(5)
Rule = tuple[int, bool]
AT_TIMEOUTS = {
    NOTHING: "timeout_as_terminal",
    NEXT_ROW: "bootstrap_from_reset",
    THIS_ROW: "bootstrap_from_current",
    IGNORED: "timeout_step_ignored",
}
# The flags that may be misread together. Those of the trace are kept apart from the bootstrap's.
FLAG_GROUPS = [
    ("terminated", "truncated", "cut_terminated", "cut_truncated"),
    ("terminated", "cut_terminated"),
    ("truncated", "cut_truncated"),
    ("terminated", "truncated"),
    ("cut_terminated", "cut_truncated"),
]
BLIND_TO_TIMEOUTS = (
    "This form has one flag for both kinds of ending, so the check cannot see timeout_as_terminal, "
    "bootstrap_from_reset, or a step that terminates as it times out. Your collector decides "
    "those: audit it with check_collector, or wrap both in the form with two flags."
)


class Behaviour(NamedTuple):
    rules: Sequence[Rule]  # for each of RUNNING, TERMINATED, TRUNCATED and BOTH
    cut_short: Sequence[int] = ()  # the kinds of step with no next value in a rollout's last row


@explains_misfits(
    {"one_env": True},
    *({"form": form} for form in ARGUMENTS),
    *({"form": form, "one_env": True} for form in ARGUMENTS),
    {"one_episode": True},
    {"one_env": True, "one_episode": True},
)
def check_gae(
    fn: Callable[..., Any],
    *,
    form: Form = "flags",
    bootstrap_timeouts: bool = True,
    one_env: bool = False,
    one_episode: bool = False,
) -> Report:
    """Audit a function that returns advantages, ``[time, env]``. By ``form``, it is called as:

    - ``flags``: ``fn(rewards, values, next_values, terminated, truncated, gamma, lam)``
    - ``dones``: ``fn(rewards, values, dones, last_value, gamma, lam)``, where ``dones[t]`` says
      that step ``t`` ended an episode
    - ``starts``: ``fn(rewards, values, starts, last_value, last_done, gamma, lam)``, where
      ``starts[t]`` says that step ``t`` began one
    - ``masked``: ``fn(rewards, values, mask, gamma, lam)`` on ``[batch, token]``, where a token
      whose mask is False is no step, and nothing follows the last one

    It may whiten the advantages, and may return them in a pair with the returns.
    ``bootstrap_timeouts=False`` says that the time limit is part of the task, ``one_env=True`` that
    arrays are ``[time]``, and ``one_episode=True`` that only the last step can end an episode.
    """
    name = name_of(fn)
    if form not in get_args(Form):
        raise ValueError(f"form must be one of {get_args(Form)}, not {form!r}")
    others = [f'form="{each}" calls fn({ARGUMENTS[each]})' for each in ARGUMENTS if each != form]
    other_forms = f"Or choose another form: {'; '.join(others)}."
    if form == "masked":
        if one_env or one_episode or not bootstrap_timeouts:
            raise ValueError('form="masked" takes no other option: each row is one whole episode')
        return check_masked(fn, other_forms)

    among = ENDINGS if form == "flags" else [TERMINATED]
    cases = [_case(rollout, form, one_env) for rollout in rollouts(among, one_episode)]
    fn = prepare(fn, example(cases).inputs, other_forms)
    behaviours = list(_behaviours(form, bootstrap_timeouts))
    rules = np.array([each.rules for each in behaviours])
    cut_short = np.array([[kind in each.cut_short for kind in range(4)] for each in behaviours])
    hypotheses = [_name(each, right=behaviours[0]) for each in behaviours]
    findings, notes = grade(fn, cases, partial(_predict, rules, cut_short), hypotheses, FLAG_GROUPS)

    faults = [finding.fault for finding in findings]
    if form != "flags":
        notes.insert(0, BLIND_TO_TIMEOUTS)
    if "timeout_as_terminal" in faults:
        notes.append("If the time limit is part of the task, pass bootstrap_timeouts=False.")
    if form == "dones" and {"flags_shifted", UNRECOGNISED} & set(faults):
        notes.append('If your flags mark the first step of an episode, pass form="starts".')
    return Report("gae", name, len(cases), findings, (*notes, *reward_notes(fn, example(cases))))


def _case(rollout: Case, form: Form, one_env: bool) -> Case:
    """A rollout, as the given form of function takes it."""
    facts = dict(rollout.inputs)
    if one_env:
        facts = {name: map_arrays(lambda array: array[:, 0], each) for name, each in facts.items()}
    dones, last_value = facts["terminated"], facts["next_values"][-1]
    starts = np.concatenate([np.ones_like(dones[:1]), dones[:-1]])
    known = facts | {"dones": dones, "starts": starts}
    known |= {"last_value": last_value, "last_done": dones[-1]}
    inputs = {name: known[name] for name in ARGUMENTS[form].split(", ")}
    if form != "flags":  # such a function never sees the value of a last observation
        facts["next_values"] = np.concatenate([facts["values"][1:], facts["next_values"][-1:]])
    facts |= {"cut_terminated": facts["terminated"], "cut_truncated": facts["truncated"]}
    return Case(inputs, rollout.rich, facts)


def _behaviours(form: Form, bootstrap_timeouts: bool) -> Iterator[Behaviour]:
    """The right one first."""
    running, stop = (TRUE_NEXT, True), (NOTHING, False)
    timeout = (TRUE_NEXT, False) if bootstrap_timeouts else stop
    yield Behaviour([running, stop, timeout, stop])
    common = list(product((NOTHING, TRUE_NEXT, NEXT_ROW), (False, True)))
    rules = [*common, (THIS_ROW, False), (THIS_ROW, True)]
    timeouts = [*rules, (IGNORED, False)] if form == "flags" else [timeout]
    for terminated, truncated in product(rules, timeouts):
        for both in dict.fromkeys([terminated, truncated, *common]):
            behaviour = Behaviour([running, terminated, truncated, both])
            yield behaviour
            if both == terminated:
                yield behaviour._replace(cut_short=[RUNNING])
                yield behaviour._replace(cut_short=[RUNNING, *ENDINGS])


def _name(behaviour: Behaviour, right: Behaviour) -> Hypothesis:
    faults = {"rollout_end_not_bootstrapped"} if behaviour.cut_short else set()
    for kind in ENDINGS:
        (source, trace_runs_on), (right_source, _) = behaviour.rules[kind], right.rules[kind]
        if trace_runs_on:
            faults.add("trace_crosses_episodes")
        if source == right_source:
            continue
        if right_source == NOTHING and source != IGNORED:
            faults.add("bootstrap_after_termination")
        else:
            faults.add(AT_TIMEOUTS[source])
    return Hypothesis(frozenset(faults))


def _predict(
    rules: IntArray,
    cut_short: BoolArray,
    rewards: FloatArray,
    values: FloatArray,
    next_values: FloatArray,
    gamma: float,
    lam: float,
    **flags: BoolArray,
) -> Prediction:
    endings = kinds(flags["terminated"], flags["truncated"])
    cuts = kinds(flags["cut_terminated"], flags["cut_truncated"])
    next_row = np.concatenate([values[1:], next_values[-1:]])
    futures = [0 * values, next_values, next_row, values]
    errors = np.stack([*(rewards + gamma * each - values for each in futures), 0 * rewards], -1)
    # Until the last line, arrays are [time, env, behaviour].
    sources, carries = rules[:, :, 0].T[endings], (gamma * lam * rules[:, :, 1].T)[cuts]
    sources[-1] = np.where(cut_short.T[endings[-1]], NOTHING, sources[-1])
    advantages = np.take_along_axis(errors, sources, axis=-1)
    for t in range(len(rewards) - 2, -1, -1):
        advantages[t] += carries[t] * advantages[t + 1]
    size = np.abs([rewards, values, next_values]).max()
    return within_float32(np.moveaxis(advantages, -1, 0), size)
