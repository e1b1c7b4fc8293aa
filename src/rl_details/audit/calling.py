"""Handing a function its arguments in the form that it takes: tensors, or one environment."""

import importlib
import inspect
import sys
from collections.abc import Callable, Sequence
from functools import partial
from importlib.util import find_spec
from typing import Any

import numpy as np

from rl_details.audit.trials import RAISED, Case, call, map_arrays, name_of, to_array

__all__ = [
    "Function",
    "NotWritten",
    "WrongCall",
    "each_env_apart",
    "prepare",
    "require_signature",
    "require_written",
    "reward_notes",
]

Function = Callable[..., Any]


class WrongCall(ValueError):
    """The function does not take what the check hands it."""


class NotWritten(Exception):
    """The function is a stub, as an exercise is until it has been filled in."""


def require_written(problem: str) -> None:
    """``problem`` is what went wrong on an ordinary input."""
    if problem.startswith(f"{RAISED} NotImplementedError:"):
        raise NotWritten(" ".join(problem.removeprefix(RAISED).split()).removesuffix(":"))


def require_signature(fn: Function, names: Sequence[str], other_forms: str = "") -> None:
    try:
        signature = inspect.signature(fn)
    except (TypeError, ValueError):
        return  # some built-in functions have none
    try:
        signature.bind(*names)
    except TypeError as error:
        raise WrongCall(
            f"{name_of(fn)} takes ({', '.join(signature.parameters)}), but the check calls "
            f"fn({', '.join(names)}), all by position: {error}. Wrap it in a function that takes "
            f"those. {other_forms}".rstrip()
        ) from None


def prepare(fn: Function, example: dict[str, Any], other_forms: str = "") -> Function:
    """``fn`` as a function of NumPy arrays, even if it only takes torch tensors."""
    require_signature(fn, list(example), other_forms)
    problem = call(fn, example)[1]
    # Code that only calls a tensor's methods need not have imported torch.
    may_want_tensors = sys.modules.get("torch") or ("ndarray" in problem and find_spec("torch"))
    if problem and may_want_tensors:
        for flags_as_floats in (False, True):
            with_tensors = partial(_with_tensors, fn, flags_as_floats)
            if not call(with_tensors, example)[1]:
                return with_tensors
    require_written(problem)
    return fn


def _with_tensors(fn: Function, flags_as_floats: bool, *arguments: Any) -> Any:
    def tensor(array: Any) -> Any:
        converted = importlib.import_module("torch").from_numpy(array)
        is_float = array.dtype.kind == "f" or (flags_as_floats and array.dtype.kind == "b")
        return converted.float() if is_float else converted

    return fn(*map_arrays(tensor, list(arguments)))


def each_env_apart(fn: Function, example: dict[str, Any]) -> Function:
    """A function of ``[time]`` arrays, as one of ``[time, env]`` arrays."""

    def column(env: int, value: Any) -> Any:
        return map_arrays(lambda array: array[:, env].copy(), value)

    def together(*arguments: Any) -> Any:
        envs = range(arguments[0].shape[1])
        return np.stack([to_array(one(*column(env, list(arguments)))) for env in envs], axis=1)

    one = prepare(fn, {name: column(0, value) for name, value in example.items()})
    return together


def reward_notes(fn: Function, example: Case) -> list[str]:
    """What the function silently does with rewards that a check never otherwise gives it."""

    def result(rewards: Any) -> Any:
        return call(lambda *each: to_array(fn(*each)), example.inputs | {"rewards": rewards})[0]

    whole = example.inputs["rewards"].round()
    usual = result(whole)

    def differs(other: Any) -> bool:
        if usual is None or other is None:  # an exception is loud enough
            return False
        close = partial(np.allclose, rtol=1e-3, atol=1e-3, equal_nan=True)
        return other.size != usual.size or not close(other.ravel(), usual.ravel())

    notes = []
    if differs(result(whole.astype(np.int64))):
        notes.append(
            "Integer rewards give another result than the same rewards as floats, as happens with "
            "zeros_like(rewards). Convert them first, if an environment of yours may give integers."
        )
    if differs(result(whole[..., None])):
        notes.append(
            "Rewards in a column, with a last axis of 1, give another result and no error. Check "
            "their shape, if your buffer may hold them so."
        )
    return notes
