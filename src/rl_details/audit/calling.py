"""Telling a function that was called wrongly from one that gives a wrong result."""

import importlib
import inspect
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial, wraps
from importlib.util import find_spec
from typing import Any, ParamSpec

import numpy as np

from rl_details.audit.catalogue import UNRECOGNISED
from rl_details.audit.report import Report
from rl_details.audit.trials import Case, call, map_arrays, name_of, to_array

__all__ = ["each_env_apart", "explains_misfits", "prepare", "require_signature", "reward_notes"]

Function = Callable[..., Any]
Options = dict[str, Any]
P = ParamSpec("P")

SYNONYMS = {
    "discount": "gamma",
    "gae_lambda": "lam",
    "lambda_": "lam",
    "lmbda": "lam",
    "termination": "terminated",
    "truncation": "truncated",
}
MEANINGS = {
    "one_env": "it takes one environment's arrays, [time]",
    "one_episode": "your batches never span episodes",
    "form": "those are its arguments",
}


class WrongCall(ValueError):
    """The function does not take what the check hands it."""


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


def explains_misfits(*others: Options) -> Callable[[Callable[P, Report]], Callable[P, Report]]:
    """Make a check raise ``WrongCall`` if the function wants its arguments in another way.

    When a function fails, the check is tried again with each of the ``others`` among its options.
    """

    def decorate(check: Callable[P, Report]) -> Callable[P, Report]:
        @wraps(check)
        def explained(*arguments: P.args, **options: P.kwargs) -> Report:
            given = inspect.signature(check).bind(*arguments, **options)
            given.apply_defaults()
            return _explain(check, given.arguments, others)

        return explained

    return decorate


def _explain(check: Function, given: Options, others: Sequence[Options]) -> Report:
    changes = [each for each in others if all(given[name] != each[name] for name in each)]
    try:
        report = check(**given)
    except WrongCall:
        for change, other in _retries(check, given, changes):
            if UNRECOGNISED not in other.faults:
                raise _misfit(given["fn"], change) from None
        raise
    if report.passed:
        return report
    _require_order(given["fn"], list(report.findings[0].inputs))
    # Known faults are no misfit, unless they can only show where a batch spans episodes.
    if UNRECOGNISED not in report.faults:
        crosses = "trace_crosses_episodes" in report.faults
        changes = [each for each in changes if crosses and list(each) == ["one_episode"]]
    for change, other in _retries(check, given, changes):
        fits = UNRECOGNISED in report.faults and UNRECOGNISED not in other.faults
        runs = list(change) == ["one_env"] and not _crashed(other)
        if (fits and "form" in change) or (_crashed(report) and (fits or runs)):
            raise _misfit(given["fn"], change)
        # Mixing up environments or episodes may be a real fault, so the user decides.
        if other.passed:
            note = f"It passes with {_as_python(change)}. Pass that if {_meaning(change)}."
            return replace(report, notes=(*report.notes, note))
    return report


def _retries(
    check: Function, given: Options, changes: Sequence[Options]
) -> Iterator[tuple[Options, Report]]:
    for change in changes:
        try:
            other = check(**given | change)
        except (ValueError, TimeoutError):
            continue  # it fits that way even less
        yield change, other


def _crashed(report: Report) -> bool:
    return any(f.fault == UNRECOGNISED and f.actual is None for f in report.findings)


def _misfit(fn: Function, change: Options) -> WrongCall:
    flags = [
        f"--{name.replace('_', '-')}" + ("" if value is True else f" {value}")
        for name, value in change.items()
    ]
    return WrongCall(
        f"{name_of(fn)} does not take what the check gave it, but it fits {_as_python(change)} "
        f"(on the command line, {' '.join(flags)}). Pass that if {_meaning(change)}."
    )


def _as_python(change: Options) -> str:
    return ", ".join(f"{name}={value!r}".replace("'", '"') for name, value in change.items())


def _meaning(change: Options) -> str:
    return " and ".join(MEANINGS[name] for name in change)


def _require_order(fn: Function, names: Sequence[str]) -> None:
    """Refuse a function that names the check's arguments in another order."""

    def stem(name: str) -> str:
        return SYNONYMS.get(name.removesuffix("s"), name.removesuffix("s"))

    try:
        own = list(inspect.signature(fn).parameters)
    except (TypeError, ValueError):
        return
    ours = [stem(name) for name in names]
    places = [ours.index(stem(name)) for name in own[: len(ours)] if stem(name) in ours]
    if places != sorted(places):
        raise WrongCall(
            f"{name_of(fn)} takes ({', '.join(own)}), but the check passes {', '.join(names)} in "
            "that order. Wrap it in a function that takes them so."
        )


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
