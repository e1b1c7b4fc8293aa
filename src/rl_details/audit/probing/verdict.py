"""From the actions that an agent took to the faults that explain them.

The environment leaves one byte a step. It is read at fixed numbers of steps, so a verdict does not
depend on how fast the agent ran.
"""

from collections import Counter
from typing import NamedTuple

import numpy as np

from rl_details.audit.probing.questions import CONTROLS, MUST_ANSWER, QUESTIONS, RECALLS, State
from rl_details.core.checks import FloatArray, IntArray

__all__ = ["PATTERNS", "Judge", "Tally", "Verdict", "actions_of_each_kind", "agreed", "code"]

NAMES = ["", *QUESTIONS, *RECALLS, "past_timeout"]  # "" is a step with no choice to make
PAST_TIMEOUT_CODE = 4 * NAMES.index("past_timeout")
FIRST_LOOK, GROWTH, LAST_LOOK = 3000, 1.05, 1_000_000
STEPS_FOR_A_CRITIC = 6000  # training is not stopped for timeout_as_terminal any sooner
STEPS_TO_BE_STUCK = 20_000
RIGHT_SHARE, WRONG_SHARE = 0.7, 0.25
PASS_SPAN = 0.25  # a pass must hold over this last part of the steps
TERMINAL, FORGETS, LEAKS = "timeout_as_terminal", "acts_without_memory", "state_crosses_episodes"
IGNORED = "timeout_ignored"
ACROSS_ENDINGS = [name for name, ending in RECALLS.items() if ending]


class Pattern(NamedTuple):
    wrong: tuple[str, ...]  # the last one is the question that a report shows
    right: tuple[str, ...] = ()  # these rule out other faults that would explain the same
    span: float = 0.35  # it must hold over this last part of the steps
    unless: tuple[str, ...] = ()  # even a leaning towards these right answers rules it out
    needs_critic: bool = False  # a right agent whose critic has learned nothing may fit it too


PATTERNS = {
    # Until its critic has learned something, a right agent answers like this too: so wait longer.
    TERMINAL: Pattern(
        ("after_timeout",), ("next_start", "own_value"), 0.5, ("slow_critic",), needs_critic=True
    ),
    "bootstrap_from_reset": Pattern(("after_timeout", "next_start"), ("next_reward",)),
    "bootstrap_from_current": Pattern(("after_timeout", "own_value"), needs_critic=True),
    "bootstrap_after_termination": Pattern(("after_termination",), ("next_reward",)),
    "trace_crosses_episodes": Pattern(("next_reward",)),
    "filler_step_trained": Pattern(
        ("next_start",), ("after_timeout", "after_termination", "next_reward")
    ),
}


def code(state: State, action: int) -> int:
    """The byte for a step: the question, which action was right, and whether it was taken."""
    return 4 * NAMES.index(state.question) + 2 * state.right + (action == state.right)


def actions_of_each_kind(state: State) -> list[int]:
    """As -1 or 1: those of a right agent, of one with no critic, and of one with each fault."""
    kinds = [(), ("after_timeout", "decoy"), *(pattern.wrong for pattern in PATTERNS.values())]
    question = "after_timeout" if state.question == "slow_critic" else state.question
    return [1 if state.right != (question in wrong) else -1 for wrong in kinds]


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

    def is_split(self, name: str) -> bool:
        """One action on both sides, as from a policy that no longer tries the other."""
        shares = self.rightly[name] / self.asked[name].clip(1)
        return shares.min() <= 0.1 and shares.max() >= RIGHT_SHARE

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
    suspects: list[str]  # faults that fit the latest answers, which slow learning could too
    past_timeouts: int  # steps taken after a timeout, with no reset
    backed: list[str]  # faults whose wrong answers have held, whatever the other answers are
    stuck: bool  # most questions are answered, but one has long had the same action on both sides


def agreed(runs: list[Verdict]) -> Verdict:
    """One verdict from runs on crowded observations, each with other numbers for the states.

    Which states lie close together can lead a right agent astray, but hardly twice in the same
    way. So a fault needs two runs that back it and none that speaks against it, and a pass needs
    every run to back no fault.
    """
    backing = Counter(fault for run in runs for fault in run.backed)

    def is_confirmed(fault: str) -> bool:
        against = (run.recent.is_right(name) for run in runs for name in PATTERNS[fault].wrong)
        return backing[fault] > 1 and not any(against)

    for run in runs:
        if faults := [f for f in run.faults if f not in PATTERNS or is_confirmed(f)]:
            return run._replace(faults=faults)
    named_once = {fault for run in runs for fault in run.faults}
    suspects = sorted({*runs[-1].suspects, *(named_once or backing)})
    return runs[-1]._replace(faults=[], passed=runs[-1].passed and not backing, suspects=suspects)


