"""The check of step-wise weighted importance sampling."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from scipy.special import logsumexp

from rl_details.audit.calling import prepare
from rl_details.audit.catalogue import UNRECOGNISED
from rl_details.audit.diagnosis import Hypothesis, Prediction, agreement, diagnose
from rl_details.audit.misfits import explains_misfits
from rl_details.audit.report import Finding, Report
from rl_details.audit.trials import Case, Trial, name_of, run_case
from rl_details.core.checks import FloatArray

__all__ = ["check_wis"]

Episodes = Sequence[FloatArray]

DROPS = Hypothesis(frozenset({"wis_drops_ended_episodes"}))
HYPOTHESES = [Hypothesis(), DROPS, DROPS]  # in the order of `_predict`
LONG = 1000


@explains_misfits()
def check_wis(fn: Callable[..., Any]) -> Report:
    """Audit ``fn(rewards, behavior_probs, target_probs, gamma) -> float``.

    The first three are lists with one array per episode. The result is the step-wise weighted
    estimate of the target policy's value.
    """
    name, cases = name_of(fn), list(_cases())
    fn = prepare(fn, cases[-1].inputs)

    def try_out(case: Case) -> tuple[Trial, Prediction]:
        return run_case(fn, case, ()), _predict(**case.inputs)

    def is_right(case: Case) -> bool:
        return bool(agreement(*try_out(case))[0])

    results = [try_out(case) for case in cases]
    overflows = []
    for long, short, on_policy in _long_cases():
        trial, prediction = try_out(long)
        # Blame the range of floats only if neither the length nor the ratios break it alone.
        if not agreement(trial, prediction)[0] and is_right(short) and is_right(on_policy):
            expected = prediction.values[0]
            overflows.append(
                Finding("wis_overflow", long.inputs, expected, trial.actual, trial.problem)
            )
        else:
            results.append((trial, prediction))
    trials, predictions = zip(*results, strict=True)
    findings = [*diagnose(trials, predictions, HYPOTHESES), *overflows[:1]]
    findings.sort(key=lambda finding: finding.fault == UNRECOGNISED)
    return Report("wis", name, len(trials) + len(overflows), tuple(findings))


def _predict(
    rewards: Episodes, behavior_probs: Episodes, target_probs: Episodes, gamma: float
) -> Prediction:
    """The right estimate, and the two that normalise over running episodes only."""
    lengths = np.array([len(episode) for episode in rewards])
    running = np.arange(lengths.max()) < lengths[:, None]
    terms, log_ratios = np.zeros((2, *running.shape))
    terms[running] = np.concatenate(rewards)
    terms *= gamma ** np.arange(lengths.max())
    with np.errstate(divide="ignore"):
        log_ratios[running] = np.log(np.concatenate(target_probs) / np.concatenate(behavior_probs))
    log_weights = log_ratios.cumsum(axis=1)

    def step_means(log_weights: FloatArray) -> FloatArray:
        return (np.exp(log_weights - logsumexp(log_weights, axis=0)) * terms).sum(axis=0)

    among_running = step_means(np.where(running, log_weights, -np.inf))
    estimates = [step_means(log_weights), among_running * running.mean(axis=0), among_running]
    # A float32 sum of a thousand log ratios is only good to a few parts in a thousand.
    slack = 1e-2 if lengths.max() == LONG else 3e-5
    return Prediction(np.sum(estimates, axis=1), slack * np.abs(terms).max(axis=0).sum())


def _case(rewards: Any, behavior: Any, target: Any, gamma: float, rich: bool = False) -> Case:
    lists = {"rewards": rewards, "behavior_probs": behavior, "target_probs": target}
    inputs: dict[str, Any] = {
        key: [np.array(episode, dtype=np.float64) for episode in episodes]
        for key, episodes in lists.items()
    }
    return Case(inputs | {"gamma": gamma}, rich)


def _cases() -> Iterator[Case]:
    """No case has a step whose weights are all zero: the estimate is undefined there."""
    yield _case([[1]], [[0.5]], [[0.25]], 1.0)
    yield _case([[-2]], [[0.5]], [[0.5]], 0.5)
    yield _case([[1, 2]], [[0.5, 0.5]], [[0.25, 1]], 0.5)
    yield _case([[1], [3]], [[0.5], [0.5]], [[0.25], [0.75]], 1.0)
    yield _case([[1], [3]], [[0.5], [0.5]], [[0], [1]], 1.0)
    yield _case([[1], [3]], [[0.001], [0.0001]], [[0.9], [0.2]], 1.0)
    yield _case([[1], [3]], [[0.5], [0.5]], [[0.001], [0.004]], 1.0)
    yield _case([[0], [0, 1]], [[0.5], [0.5, 1]], [[0.1], [0.9, 1]], 1.0)
    yield _case([[1, 2], [3, 4]], [[0.5, 0.5], [0.5, 0.5]], [[0, 1], [1, 0.5]], 0.5)
    rng = np.random.default_rng(0)
    for lengths in [[2, 2], [3, 1], [5], [1, 2, 3], [3, 3, 3], [4, 1, 5, 2], [2, 6, 1, 6, 3, 1]]:
        for gamma, size in [(1.0, 1.0), (0.9, 1.0), (0.0, 1.0), (0.5, 100.0)]:
            rewards = [size * rng.normal(0, 3, n).round(2) for n in lengths]
            behavior = [rng.uniform(0.2, 0.9, n).round(2) for n in lengths]
            target = [rng.uniform(0.2, 1.0, n).round(2) for n in lengths]
            yield _case(rewards, behavior, target, gamma, rich=True)


def _long_cases() -> Iterator[tuple[Case, Case, Case]]:
    """Weights beyond the range of float64, each with two controls: short, and with ratios of 1."""
    settings = [(1, 0.25, 0.75, 20), (1, 0.75, 0.25, 4), (2, 0.25, 0.75, 20)]
    for episodes, behavior, target, short in settings:
        rewards, behaviors, targets = np.ones((3, episodes, LONG))
        behaviors *= behavior
        targets *= target
        rewards[1:] = -2
        targets[1:, 0] /= 4  # the episodes' weights stay 4 to 1, however large they grow
        yield (
            _case(rewards, behaviors, targets, 1.0),
            _case(rewards[:, :short], behaviors[:, :short], targets[:, :short], 1.0),
            _case(rewards, behaviors, behaviors, 1.0),
        )
