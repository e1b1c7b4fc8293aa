"""The check of returns-to-go."""

from collections.abc import Callable, Iterator, Sequence
from itertools import product
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from rl_details.audit.calling import prepare, reward_notes
from rl_details.audit.catalogue import UNRECOGNISED
from rl_details.audit.diagnosis import Hypothesis, Prediction, within_float32
from rl_details.audit.misfits import explains_misfits
from rl_details.audit.report import Report
from rl_details.audit.shifts import diagnose_with_flags
from rl_details.audit.trials import Case, Trial, name_of, run_case
from rl_details.core.checks import BoolArray, FloatArray, fraction

__all__ = ["check_returns_to_go"]

BLIND_TO_ACTING = (
    "To look for rtg_scale_mismatch, pass as `scale` the constant that your acting code divides "
    "its target return by."
)


class Behaviour(NamedTuple):
    first_term: str  # "current" is right; "next" gives G[t + 1]; "zeroed" gives G[t] - r[t]
    crosses_episodes: bool
    divisor: float


@explains_misfits({"one_episode": True})
def check_returns_to_go(
    fn: Callable[..., Any],
    *,
    scale: float | None = None,
    gamma: float = 1.0,
    one_episode: bool = False,
) -> Report:
    """Audit ``fn(rewards, episode_ends) -> [time]``.

    Episodes lie end to end, and ``episode_ends`` is True on the last step of each. ``scale`` is the
    constant that the acting code divides returns by, and ``gamma`` the discount that ``fn`` uses.
    ``one_episode=True`` says that it is only ever given one episode.
    """
    name, gamma = name_of(fn), fraction("gamma", gamma)
    if scale is not None and not (isinstance(scale, Real) and 0 < float(scale) < np.inf):
        raise ValueError(f"scale must be a positive number, not {scale!r}")
    cases = list(_cases(one_episode))
    example = next(case for case in cases if case.rich)
    fn = prepare(fn, example.inputs)
    trials = [run_case(fn, case, case.inputs["rewards"].shape) for case in cases]

    divisor = 1.0 if scale is None else float(scale)
    shapes = list(product(("current", "next", "zeroed"), (False, True)))
    behaviours = [Behaviour(*shape, divisor) for shape in shapes]
    behaviours += [each._replace(divisor=_fit_divisor(each, trials, gamma)) for each in behaviours]
    findings = diagnose_with_flags(
        trials,
        lambda _, facts: _predict(behaviours, gamma, **facts),
        [_name(each, scale) for each in behaviours],
        [["episode_ends"]],
    )
    notes = [BLIND_TO_ACTING] if scale is None else []
    notes += reward_notes(fn, example)
    return Report("returns_to_go", name, len(trials), findings, tuple(notes))


def _name(behaviour: Behaviour, scale: float | None) -> Hypothesis:
    faults, hints = set(), []
    if behaviour.first_term != "current":
        faults.add("rtg_excludes_current")
    if behaviour.crosses_episodes:
        hints.append("The sum runs on into the next episode.")
    if behaviour.divisor != (scale or 1.0):
        if scale is None:
            divisor = f"{behaviour.divisor:.5g}"
            hints.append(f"Returns are divided by {divisor}. If on purpose, pass scale={divisor}.")
        else:
            faults.add("rtg_scale_mismatch")
    return Hypothesis(frozenset(faults | ({UNRECOGNISED} if hints else set())), " ".join(hints))


def _fit_divisor(behaviour: Behaviour, trials: Sequence[Trial], gamma: float) -> float:
    """The constant that best maps this behaviour's sums to the first rich result."""
    trial = next(trial for trial in trials if trial.case.rich)
    if trial.problem or trial.actual is None:
        return behaviour.divisor
    sums = _predict([behaviour._replace(divisor=1.0)], gamma, **trial.case.inputs).values[0]
    overlap = float(sums @ trial.actual)
    return float(sums @ sums) / overlap if overlap > 0 else behaviour.divisor


def _predict(
    behaviours: Sequence[Behaviour], gamma: float, rewards: FloatArray, episode_ends: BoolArray
) -> Prediction:
    """Each return as a row of weights times the rewards."""
    steps = np.arange(len(rewards))
    ahead = steps - steps[:, None]
    episode = np.searchsorted(np.flatnonzero(episode_ends), steps)
    same_episode = episode == episode[:, None]
    returns = []
    for first_term, crosses_episodes, divisor in behaviours:
        counted = (ahead >= (first_term != "current")) & (same_episode | crosses_episodes)
        discounts = gamma ** np.maximum(steps - (first_term == "next"), 0)
        returns.append((counted * discounts[ahead]) @ rewards / divisor)
    # A right function may take differences of one running total over all the episodes.
    divisors = np.array([[behaviour.divisor] for behaviour in behaviours])
    return within_float32(np.array(returns), np.abs(rewards.cumsum()).max() / divisors)


def _cases(one_episode: bool) -> Iterator[Case]:
    def case(rewards: FloatArray, lengths: Sequence[int], rich: bool = False) -> Case:
        lengths = [sum(lengths)] if one_episode else lengths
        ends = np.isin(np.arange(len(rewards)) + 1, np.cumsum(lengths))
        return Case({"rewards": rewards, "episode_ends": ends}, rich)

    for lengths in [[1], [2], [1, 1], [3], [1, 2], [2, 1], [1, 1, 1]]:
        for rewards in ([1.0, 2.0, 3.0], [-1.5, 0.0, 2.25], [0.0, -4.0, 0.0]):
            yield case(np.array(rewards[: sum(lengths)]), lengths)
    rng = np.random.default_rng(0)
    for lengths in [[6], [7], [3, 3], [1, 4, 2], [4, 1, 1, 3], [2, 6, 1], [5, 2, 7, 1, 4]]:
        for size in (1.0, 1e-3, 1e3):
            yield case(size * rng.normal(0, 3, sum(lengths)).round(2), lengths, rich=True)
    yield case(rng.normal(1, 1, 300).round(2), [270, 30], rich=True)
