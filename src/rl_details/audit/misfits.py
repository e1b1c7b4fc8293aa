"""Telling a function that was called wrongly from one that gives a wrong result."""

import inspect
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import wraps
from typing import Any, ParamSpec

from rl_details.audit.calling import Function, NotWritten, WrongCall
from rl_details.audit.catalogue import NOT_WRITTEN, UNRECOGNISED
from rl_details.audit.report import Finding, Report
from rl_details.audit.trials import name_of

__all__ = ["explains_misfits"]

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
LEADING = {"recurrent": ["cell"]}  # arguments that come before those which a finding shows
MEANINGS = {
    "one_env": "it takes one environment's arrays, [time]",
    "one_episode": "your batches never span episodes",
    "form": "those are its arguments",
}


def explains_misfits(*others: Options) -> Callable[[Callable[P, Report]], Callable[P, Report]]:
    """Make a check raise ``WrongCall`` if the function wants its arguments in another way.

    When a function fails, the check is tried again with each of the ``others`` among its options.
    A stub gets a report of one line.
    """

    def decorate(check: Callable[P, Report]) -> Callable[P, Report]:
        @wraps(check)
        def explained(*arguments: P.args, **options: P.kwargs) -> Report:
            given = inspect.signature(check).bind(*arguments, **options)
            given.apply_defaults()
            try:
                return _explain(check, given.arguments, others)
            except NotWritten as error:
                kind, name = check.__name__.removeprefix("check_"), name_of(given.arguments["fn"])
                return Report(kind, name, 1, (Finding(NOT_WRITTEN, {}, None, None, str(error)),))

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
    # Known faults are no misfit, unless they can only show where a batch spans episodes.
    if UNRECOGNISED not in report.faults:
        crosses = "trace_crosses_episodes" in report.faults
        changes = [each for each in changes if crosses and list(each) == ["one_episode"]]
    elif not _crashed(report):  # it runs on several environments and episodes at once
        changes = [each for each in changes if len(each) == 1 or "form" in each]
    for change, other in _retries(check, given, changes):
        fits = UNRECOGNISED in report.faults and UNRECOGNISED not in other.faults
        runs = list(change) == ["one_env"] and not _crashed(other)
        if (fits and "form" in change) or (_crashed(report) and (fits or runs)):
            raise _misfit(given["fn"], change)
        # Mixing up environments or episodes may be a real fault, so the user decides.
        if other.passed:
            note = f"It passes with {_as_python(change)}. Pass that if {_meaning(change)}."
            return replace(report, notes=(*report.notes, note))
    if report.check != "collector":  # its findings show settings, and not its arguments
        _require_places(given["fn"], report)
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


def _require_places(fn: Function, report: Report) -> None:
    """Refuse a failing function whose parameters are named for other arguments than they get."""

    def stem(name: str) -> str:
        return SYNONYMS.get(name.removesuffix("s"), name.removesuffix("s"))

    try:
        own = list(inspect.signature(fn).parameters)
    except (TypeError, ValueError):
        return
    names = [*LEADING.get(report.check, []), *report.findings[0].inputs]
    known = {"gamma", "lam", *map(stem, names)}
    pairs = zip(map(stem, own), map(stem, names), strict=False)
    misplaced = sum(theirs in known and theirs != ours for theirs, ours in pairs)
    # One odd name may be only a name, where a known fault explains every result.
    if misplaced >= (1 if UNRECOGNISED in report.faults else 2):
        raise WrongCall(
            f"{name_of(fn)} takes ({', '.join(own)}), but the check calls fn({', '.join(names)}), "
            "in that order. Wrap it in a function that takes those."
        )