class Judge:
    """Takes the environment's bytes as they come. ``verdict`` is set once it is sure."""

    def __init__(self, memory: bool) -> None:
        self.memory = memory
        self.codes = bytearray()
        self.next_look = FIRST_LOOK
        self.crowded = False  # whether an observation has fewer numbers than there are states
        self.first_fault = self.first_pass = 0  # the number of steps at which each first held
        self.verdict: Verdict | None = None

    def add(self, codes: bytes) -> None:
        self.codes += codes
        while self.verdict is None and self.next_look <= len(self.codes):
            steps, self.next_look = self.next_look, min(round(self.next_look * GROWTH), LAST_LOOK)
            found = self.look(steps)
            if found.faults:
                # A second fault may be slower to show, so give a suspect some time.
                self.first_fault = self.first_fault or steps
                settled = found.recent.answered() == len(MUST_ANSWER) and not found.suspects
                if settled or IGNORED in found.faults or steps >= 2 * self.first_fault:
                    self.verdict = found
            # Early on, crowded states borrow their neighbours' answers: so a pass must last.
            self.first_pass = (self.first_pass or steps) if found.passed else 0
            has_lasted = not self.crowded or steps >= 2 * self.first_pass
            if (
                (found.passed and has_lasted)
                or (self.crowded and found.stuck)
                or steps == LAST_LOOK
            ):
                self.verdict = found

    def finish(self) -> Verdict:
        """The verdict once training has ended. With no more to come, a shorter hold will do."""
        return self.verdict or self.look(len(self.codes), patience=0.6)

    def look(self, steps: int, patience: float = 1.0) -> Verdict:
        codes = np.frombuffer(self.codes[:steps], np.uint8).astype(np.int64)

        def between(start: float, stop: float) -> Tally:
            return Tally(codes[round(start * steps) : round(stop * steps)])

        def halves(span: float) -> list[Tally]:
            start, middle = 1 - patience * span, 1 - patience * span / 2
            return [between(start, middle), between(middle, 1)]

        def is_backed(pattern: Pattern) -> bool:
            span = between(1 - patience * pattern.span, 1)
            # On crowded observations, a critic's first guesses differ enough to sway next_start.
            needs_critic = pattern.needs_critic or (self.crowded and "next_start" in pattern.wrong)
            if needs_critic and not (span.is_right("decoy") and recent.is_right("decoy")):
                return False
            return all(half.is_wrong(*pattern.wrong) for half in halves(pattern.span))

        recent, late = between(1 - patience * PASS_SPAN, 1), between(0.5, 1)
        backed = [fault for fault, pattern in PATTERNS.items() if is_backed(pattern)]
        faults = [
            fault
            for fault in backed
            if all(half.shows(PATTERNS[fault]) for half in halves(PATTERNS[fault].span))
        ]
        may_be_slow = patience == 1 or recent.share("slow_critic") > 0.4
        if TERMINAL in faults and steps < STEPS_FOR_A_CRITIC and may_be_slow:
            faults.remove(TERMINAL)
        fitting = [fault for fault, pattern in PATTERNS.items() if recent.shows(pattern)]
        passed = all(half.is_right(*MUST_ANSWER) for half in halves(PASS_SPAN))
        if self.memory:
            if any(map(between(0.6, 1).follows_cue, ACROSS_ENDINGS)):
                faults.append(LEAKS)
            # Never more than a suspect: a memory that is still being learned guesses too.
            elif late.guesses("cue", 100, 0.54) and recent.is_right(*CONTROLS):
                fitting.append(FORGETS)
            forgets_in_time = (recent.guesses(name, 10, 0.6) for name in ACROSS_ENDINGS)
            passed = passed and recent.share("cue") >= 0.8 and all(forgets_in_time)
        if 2 * late.count("past_timeout") > late.count("after_timeout"):
            faults, fitting = [IGNORED], []  # and the other answers mean nothing
        needed = [*MUST_ANSWER, "decoy", "slow_critic"] if fitting or backed else MUST_ANSWER
        is_split = any(late.is_split(name) and recent.is_split(name) for name in needed)
        return Verdict(
            faults=sorted(faults),
            passed=passed and not faults,
            steps=steps,
            recent=recent,
            suspects=[fault for fault in fitting if fault not in faults],
            past_timeouts=between(0, 1).count("past_timeout"),
            backed=backed,
            stuck=steps >= STEPS_TO_BE_STUCK
            and is_split
            and 2 * recent.answered() > len(MUST_ANSWER),
        )
