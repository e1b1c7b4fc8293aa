"""Telling a function that was called wrongly from one that gives a wrong result."""

import inspect
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import wraps
from typing import Any, ParamSpec

from rl_details.audit.calling import NotWritten, WrongCall, signature_of
from rl_details.audit.catalogue import NOT_WRITTEN, UNRECOGNISED
from rl_details.audit.report import Finding, Report
from rl_details.audit.trials import Function, name_of

Options = dict[str, Any]
P = ParamSpec("P")

SYNONYMS = {"discount": "gamma", "termination": "terminated", "truncation": "truncated"}
SYNONYMS |= dict.fromkeys(["gae_lambda", "lambda_", "lmbda"], "lam")
MEANINGS = {
    "one_env": "it takes one environment's arrays, [time]",
    "one_episode": "your batches never span episodes",
    "form": "those are its arguments",
}


def explains_misfits(*others: Options) -> Callable[[Callable[P, Report]], Callable[P, Report]]:
    """Make a check raise ``ValueError`` if the function wants its arguments in another way.

    When a function fails, the check is tried again with each of the ``others`` among its options.
    A stub gets a report of one line.
    """

    def decorate(check: Callable[P, Report]) -> Callable[P, Report]:
        @wraps(check)
        def explained(*arguments: P.args, **options: P.kwargs) -> Report:
            given = inspect.signature(check).bind(*arguments, **options).arguments
            name = name_of(given["fn"])
            try:
                return _explain(check, given, others)
            except NotWritten as error:
                finding = Finding(NOT_WRITTEN, {}, None, None, str(error))
                return Report(check.__name__.removeprefix("check_"), name, 1, (finding,))
            except WrongCall as error:
                raise _needs_wrapper(check, given, *error.args) from None

        return explained

    return decorate


def _explain(check: Function, given: Options, others: Sequence[Options]) -> Report:
    known = (getattr(check, "__kwdefaults__", None) or {}) | given
    changes = [each for each in others if all(known[name] != each[name] for name in each)]
    try:
        report = check(**given)
    except WrongCall:
        for change, other in _retries(check, given, changes):
            # No other form takes six arguments, so it need not be right to fit this one.
            is_dones = change.get("form") == "dones" and not _crashed(other)
            if is_dones or UNRECOGNISED not in other.faults:
                raise _needs_option(check, given, change) from None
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
            raise _needs_option(check, given, change)
        # Mixing up environments or episodes may be a real fault, so the user decides.
        if other.passed:
            note = f"It passes with {_as_python(change)}. Pass that if {_meaning(change)}."
            return replace(report, notes=(*report.notes, note))

    # Refuse a failing function whose parameters are named for other arguments than they get.
    names = [*(["cell"] if report.check == "recurrent" else []), *report.findings[0].inputs]
    own, ours = map(_stem, signature_of(given["fn"]).parameters), list(map(_stem, names))
    pairs = zip(own, ours, strict=False)
    misplaced = sum(one in ("gamma", "lam", *ours) and one != other for one, other in pairs)
    # One odd name may be only a name, where a known fault explains every result.
    if report.check != "collector" and misplaced >= (1 if UNRECOGNISED in report.faults else 2):
        raise WrongCall(names)
    return report


def _retries(check: Function, given: Options, changes: list[Options]) -> Iterator[tuple]:
    for change in changes:
        try:
            yield change, _explain(check, given | change, ())
        except (WrongCall, NotWritten, ValueError, TimeoutError):
            continue  # it fits that way even less


def _crashed(report: Report) -> bool:
    return any(f.fault == UNRECOGNISED and f.actual is None for f in report.findings)


def _needs_option(check: Function, given: Options, change: Options) -> ValueError:
    name = name_of(given["fn"])
    flags = [
        f"--{key.replace('_', '-')} {value}".removesuffix(" True") for key, value in change.items()
    ]
    return ValueError(
        f"{name} does not take what the check gave it, but it fits {_as_python(change)} (on the "
        f"command line, {' '.join(flags)}). If {_meaning(change)}, call:\n\n"
        + _call(check, name, given | change)
    )


def _needs_wrapper(check: Function, given: Options, names: list[str]) -> ValueError:
    name, own = name_of(given["fn"]), signature_of(given["fn"]).parameters
    ours = {_stem(each): each for each in names}
    needed = [key for key in own if _stem(key) in ours or own[key].default is own[key].empty]
    passed = ", ".join(f"{key}={ours.get(_stem(key), '...')}" for key in needed)
    return ValueError(
        f"{name} takes ({', '.join(own)}), but the check calls fn({', '.join(names)}), in that "
        f"order. Wrap it, and fill in any dots:\n\ndef wrapped({', '.join(names)}):\n"
        f"    return {name}({passed})\n\n{_call(check, 'wrapped', given)}"
    )


def _call(check: Function, name: str, given: Options) -> str:
    options = _as_python({key: value for key, value in given.items() if key != "fn"})
    return f"audit.{check.__name__}({name}{', ' if options else ''}{options})"


def _as_python(options: Options) -> str:
    shown = {key: getattr(value, "__name__", repr(value)) for key, value in options.items()}
    return ", ".join(f"{key}={value}" for key, value in shown.items()).replace("'", '"')


def _meaning(change: Options) -> str:
    return " and ".join(MEANINGS[name] for name in change)


def _stem(name: str) -> str:
    return SYNONYMS.get(name.removesuffix("s"), name.removesuffix("s"))
