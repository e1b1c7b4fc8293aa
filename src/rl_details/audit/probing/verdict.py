"""From the actions that an agent took to the faults that explain them.

The environment leaves one byte a step. It is read at fixed numbers of steps, so a verdict does not
depend on how fast the agent ran.
"""

from typing import NamedTuple

import numpy as np

from rl_details.audit.probing.questions import CONTROLS, MUST_ANSWER, QUESTIONS, RECALLS, State
from rl_details.core.checks import FloatArray, IntArray

__all__ = ["PATTERNS", "Judge", "Tally", "Verdict", "code"]

NAMES = ["", *QUESTIONS, *RECALLS]  # "" is a step with no choice to make
FIRST_LOOK, GROWTH = 3000, 1.05
STEPS_FOR_A_CRITIC = 6000  # training is not stopped for timeout_as_terminal any sooner
RIGHT_SHARE, WRONG_SHARE = 0.7, 0.25
PASS_SPAN = 0.25  # a pass must hold over this last part of the steps
TERMINAL, FORGETS, LEAKS = "timeout_as_terminal", "acts_without_memory", "state_crosses_episodes"
ACROSS_ENDINGS = [name for name, ending in RECALLS.items() if ending]


class Pattern(NamedTuple):
    wrong: tuple[str, ...]  # the last one is the question that a report shows
    right: tuple[str, ...] = ()  # these rule out other faults that would explain the same
    span: float = 0.35  # it must hold over this last part of the steps
    unless: tuple[str, ...] = ()  # even a leaning towards these right answers rules it out


PATTERNS = {
    # Until its critic has learned something, a right agent answers like this too: so wait longer.
    TERMINAL: Pattern(
        ("after_timeout",), ("next_start", "own_value"), span=0.5, unless=("slow_critic",)
    ),
    "bootstrap_from_reset": Pattern(("after_timeout", "next_start"), ("next_reward",)),
    "bootstrap_from_current": Pattern(("after_timeout", "own_value")),
    "bootstrap_after_termination": Pattern(("after_termination",), ("next_reward",)),
    "trace_crosses_episodes": Pattern(("next_reward",)),
    "filler_step_trained": Pattern(
        ("next_start",), ("after_timeout", "after_termination", "next_reward")
    ),
}


def code(state: State, action: int) -> int:
    """The byte for a step: the question, which action was right, and whether it was taken."""
    return 4 * NAMES.index(state.question) + 2 * state.right + (action == state.right)


class Tally:
    """The answers in one stretch of steps. Each question has two sides: which action is right."""

    def __init__(self, codes: IntArray) -> None:
        counts = np.bincount(codes, minlength=4 * len(NAMES)).reshape(-1, 2, 2)
        self.asked = dict(zip(NAMES, counts.sum(axis=2), strict=True))
        self.rightly = dict(zip(NAMES, counts[:, :, 1], strict=True))

    def count(self, name: str) -> int:
        return int(self.asked[name].sum())

    def share(self, name: str) -> float:
        """Of right answers, with the sides weighed equally: always one action scores 0.5."""
        return float(np.mean((self.rightly[name] + 1e-9) / (self.asked[name] + 2e-9)))

    def leans(self, name: str) -> FloatArray:
        """How far each side is from a coin's tosses, in standard errors."""
        return (2 * self.rightly[name] - self.asked[name]) / np.sqrt(self.asked[name].clip(1))

    def is_right(self, *names: str) -> bool:
        return all(self.share(n) >= RIGHT_SHARE and self.leans(n).min() >= 1.5 for n in names)

    def is_wrong(self, *names: str) -> bool:
        return all(self.share(n) <= WRONG_SHARE and self.leans(n).max() <= -2 for n in names)

    def shows(self, pattern: Pattern) -> bool:
        if any(self.share(name) > 0.55 for name in pattern.unless):
            return False
        return self.is_wrong(*pattern.wrong) and self.is_right(*CONTROLS, *pattern.right)

    def answered(self) -> int:
        return sum(self.is_right(name) or self.is_wrong(name) for name in MUST_ANSWER)

    def follows_cue(self, name: str) -> bool:
        """Without a memory of the cue, every answer is right with a chance of exactly 0.5."""
        return self.share(name) >= 0.65 and self.leans(name).sum() / np.sqrt(2) >= 5

    def guesses(self, name: str, at_least: int, up_to: float) -> bool:
        return self.asked[name].min() >= at_least and self.share(name) <= up_to


