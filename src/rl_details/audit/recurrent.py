"""The check of a recurrent model's chunked forward pass."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from rl_details.audit.calling import prepare
from rl_details.audit.diagnosis import FLOAT32_SLACK, Hypothesis, within_float32
from rl_details.audit.misfits import explains_misfits
from rl_details.audit.report import Report
from rl_details.audit.shifts import diagnose_with_flags
from rl_details.audit.trials import Case, attempt, name_of, run_case, to_array
from rl_details.core.checks import BoolArray, FloatArray, count

__all__ = ["check_recurrent", "running_sum"]

Cell = Callable[[Any, Any], tuple[Any, Any]]

BLIND_TO_GRADIENTS = "Only outputs are compared, not how far gradients flow."


class Behaviour(NamedTuple):
    first_chunk: str  # its state is "stored" or "zeroed"
    later_chunks: str  # theirs are "stored", "zeroed", or "carried" over from the chunk before
    cut_at_episodes: bool  # whether a new episode starts a new chunk
    resets: bool  # whether it clears the state


BEHAVIOURS = [
    Behaviour(*choice)
    for choice in product(
        ("stored", "zeroed"), ("stored", "zeroed", "carried"), (False, True), (True, False)
    )
]


def running_sum(inputs: Any, state: Any) -> tuple[Any, Any]:
    """The simplest cell with a memory. It works on arrays and on tensors."""
    return state + inputs, state + inputs


@explains_misfits()
def check_recurrent(
    fn: Callable[..., Any], *, cell: Cell = running_sum, input_size: int = 1, state_size: int = 1
) -> Report:
    """Audit ``fn(cell, inputs, episode_starts, states, chunk_len) -> [time, env, output]``.

    The check acts one step at a time with ``cell(inputs, state) -> (outputs, state)``, whose arrays
    are ``[batch, size]``, and zeroes the state for each new episode. ``fn`` must reproduce those
    outputs as training does, in chunks. ``inputs`` is ``[time, env, input_size]``,
    ``episode_starts`` is ``[time, env]``, and ``states[t]`` is the state that step ``t`` started
    from. To audit a real network, pass its single step as ``cell``.
    """
    name = name_of(fn)
    sizes = count("input_size", input_size), count("state_size", state_size)
    if cell is running_sum and input_size != state_size:
        raise ValueError("input_size must equal state_size, unless you pass your own cell")
    cases = list(_cases(cell, *sizes))
    outputs = [_predict(cell, **case.inputs) for case in cases]
    # One output can be near 0 by cancellation, so rounding is measured against the cell's largest.
    size = max(np.abs(each).max() for each in outputs)
    if all(np.ptp(each, axis=0).max() <= FLOAT32_SLACK * size for each in outputs):
        raise ValueError("cell ignores its state, so no fault in handling the state could show")
    fn = prepare(fn, {"cell": cell} | cases[-1].inputs)
    trials = [
        run_case(partial(fn, cell), case, each.shape[1:])
        for case, each in zip(cases, outputs, strict=True)
    ]
    findings = diagnose_with_flags(
        trials,
        lambda _, facts: within_float32(_predict(cell, **facts), size),
        [_name(each) for each in BEHAVIOURS],
        [["episode_starts"]],
    )
    return Report("recurrent", name, len(trials), findings, (BLIND_TO_GRADIENTS,))


def _name(behaviour: Behaviour) -> Hypothesis:
    shown = {
        "chunk_state_zeroed": "zeroed" in (behaviour.first_chunk, behaviour.later_chunks),
        "state_crosses_episodes": not behaviour.resets,
    }
    return Hypothesis(frozenset(fault for fault in shown if shown[fault]))


def _step(cell: Cell, inputs: FloatArray, state: FloatArray) -> tuple[FloatArray, FloatArray]:
    def call() -> tuple[FloatArray, FloatArray]:
        outputs, next_state = map(to_array, cell(inputs.copy(), state.copy()))
        return outputs.reshape(len(state), -1), next_state.reshape(state.shape)

    result, problem = attempt(call)
    if problem:
        raise ValueError(
            f"cell must map inputs {inputs.shape} and a state {state.shape} to (outputs, state). "
            + problem
        )
    return result


def _predict(
    cell: Cell, inputs: FloatArray, episode_starts: BoolArray, states: FloatArray, chunk_len: int
) -> FloatArray:
    """Run every behaviour at once, side by side on the cell's batch axis."""
    steps, envs = episode_starts.shape
    first, later, cut, resets = (np.repeat(each, envs) for each in zip(*BEHAVIOURS, strict=True))
    env = np.tile(np.arange(envs), len(BEHAVIOURS))
    state, age, outputs = states[0, env], np.zeros(len(env)), []
    for t in range(steps):
        starts = episode_starts[t, env]
        age[starts & cut] = 0
        source = np.where(age % chunk_len == 0, later if t else first, "carried")
        state = np.where((source == "stored")[:, None], states[t, env], state)
        state[(source == "zeroed") | (starts & resets)] = 0
        output, state = _step(cell, inputs[t, env], state)
        outputs.append(output.reshape(len(BEHAVIOURS), envs, -1))
        age += 1
    return np.stack(outputs, axis=1)


def _cases(cell: Cell, input_size: int, state_size: int) -> Iterator[Case]:
    def case(inputs: FloatArray, starts: BoolArray, chunk_len: int, rich: bool = False) -> Case:
        """The first step of ``inputs`` comes before the rollout, and warms the state up."""
        state, states = np.zeros((starts.shape[1], state_size)), []
        for t in range(len(starts)):
            state = _step(cell, inputs[t], state)[1] * ~starts[t, :, None]
            states.append(state)
        arrays = {"inputs": inputs[1:], "episode_starts": starts, "states": np.array(states)}
        return Case({**arrays, "chunk_len": chunk_len}, rich)

    for steps, chunk_len in [(2, 1), (2, 2), (4, 2)]:
        for pattern in product([True, False], repeat=steps):
            yield case(np.ones((steps + 1, 1, input_size)), np.array(pattern)[:, None], chunk_len)
    rng = np.random.default_rng(0)
    for (envs, chunk_len), rate in product([(1, 4), (3, 2), (3, 3), (2, 12)], (0, 0.2, 0.5)):
        inputs = rng.normal(size=(13, envs, input_size)).round(2)
        yield case(inputs, rng.random((12, envs)) < rate, chunk_len, rich=True)
