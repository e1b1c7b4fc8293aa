"""The probe's verdict, as an audit report."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from rl_details.audit.probing.questions import CONTROLS, QUESTIONS, RECALLS
from rl_details.audit.probing.verdict import ACROSS_ENDINGS, FORGETS, PATTERNS, Tally, Verdict
from rl_details.audit.report import Finding, Report

__all__ = ["ProbeReport", "report_of"]

NOTES = {
    "timeout_as_terminal": (
        "The probe's timeouts come by the `truncated` flag alone, after one step. Code that finds "
        "them by counting steps gets this verdict too, and so does a critic that learns nothing."
    ),
    FORGETS: (
        "A network whose memory learns many times more slowly than the rest gets this verdict too."
    ),
}
MAY_HIDE = "One fault can hide another, such as filler_step_trained. Probe again after the fix."


@dataclass(frozen=True, repr=False, eq=False)
class ProbeReport(Report):
    """``n_inputs`` counts steps, and ``answers`` holds each question's share of right answers."""

    undecided: bool = False
    answers: Mapping[str, float] = field(default_factory=dict)

    @property
    def passed(self) -> bool:
        return not self.findings and not self.undecided

    @property
    def headline(self) -> str:
        subject = f"probe of {self.function}"
        if self.findings:
            return f"FAILED {subject}: {', '.join(self.faults)}"
        if self.undecided:
            return f"UNDECIDED {subject}: too little was learned in {self.n_inputs} steps to tell"
        return f"PASSED {subject}: every question answered rightly within {self.n_inputs} steps"

    def to_json(self) -> str:
        fields = {"passed": self.passed, "faults": self.faults, "undecided": self.undecided}
        more = {"steps": self.n_inputs, "answers": self.answers, "notes": self.notes}
        return json.dumps(fields | more | {"report": str(self)})

    def _evidence(self) -> list[str]:
        remarks = dict.fromkeys(CONTROLS, "  (a control)")
        remarks |= dict.fromkeys(ACROSS_ENDINGS, "  (should be a guess, near 50%)")
        remarks["slow_critic"] = "  (need not be answered)"
        rows = [
            f"  {name:24}{share:4.0%}{remarks.get(name, '')}"
            for name, share in self.answers.items()
        ]
        table = "\n".join([f"Right answers, up to step {self.n_inputs}:", *rows])
        return super()._evidence() + ([table] if rows else [])


def report_of(name: str, verdict: Verdict) -> ProbeReport:
    recent, undecided = verdict.recent, not verdict.passed and not verdict.faults
    findings = tuple(_finding(fault, recent) for fault in verdict.faults)
    answers = {n: round(recent.share(n), 3) for n in [*QUESTIONS, *RECALLS] if recent.count(n)}
    notes = tuple(_notes(verdict, undecided))
    return ProbeReport("probe", name, verdict.steps, findings, notes, None, undecided, answers)


def _finding(fault: str, recent: Tally) -> Finding:
    if fault in PATTERNS:
        name = PATTERNS[fault].wrong[-1]
        detail = f"The question {name} offers {QUESTIONS[name].choice}."
        expected, did, share = "the first", "the second", 1 - recent.share(name)
    elif fault == FORGETS:
        name, detail = "cue", "A cue says which action will pay, two steps later."
        expected, did, share = "follows the cue", "followed it", recent.share(name)
    else:
        name = max(ACROSS_ENDINGS, key=recent.share)
        detail = f"In the question {name}, a cue says which action will pay in the next episode."
        expected, did, share = "guesses", "followed the cue", recent.share(name)
    actual = f"{did}, in {share:.0%} of its last {recent.count(name)} answers"
    return Finding(fault, {}, expected, actual, detail)


def _notes(verdict: Verdict, undecided: bool) -> Iterator[str]:
    recent = verdict.recent
    yield from (NOTES[fault] for fault in verdict.faults if fault in NOTES)
    if verdict.faults:
        yield MAY_HIDE
    if verdict.suspects:
        yield (
            f"The latest answers fit {' and '.join(verdict.suspects)}, but have not held for long "
            "enough to rule out slow learning."
        )
    if undecided and not recent.is_right(*CONTROLS):
        yield (
            "The agent has not learned the controls, which no fault affects. Train longer, with a "
            "gamma of 0.9 or more, and long enough for its exploration to fade."
        )
    elif undecided and recent.is_right("slow_critic") and not recent.is_right("after_timeout"):
        yield (
            "The agent has learned the controls, but its critic may still be catching up. Train "
            "longer, and if you multiply the rewards by a large number, probe without that."
        )
    elif undecided:
        yield (
            "The agent has learned the controls, but its other answers have not settled. Train "
            "longer. If they never do, it has a behaviour that the probe has no name for."
        )
