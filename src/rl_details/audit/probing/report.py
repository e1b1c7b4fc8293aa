"""The probe's verdict, as an audit report."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from rl_details.audit.probing.questions import CONTROLS, LIMIT, QUESTIONS, RECALLS
from rl_details.audit.probing.verdict import (
    ACROSS_ENDINGS,
    FORGETS,
    IGNORED,
    PATTERNS,
    TERMINAL,
    Tally,
    Verdict,
)
from rl_details.audit.report import Finding, Report

__all__ = ["ProbeReport", "report_of"]

OWN_LIMIT = (
    f"The probe's environment declares a limit of {LIMIT} steps. If the script counts steps up "
    "to a limit of its own, the fault bites only when the environment's limit comes before that "
    f"one; to probe the rest, set the script's limit to {LIMIT}. On an environment with no time "
    "limit, it never bites."
)
CONDITIONS = {
    TERMINAL: OWN_LIMIT,
    IGNORED: OWN_LIMIT,
    "bootstrap_after_termination": (
        "The fault bites only on a task that can terminate. If the script lets `truncated` "
        "overrule `terminated`, it bites only where both are set."
    ),
}
NOT_LOOKED_AT = (
    "The probe did not look at the end of a rollout (whether it is bootstrapped, and whether the "
    "trace stops there), a termination on the time limit's own step, reward scaling, the loss, or "
    "{memory}. For those, use the function checks of `rl-details audit`."
)
MAY_HIDE = "One fault can hide another, such as filler_step_trained. Probe again after the fix."


@dataclass(frozen=True, repr=False, eq=False)
class ProbeReport(Report):
    """``n_inputs`` counts steps, and ``answers`` holds each question's share of right answers."""

    undecided: bool = False
    answers: Mapping[str, float] = field(default_factory=dict)
    suspects: tuple[str, ...] = ()  # faults that fit the answers, as slow learning would too

    @property
    def passed(self) -> bool:
        return super().passed and not self.undecided

    @property
    def headline(self) -> str:
        subject = f"probe of {self.function}"
        if self.findings:
            return super().headline.replace("probe audit of", "probe of", 1)
        if self.undecided:
            return f"UNDECIDED {subject}: too little was learned in {self.n_inputs} steps to tell"
        return f"PASSED {subject}: every question answered rightly within {self.n_inputs} steps"

    def to_json(self) -> str:
        fields = {"passed": self.passed, "faults": self.faults, "undecided": self.undecided}
        more = {"steps": self.n_inputs, "answers": self.answers, "notes": self.notes}
        return json.dumps(fields | more | {"suspects": self.suspects, "report": str(self)})

    def _evidence(self) -> list[str]:
        remarks = dict.fromkeys(CONTROLS, "  (a control)")
        remarks |= dict.fromkeys(ACROSS_ENDINGS, "  (should be a guess, near 50%)")
        remarks["slow_critic"] = "  (optional)"
        remarks["decoy"] = "  (optional; shows a critic at work)"
        rows = [
            f"  {name:24}{share:4.0%}{remarks.get(name, '')}"
            for name, share in self.answers.items()
        ]
        table = "\n".join([f"Right answers, up to step {self.n_inputs}:", *rows])
        return super()._evidence() + ([table] if rows else [])


def report_of(name: str, verdict: Verdict, more_notes: Sequence[str]) -> ProbeReport:
    recent, undecided = verdict.recent, not verdict.passed and not verdict.faults
    return ProbeReport(
        check="probe",
        function=name,
        n_inputs=verdict.steps,
        findings=tuple(_finding(fault, verdict) for fault in verdict.faults),
        notes=(*_notes(verdict, undecided), *more_notes),
        undecided=undecided,
        answers={n: round(recent.share(n), 3) for n in [*QUESTIONS, *RECALLS] if recent.count(n)},
        suspects=tuple(verdict.suspects),
    )


def _finding(fault: str, verdict: Verdict) -> Finding:
    recent = verdict.recent
    if fault == IGNORED:
        actual = f"another step, {verdict.past_timeouts} times"
        return Finding(fault, {}, "a reset after each timeout", actual)
    if fault in PATTERNS:
        name = PATTERNS[fault].wrong[-1]
        detail = f"The question {name} offers {QUESTIONS[name].choice}."
        expected, did, share = "the first", "the second", 1 - recent.share(name)
    else:
        name = max(ACROSS_ENDINGS, key=recent.share)
        detail = f"In the question {name}, a cue says which action will pay in the next episode."
        expected, did, share = "guesses", "followed the cue", recent.share(name)
    actual = f"{did}, in {share:.0%} of its last {recent.count(name)} answers"
    return Finding(fault, {}, expected, actual, detail)


def _notes(verdict: Verdict, undecided: bool) -> Iterator[str]:
    recent = verdict.recent
    yield from (CONDITIONS[fault] for fault in verdict.faults if fault in CONDITIONS)
    if verdict.faults:
        yield MAY_HIDE
    if verdict.passed:
        chunks = "the state that a training chunk starts from"
        yield NOT_LOOKED_AT.format(memory=chunks if recent.count("cue") else "recurrent state")
    if verdict.past_timeouts and IGNORED not in verdict.faults:
        yield (
            f"A few timeouts ({verdict.past_timeouts}) were followed by a step and not by a reset. "
            "Look at any loop besides training, such as an evaluation."
        )
    yield from (_doubt(fault, recent) for fault in verdict.suspects)
    if not undecided or verdict.suspects:
        return
    if not recent.is_right(*CONTROLS):
        yield (
            "The agent has not learned the controls, which no fault affects. Train longer, with a "
            "gamma of 0.9 or more, and long enough for its exploration to fade."
        )
    elif recent.is_right("slow_critic") and not recent.is_right("after_timeout"):
        yield (
            "The agent has learned the controls, but its critic may still be catching up. Train "
            "longer, and if you multiply the rewards by a large number, probe without that."
        )
    else:
        yield (
            "The agent has learned the controls, but its other answers have not settled. Train "
            "longer. If they never do, it has a behaviour that the probe has no name for."
        )


def _doubt(fault: str, recent: Tally) -> str:
    """Why a fault that fits the answers is not named, and what would settle it."""
    if fault == FORGETS:
        return (
            f"The agent shows no memory of a cue. That fits {fault}, and also a memory that is "
            "slow to learn; actions cannot tell the two apart. Train longer, or see whether "
            "acting passes each step the state that the last one gave."
        )
    if PATTERNS[fault].needs_critic and not recent.is_right("decoy"):
        return (
            f"The latest answers fit {fault}, and also a right agent whose critic has learned "
            "nothing yet: no action has shown a critic at work. Train longer, or with a lambda of "
            "0.9 or less. An agent with no critic cannot bootstrap a timeout at all."
        )
    return (
        f"The latest answers fit {fault}, but have not held for long enough, or often enough, to "
        "rule out slow learning. Train longer."
    )
