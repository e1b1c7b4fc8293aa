"""Calling someone else's function, and reading whatever it gives back."""

import copy
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from rl_details.core.checks import FloatArray

__all__ = ["Case", "Trial", "attempt", "name_of", "run_case", "to_array"]


@dataclass(frozen=True)
class Case:
    """One call's arguments, in order."""

    inputs: dict[str, Any]
    rich: bool = False  # long and random enough that no formula matches it by luck


@dataclass(frozen=True)
class Trial:
    """A case with its result, or with the reason why there is no usable one."""

    case: Case
    actual: FloatArray | None
    problem: str = ""


def name_of(fn: Callable[..., Any]) -> str:
    if not callable(fn):
        raise ValueError(f"fn must be a function, not {type(fn).__name__}")
    return str(getattr(fn, "__name__", type(fn).__name__))


def to_array(value: Any) -> FloatArray:
    """A copy of an array, a tensor (on any device, tracking gradients or not) or a list of them."""
    return np.array(_to_lists(value), dtype=np.float64)


def _to_lists(value: Any) -> Any:
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
        return value
    if hasattr(value, "tolist"):
        value = value.tolist()
    if value is None or isinstance(value, str | bytes):
        raise TypeError(f"{value!r} is not a number")
    if hasattr(value, "__iter__") and not isinstance(value, dict | set):
        return [_to_lists(item) for item in value]
    return float(value)


def attempt(fn: Callable[..., Any], *arguments: Any) -> tuple[Any, str]:
    """The result of a call, or a sentence about what it raised.

    The inputs visit edges on purpose, so warnings are silenced: only the result is judged.
    """
    try:
        with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
            return fn(*arguments), ""
    except (Exception, SystemExit) as error:
        return None, f"The function raised an exception. {type(error).__name__}: {error}"


def run_case(fn: Callable[..., Any], case: Case, shape: tuple[int, ...]) -> Trial:
    """Call ``fn`` on copies of the inputs, which it is free to overwrite."""
    result, problem = attempt(fn, *copy.deepcopy(list(case.inputs.values())))
    if problem:
        return Trial(case, None, problem)
    actual, problem = attempt(to_array, result)
    if problem:
        kind = "None" if result is None else f"a {type(result).__name__}"
        return Trial(case, None, f"The function returned {kind}, not numbers of shape {shape}.")
    if actual.shape != shape:
        problem = f"The result has shape {actual.shape}, expected {shape}."
        if isinstance(result, tuple):
            problem += " It is a tuple: return only the item to be checked."
        return Trial(case, None, problem)
    if not np.isfinite(actual).all():
        return Trial(case, actual, "The result holds NaN or infinity.")
    return Trial(case, actual)