class Verdict(NamedTuple):
    faults: list[str]
    passed: bool
    steps: int
    recent: Tally
    suspects: list[str]  # faults that fit the latest answers, but not yet for long enough


class Judge:
    """Takes the environment's bytes as they come. ``verdict`` is set once it is sure."""

    def __init__(self, memory: bool) -> None:
        self.memory = memory
        self.codes = bytearray()
        self.next_look = FIRST_LOOK
        self.first_fault = 0  # the number of steps at which a fault was first sure
        self.verdict: Verdict | None = None

    def add(self, codes: bytes) -> None:
        self.codes += codes
        while self.verdict is None and self.next_look <= len(self.codes):
            steps, self.next_look = self.next_look, round(self.next_look * GROWTH)
            found = self.look(steps)
            if TERMINAL in found.faults and steps < STEPS_FOR_A_CRITIC:
                continue
            if found.faults:
                # A second fault may be slower to show, so give the open questions some time.
                self.first_fault = self.first_fault or steps
                answered = found.recent.answered() == len(MUST_ANSWER)
                remembers = not self.memory or found.recent.is_right("cue")
                settled = answered and (remembers or FORGETS in found.faults)
                if not found.suspects and (settled or steps >= 2 * self.first_fault):
                    self.verdict = found
            elif found.passed:
                self.verdict = found

    def finish(self) -> Verdict:
        """The verdict once training has ended. With no more to come, a shorter hold will do."""
        found = self.verdict or self.look(len(self.codes), patience=0.6)
        is_early = TERMINAL in found.faults and found.steps < STEPS_FOR_A_CRITIC
        if is_early and found.recent.share("slow_critic") > 0.4:  # too soon to rule that out
            faults = [fault for fault in found.faults if fault != TERMINAL]
            return found._replace(faults=faults, suspects=[*found.suspects, TERMINAL])
        return found

    def look(self, steps: int, patience: float = 1.0) -> Verdict:
        codes = np.frombuffer(self.codes[:steps], np.uint8).astype(np.int64)

        def between(start: float, stop: float) -> Tally:
            return Tally(codes[round(start * steps) : round(stop * steps)])

        def halves(span: float) -> list[Tally]:
            start, middle = 1 - patience * span, 1 - patience * span / 2
            return [between(start, middle), between(middle, 1)]

        recent = between(1 - patience * PASS_SPAN, 1)
        faults = [
            fault
            for fault, pattern in PATTERNS.items()
            if all(half.shows(pattern) for half in halves(pattern.span))
        ]
        fitting = [fault for fault, pattern in PATTERNS.items() if recent.shows(pattern)]
        passed = all(half.is_right(*MUST_ANSWER) for half in halves(PASS_SPAN))
        if self.memory:
            if any(map(between(0.6, 1).follows_cue, ACROSS_ENDINGS)):
                faults.append(LEAKS)
            # A memory that is still being learned guesses too. So the agent must have had three
            # times the steps that the controls took it, and show no trace of the cue.
            elif between(0.5, 1).guesses("cue", 100, 0.54) and recent.is_right(*CONTROLS):
                had_time = between(1 / 5, 1 / 3).is_right(*CONTROLS)
                (faults if had_time else fitting).append(FORGETS)
            forgets_in_time = (recent.guesses(name, 10, 0.6) for name in ACROSS_ENDINGS)
            passed = passed and recent.share("cue") >= 0.8 and all(forgets_in_time)
        suspects = [fault for fault in fitting if fault not in faults]
        return Verdict(sorted(faults), passed and not faults, steps, recent, suspects)
