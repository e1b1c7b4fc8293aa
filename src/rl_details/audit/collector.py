"""The check of a rollout collector. It needs Gymnasium, and imports it only when it is run."""

from collections import Counter
from collections.abc import Iterator, Mapping
from functools import partial
from itertools import product
from typing import Any, Literal, get_args

import numpy as np

from rl_details.audit.calling import require_signature, require_written
from rl_details.audit.catalogue import UNRECOGNISED
from rl_details.audit.endings import RUNNING, TERMINATED, TRUNCATED, ending, reward, timeline
from rl_details.audit.misfits import explains_misfits
from rl_details.audit.report import Finding, Report
from rl_details.audit.trials import Function, attempt, name_of, to_array

Autoreset = Literal["next_step", "same_step", "disabled"]
Place = tuple[int, int, int]  # env, episode, step
Row = dict[str, Any]

FIELDS = ("observations", "rewards", "next_observations", "terminated", "truncated")
FLAGS = {"terminated": TERMINATED, "truncated": TRUNCATED}
SIZES = [(1, 1), (1, 2), (1, 3), (1, 4), (2, 4), (1, 24), (3, 24)]  # environments, steps
IGNORED = "timeout_step_ignored"
LEGEND = "An observation is [env, episode, step]."
ONE_STEP = (
    "With no `truncated`, the rows are graded for one-step targets. A trace or an n-step sum would "
    "need that flag."
)
MAY_BE_ONE_STEP = "If you only train on one-step targets, leave `truncated` out."


@explains_misfits()
def check_collector(
    fn: Function,
    *,
    autoreset: Autoreset = "next_step",
    bootstrap_timeouts: bool = True,
    action_space: Any = None,
) -> Report:
    """Audit ``fn(envs, steps)``, which resets a Gymnasium vector environment and collects from it.

    It returns a mapping of ``observations``, ``rewards``, ``next_observations``, ``terminated`` and
    ``truncated``, as ``[time, env, ...]`` or flat, and may add a ``mask`` that is False on rows it
    does not train on. A buffer for one-step targets may leave ``truncated`` out.

    Code that builds its own vector environment can use ``envs.env_fns``, in this process.
    Actions are ignored; ``action_space`` defaults to one number from -1 to 1.
    """
    name = name_of(fn)
    if autoreset not in get_args(Autoreset):
        raise ValueError(f"autoreset must be one of {get_args(Autoreset)}, not {autoreset!r}")
    require_signature(fn, ["envs", "steps"])
    try:
        from gymnasium.vector import AutoresetMode, SyncVectorEnv
    except ImportError as error:
        raise ValueError("the collector check needs gymnasium 1.1 or newer") from error
    from rl_details.audit.scripted_env import ScriptedEnv

    findings: dict[str, Finding] = {}
    shifted: list[str] = []
    fillers, one_step = autoreset == "next_step", False
    for n_envs, steps in reversed(SIZES):  # the smallest input comes last, and is the one kept
        played: list[Place] = []
        makers = [partial(ScriptedEnv, index, action_space, played) for index in range(n_envs)]
        envs = SyncVectorEnv(makers, autoreset_mode=AutoresetMode[autoreset.upper()])
        result, problem = attempt(fn, envs, steps)
        envs.close()
        require_written(problem)
        inputs = {"envs.num_envs": n_envs, "autoreset": autoreset, "steps": steps}
        rows, problem = ([], problem) if problem else _read(result)
        if problem:
            shown = [(UNRECOGNISED, None, None, problem)]
        else:
            one_step = "truncated" not in result
            if (n_envs, steps) == SIZES[-1]:  # a shorter run could look shifted by luck
                shifted = _shifted_flags(rows, fillers)
            shown = [
                fault for row in rows for fault in _judge(row, played, bootstrap_timeouts, shifted)
            ]
            shown += _gaps(rows, played, n_envs, steps, fillers)
        for fault, expected, actual, detail in reversed(shown):
            findings[fault] = Finding(fault, inputs, expected, actual, detail)
    if UNRECOGNISED in findings:  # a collector that loses rows of every kind loses timeouts too
        findings.pop(IGNORED, None)
    notes = [ONE_STEP] if one_step else []
    if "trace_crosses_episodes" in findings:
        notes.append(MAY_BE_ONE_STEP)
    order = sorted(findings, key=lambda fault: (fault == UNRECOGNISED, fault))
    found = tuple(findings[fault] for fault in order)
    return Report("collector", name, len(SIZES), found, tuple(notes))


