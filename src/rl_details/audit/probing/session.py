"""One probe's folder: the environment for the agent to import, and the answers that it leaves."""

import json
import shutil
import sys
import tempfile
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, Literal, get_args

from rl_details.audit.probing.questions import MUST_ANSWER, states
from rl_details.audit.probing.report import ProbeReport, report_of
from rl_details.audit.probing.verdict import Judge, code

__all__ = ["Actions", "Session", "open_session"]

Actions = Literal["discrete", "continuous"]
PROGRESS_SECONDS = 5


class Session:
    """``env_id`` can be made by any process that has ``folder`` on its ``sys.path``."""

    def __init__(
        self, folder: Path, actions: Actions, memory: bool, answers: BinaryIO, progress: bool
    ) -> None:
        self.folder, self.answers, self.progress = folder, answers, progress
        self.judge, self.last_shown = Judge(memory), time.monotonic()
        # Names of its own, since one process may run several probes.
        token = uuid.uuid4().hex[:8]
        self.module, self.name = f"rl_details_probe_{token}", f"Probe{token}-v0"
        self.env_id = f"{self.module}:{self.name}"

        table = states(memory)
        looks = list(dict.fromkeys(state.looks for state in table.values()))
        rows = {
            name: {
                "observation": looks.index(state.looks),
                "outcomes": state.outcomes,
                "starts": state.starts,
                "codes": [code(state, action) for action in (0, 1)],
            }
            for name, state in table.items()
        }
        settings = {"id": self.name, "actions": actions, "observations": len(looks), "states": rows}
        (folder / "probe.json").write_text(json.dumps(settings))
        shutil.copyfile(Path(__file__).with_name("environment.py"), folder / f"{self.module}.py")

    def is_sure(self) -> bool:
        """Read the new answers, and say whether training can stop."""
        self.judge.add(self.answers.read())
        if self.progress and time.monotonic() > self.last_shown + PROGRESS_SECONDS:
            self.last_shown, steps = time.monotonic(), len(self.judge.codes)
            answered = self.judge.look(steps).recent.answered()
            line = f"step {steps}: {answered} of {len(MUST_ANSWER)} questions answered"
            print(line, file=sys.stderr, flush=True)
        return self.judge.verdict is not None

    def report(self, name: str, if_never_stepped: str) -> ProbeReport:
        self.judge.add(self.answers.read())
        if not self.judge.codes:
            raise ValueError(f"{name} never stepped the probe's environment. {if_never_stepped}")
        return report_of(name, self.judge.finish())


@contextmanager
def open_session(actions: Actions, memory: bool, progress: bool) -> Iterator[Session]:
    if actions not in get_args(Actions):
        raise ValueError(f"actions must be discrete or continuous, not {actions!r}")
    with tempfile.TemporaryDirectory(prefix="rl-details-", ignore_cleanup_errors=True) as name:
        path = Path(name) / "answers"
        path.touch()
        with path.open("rb", buffering=0) as answers:
            yield Session(Path(name), actions, memory, answers, progress)
