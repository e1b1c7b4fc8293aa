"""The check of GAE over padded sequences of tokens."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np

from rl_details.audit.calling import prepare, reward_notes
from rl_details.audit.catalogue import UNRECOGNISED
from rl_details.audit.diagnosis import Hypothesis, Prediction, within_float32
from rl_details.audit.estimates import grade
from rl_details.audit.report import Report
from rl_details.audit.rollouts import DISCOUNTS, example
from rl_details.audit.trials import Case, name_of
from rl_details.core.checks import BoolArray, FloatArray

__all__ = ["check_masked"]

ONLY_HOLES = (
    "It is right on padding before and after a sequence. It fails on masked tokens inside one, "
    "such as a tool's output."
)


def check_masked(fn: Callable[..., Any], other_forms: str) -> Report:
    """Audit ``fn(rewards, values, mask, gamma, lam)``, on ``[batch, token]``."""
    name, cases = name_of(fn), list(_cases())
    fn = prepare(fn, example(cases).inputs, other_forms)

    def is_right_on(chosen: Callable[[BoolArray], Any]) -> bool:
        among = [case for case in cases if chosen(case.inputs["mask"])]
        return all(f.fault != UNRECOGNISED for f in grade(fn, among, _predict, [Hypothesis()])[0])

    findings, notes = grade(fn, cases, _predict, [Hypothesis()])
    first = findings[0] if findings else None
    # Blame the padding only if the same function is right without any.
    if first and first.fault == UNRECOGNISED and first.actual is not None and is_right_on(np.all):
        findings = (replace(first, fault="padding_enters_advantages"),)
        if is_right_on(_has_no_holes):
            notes.append(ONLY_HOLES)
    return Report("gae", name, len(cases), findings, (*notes, *reward_notes(fn, example(cases))))


def _has_no_holes(mask: BoolArray) -> bool:
    return bool(np.diff(mask, prepend=False, append=False).sum(axis=1).max() == 2)


def _predict(
    rewards: FloatArray, values: FloatArray, mask: BoolArray, gamma: float, lam: float
) -> Prediction:
    """Take each row's real tokens out, and weigh their errors."""
    advantages = np.zeros_like(rewards)
    for row, real in enumerate(mask):
        own = values[row, real]
        errors = rewards[row, real] + gamma * np.append(own[1:], 0) - own
        ahead = np.arange(len(own)) - np.arange(len(own))[:, None]
        advantages[row, real] = np.triu((gamma * lam) ** np.abs(ahead)) @ errors
    return within_float32(advantages[None], np.abs([rewards, values]).max())


def _cases() -> Iterator[Case]:
    def case(rewards: Any, values: Any, mask: Any, discounts: Any, rich: bool = False) -> Case:
        inputs = {
            "rewards": np.array(rewards, np.float64),
            "values": np.array(values, np.float64),
            "mask": np.array(mask, bool),
            "gamma": discounts[0],
            "lam": discounts[1],
        }
        return Case(inputs, rich, inputs)

    yield case([[1]], [[4]], [[1]], (0.5, 0.5))
    yield case([[1, 2]], [[4, 10]], [[1, 1]], (0.5, 0.5))
    yield case([[0, 2, 0]], [[0, 0, 50]], [[1, 1, 0]], (0.5, 0.5))
    yield case([[0, 0, 2]], [[50, 0, 0]], [[0, 1, 1]], (0.5, 0.5))
    yield case([[1, 0, 2]], [[0, 50, 0]], [[1, 0, 1]], (0.5, 0.5))
    rng = np.random.default_rng(0)
    for (batch, tokens), discounts in product([(1, 6), (4, 9)], DISCOUNTS):
        places, lengths = np.arange(tokens), rng.integers(3, tokens, (batch, 1))
        lengths[2:3] = 1
        with_holes = (rng.random((batch, tokens)) < 0.6) | (places == 0) | (places == 3)
        everything = np.ones((batch, tokens))
        for mask in (everything, places < lengths, places >= tokens - lengths, with_holes):
            rewards, values = rng.normal(0, 3, (2, batch, tokens)).round(2)
            yield case(rewards, values, mask, discounts, rich=True)