def _read(result: Any) -> tuple[list[Row], str]:
    """The rows that would be trained on, or what is wrong with the result."""
    if not isinstance(result, Mapping) or any(field not in result for field in FIELDS[:-1]):
        return [], f"The function must return a mapping with the keys {', '.join(FIELDS)}."
    fields = [field for field in FIELDS if field in result]
    columns = {}
    for field in ("rewards", *fields, *({"mask"} & set(result))):
        column, problem = attempt(to_array, result[field])
        if problem:
            return [], f"{field} is not an array of numbers."
        if not np.isfinite(column).all():
            return [], f"{field} holds NaN or infinity."
        columns[field] = column
        shape = columns["rewards"].shape + ((3,) if field.endswith("observations") else ())
        if column.shape != shape:
            return [], f"{field} has shape {column.shape}, expected {shape} to go with rewards."
    kept = columns.pop("mask", np.ones_like(columns["rewards"])) != 0
    columns |= {flag: columns[flag] != 0 for flag in FLAGS if flag in columns}
    rows = zip(*(columns[field][kept].tolist() for field in fields), strict=True)
    return [dict(zip(fields, row, strict=True)) for row in rows], ""


def _shifted_flags(rows: list[Row], fillers: bool) -> list[str]:
    """The flags that are, in every row, those of the step before or of the step after."""
    stored = {tuple(row["observations"]): row for row in rows}
    n_envs, steps = SIZES[-1]
    lines = [timeline(env, steps, fillers) for env in range(n_envs)]
    shifted = []
    for (flag, bit), offset in product(FLAGS.items(), (-1, 1)):
        pairs = [
            (stored[line[t]].get(flag), bool(ending(*line[t + offset]) & bit))
            for line in lines
            for t in range(1, steps - 1)
            if line[t] in stored
        ]
        if (True, True) in pairs and all(ours == theirs for theirs, ours in pairs):
            shifted.append(flag)
    return shifted


def _judge(
    row: Row, played: list[Place], bootstrap_timeouts: bool, shifted: list[str]
) -> Iterator[tuple]:
    """``(fault, expected, actual, detail)`` for each way in which a row differs from the script."""
    env, episode, step = row["observations"]
    if (env, episode, step) not in played:
        before = (env, episode, step - 1)
        is_filler = before in played and ending(*map(int, before)) != RUNNING
        fault = "filler_step_trained" if is_filler else UNRECOGNISED
        yield fault, "no such row: nothing acted on this observation", row, LEGEND
        return

    place = int(env), int(episode), int(step)
    kind = ending(*place)
    terminated, truncated = bool(kind & TERMINATED), bool(kind & TRUNCATED)
    true_row = list(place), reward(*place), [env, episode, step + 1], terminated, truncated
    expected = {field: true for field, true in zip(FIELDS, true_row, strict=True) if field in row}
    mended = row | {flag: expected[flag] for flag in shifted}  # so that no fault is named twice
    stops, has_traces = mended["terminated"], "truncated" in row
    ends = stops or mended.get("truncated", False)
    needs_future = not terminated and (bootstrap_timeouts or not truncated)
    strays = needs_future and not stops
    strays = strays and row["next_observations"] != expected["next_observations"]
    from_current = truncated and row["next_observations"] == row["observations"]
    from_reset = truncated and row["next_observations"] == [env, episode + 1, 0]
    shown = {
        "timeout_as_terminal": truncated and needs_future and stops,
        "bootstrap_from_current": strays and from_current,
        "bootstrap_from_reset": strays and from_reset,
        "bootstrap_after_termination": (
            (terminated if has_traces else not needs_future)
            and not stops
            and (bootstrap_timeouts or not ends)
        ),
        "trace_crosses_episodes": has_traces and kind != RUNNING and not ends,
        "flags_shifted": row != mended,
        UNRECOGNISED: (
            abs(row["rewards"] - expected["rewards"]) > 1e-4
            or (kind == RUNNING and ends)
            or (strays and not from_reset and not from_current)
        ),
    }
    yield from ((fault, expected, row, LEGEND) for fault in shown if shown[fault])


def _gaps(
    rows: list[Row], played: list[Place], n_envs: int, steps: int, fillers: bool
) -> Iterator[tuple]:
    """The transitions of the first ``steps`` calls of ``envs.step`` must be there, once each."""
    kept = Counter(tuple(row["observations"]) for row in rows)
    for env in range(n_envs):
        own = [place for place in played if place[0] == env]
        places = [place for i, place in enumerate(own) if i + fillers * place[1] < steps]
        if 2 * len(places) < steps:  # filler steps can use up half of the calls
            detail = f"Environment {env} was stepped only {len(places)} times."
            yield UNRECOGNISED, None, None, detail
        for place in (place for place in places if kept[place] != 1):
            is_ignored = kept[place] == 0 and ending(*place) & TRUNCATED
            fault = IGNORED if is_ignored else UNRECOGNISED
            detail = f"The step from observation {list(place)} was played once. {LEGEND}"
            yield fault, "1 row for it", f"{kept[place]} rows", detail
