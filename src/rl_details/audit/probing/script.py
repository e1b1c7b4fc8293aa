"""Probing an agent that a command trains, in an interpreter of its own."""

import os
import shlex
import sys
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

from rl_details.audit.probing.process import running
from rl_details.audit.probing.report import ProbeReport, report_of
from rl_details.audit.probing.session import Actions, open_session
from rl_details.audit.probing.verdict import Verdict, agreed

__all__ = ["probe_script"]

PLACEHOLDER = "{env}"
POLL_SECONDS = 0.1
# A seed for each run on crowded observations: of 0 to 11, those with which a small PPO did best.
SEEDS = (8, 4, 0, 1)
Ending = Literal["exited", "enough", "timeout", "stalled"]
CROWDED = (
    "The environment's observations have fewer numbers than the probe has states, which makes the "
    "questions harder, and a fault must show in two runs. If the script takes an id and reads "
    "the sizes, pass it {env}."
)


@dataclass(frozen=True)
class Script:
    command: Sequence[str]
    actions: Actions | None
    memory: bool
    timeout: float
    patience: float
    started: float = field(default_factory=time.monotonic)


class Run(NamedTuple):
    ending: Ending
    status: int | None
    output: str
    verdict: Verdict
    crowded: bool
    own_actions: list[bool]  # whether environments had the probe's actions; empty if none was made
    notes: list[str]


def probe_script(
    command: Sequence[str],
    actions: Actions | None = None,
    memory: bool = False,
    timeout: float = 900,
    patience: float = 60,
) -> ProbeReport:
    """Run ``command`` until the verdict is sure, it ends, or its time is up.

    ``timeout`` limits the seconds in all, and ``patience`` those without a step.
    """
    if not (timeout > 0 and patience > 0):
        raise ValueError(f"--timeout and --patience must be above 0, not {timeout} and {patience}")
    script = Script(command, actions, memory, timeout, patience)
    name = shlex.join(command).replace(f"'{PLACEHOLDER}'", PLACEHOLDER)
    _tell(f"Probing {name}")
    run = _run(script)
    has_verdict = run.ending in ("enough", "timeout") or run.status == 0
    if not has_verdict or not run.verdict.steps:
        lines = [f"{_failure(script, run)} {run.output}", *run.notes, *_other_actions(script, run)]
        raise RuntimeError("\n".join(lines))

    runs, verdict = [run], agreed([run.verdict]) if run.crowded else run.verdict
    while run.crowded and len(runs) < len(SEEDS) and _needs_another(run, verdict):
        _tell("No verdict yet. Starting the script again, with other observations.")
        runs.append(run := _run(script, SEEDS[len(runs)]))
        verdict = agreed([each.verdict for each in runs])

    notes = runs[0].notes
    if run.ending == "timeout":
        notes.append(f"The script was stopped by --timeout {timeout:g}.")
    elif run.status or run.ending == "stalled":
        notes.append(f"In run {len(runs)}, {_failure(script, run)}")
    if runs[0].crowded and not verdict.passed and not verdict.faults:
        notes.append(CROWDED)
    return report_of(name, verdict, notes)


def _needs_another(last: Run, verdict: Verdict) -> bool:
    """Whether a run on other observations could settle what those so far have left open."""
    if verdict.passed or verdict.faults or last.ending == "timeout":
        return False
    return bool(last.verdict.faults or last.verdict.backed or last.verdict.stuck)


def _run(script: Script, seed: int = SEEDS[0], one_step: bool = False) -> Run:
    every_id = not any(PLACEHOLDER in argument for argument in script.command)
    with open_session(script.actions, script.memory, not one_step, every_id, seed) as session:
        arguments = [argument.replace(PLACEHOLDER, session.env_id) for argument in script.command]
        paths = filter(None, [str(session.folder), os.environ.get("PYTHONPATH")])
        variables = os.environ | {"PYTHONPATH": os.pathsep.join(paths), "PYTHONUNBUFFERED": "1"}
        last_step = time.monotonic()
        ending: Ending | None = None
        with running(arguments, variables) as (process, output):
            while ending is None:
                time.sleep(POLL_SECONDS)
                status, steps_before, now = process.poll(), session.steps, time.monotonic()
                if session.is_sure() or (one_step and session.steps):
                    ending, status = "enough", None
                elif status is not None:
                    ending = "exited"
                elif now > script.started + script.timeout:
                    ending = "timeout"
                elif session.steps > steps_before:
                    last_step = now
                elif now > last_step + script.patience:
                    ending = "stalled"
        made = session.judge.crowded, session.made("own_actions"), session.made("note")
        return Run(ending, status, str(output), session.judge.finish(), *made)


def _failure(script: Script, run: Run) -> str:
    """Why there is no verdict."""
    steps = f"after {run.verdict.steps} steps of the probe's environment"
    if run.status:
        return f"the script failed with status {run.status}, {steps}."
    cause = {
        "exited": "the script never stepped the probe's environment.",
        "timeout": f"the script was stopped by --timeout {script.timeout:g}, {steps}.",
        "stalled": (
            f"the script took no step for {script.patience:g} seconds, and was stopped {steps}. If "
            "it is only slow, raise --patience."
        ),
    }[run.ending]
    if run.own_actions:
        return cause
    return (
        f"{cause} It had not made that environment: it must call `make` or `make_vec` of Gymnasium "
        "or gym, in a Python that reads PYTHONPATH."
    )


def _other_actions(script: Script, run: Run) -> Iterator[str]:
    """The advice to change the kind of action, if a trial shows that this gets the script going."""
    if run.status and not run.verdict.steps and any(run.own_actions):
        _tell("It failed before its first step. Starting it once more, to find why.")
        other: Actions = "discrete" if script.actions == "continuous" else "continuous"
        if _run(replace(script, actions=other), one_step=True).verdict.steps:
            yield f"It does step with {other} actions, so pass --actions {other}."


def _tell(progress: str) -> None:
    print(progress, file=sys.stderr, flush=True)
