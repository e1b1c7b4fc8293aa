"""Probing an agent that a command trains, in an interpreter of its own."""

import os
import shlex
import signal
import subprocess
import sys
import time
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from rl_details.audit.probing.report import ProbeReport
from rl_details.audit.probing.session import Actions, open_session

__all__ = ["probe_script"]

PLACEHOLDER = "{env}"
POLL_SECONDS, GRACE_SECONDS = 0.1, 3
EXAMPLE = "rl-details probe -- python ppo.py --env-id {env}"


def probe_script(
    command: Sequence[str], actions: Actions = "discrete", memory: bool = False
) -> ProbeReport:
    """Run ``command``, with ``{env}`` replaced by an id, until the verdict is sure or it ends."""
    if not any(PLACEHOLDER in argument for argument in command):
        raise ValueError(
            f"the command must hold {PLACEHOLDER} where it takes an environment's id, or it would "
            f"train on another one. For example: {EXAMPLE}"
        )
    name = shlex.join(command).replace(f"'{PLACEHOLDER}'", PLACEHOLDER)
    with open_session(actions, memory, progress=True) as session:
        arguments = [argument.replace(PLACEHOLDER, session.env_id) for argument in command]
        log = session.folder / "output"
        with _running(arguments, session.folder, log) as process:
            print(f"Probing {name}", file=sys.stderr, flush=True)
            while process.poll() is None and not session.is_sure():
                time.sleep(POLL_SECONDS)
            status = process.poll()
        if status and not session.is_sure():
            other = "continuous" if actions == "discrete" else "discrete"
            hint = f"\nIf its agent needs {other} actions, pass --actions {other}."
            steps = len(session.judge.codes)
            raise RuntimeError(
                f"the script failed with status {status}, after {steps} steps of the probe's "
                f"environment. {_last_lines(log)}{'' if steps else hint}"
            )
        return session.report(name, f"It must pass the id to gymnasium.make. {_last_lines(log)}")


@contextmanager
def _running(arguments: list[str], folder: Path, log: Path) -> Iterator[subprocess.Popen]:
    """The script, in a process group of its own, so that its workers end with it."""
    search_path = os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), str(folder)]))
    variables = os.environ | {"PYTHONPATH": search_path, "PYTHONUNBUFFERED": "1"}
    with log.open("wb") as output:
        try:
            process = subprocess.Popen(
                arguments,
                env=variables,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )
        except OSError as error:
            raise ValueError(
                f"cannot run {arguments[0]!r}: {error.strerror}. Give the program and each of its "
                f"arguments apart, as in: {EXAMPLE}"
            ) from error
    # The script's group hears nothing from our terminal, so we must live long enough to end it.
    fatal = [s for s in (signal.SIGTERM, signal.SIGHUP) if signal.getsignal(s) == signal.SIG_DFL]
    for each in fatal:
        signal.signal(each, _exit)
    try:
        yield process
    finally:
        for request in (signal.SIGTERM, signal.SIGKILL):
            with suppress(ProcessLookupError, PermissionError, subprocess.TimeoutExpired):
                os.killpg(process.pid, request)
                process.wait(GRACE_SECONDS)
        for each in fatal:
            signal.signal(each, signal.SIG_DFL)


def _exit(number: int, _: object) -> None:
    sys.exit(128 + number)


def _last_lines(log: Path) -> str:
    with log.open(encoding="utf-8", errors="replace") as output:
        lines = "".join(deque(output, 20)).rstrip()
    return f"Its output ended:\n{lines}" if lines else "It printed nothing."
