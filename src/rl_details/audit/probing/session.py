"""One probe's folder: the environment for the agent to import, and the answers that it leaves."""

import json
import os
import shutil
import sys
import tempfile
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal, get_args

from rl_details.audit.probing.questions import LIMIT, MUST_ANSWER, QUESTIONS, states
from rl_details.audit.probing.verdict import PAST_TIMEOUT_CODE, Judge, actions_of_each_kind, code

__all__ = ["Actions", "Session", "open_session"]

Actions = Literal["discrete", "continuous"]
PROGRESS_SECONDS = 5


class Session:
    """``env_id`` can be made by any process that has ``folder`` on its ``sys.path``."""

    def __init__(
        self,
        folder: Path,
        actions: Actions | None,
        memory: bool,
        progress: bool,
        every_id: bool,
        seed: int,
    ) -> None:
        self.folder, self.progress = folder, progress
        (folder / "made").touch()
        (folder / "answers").touch()
        self.answers = (folder / "answers").open("rb", buffering=0)
        self.judge, self.last_shown = Judge(memory), time.monotonic()
        # Names of its own, since one process may run several probes.
        token = uuid.uuid4().hex[:8]
        self.package, self.name = f"rl_details_probe_{token}", f"Probe{token}-v0"
        self.env_id = f"{self.package}.for_gymnasium:{self.name}"

        table = states(memory)
        asking = {state.looks: state for state in table.values() if state.question in QUESTIONS}
        looks = list(dict.fromkeys([*asking, *(state.looks for state in table.values())]))
        rows = {
            name: {
                "observation": looks.index(state.looks),
                "outcomes": state.outcomes,
                "starts": state.starts,
                "codes": [code(state, action) for action in (0, 1)],
            }
            for name, state in table.items()
        }
        settings = {
            "id": self.env_id,
            "name": self.name,
            "every_id": every_id,
            "actions": actions,
            "limit": LIMIT,
            "observations": len(looks),
            "answers": [actions_of_each_kind(state) for state in asking.values()],
            "seed": seed,
            "states": rows,
            "past_timeout": PAST_TIMEOUT_CODE,
            "judge": os.getpid(),
        }
        (folder / "probe.json").write_text(json.dumps(settings), encoding="utf-8")
        (folder / self.package).mkdir()
        for module in Path(__file__).with_name("agent_side").glob("*.py"):
            shutil.copyfile(module, folder / self.package / module.name)
        (folder / "sitecustomize.py").write_text(
            f"from {self.package} import intercept\n\nintercept.install()\n"
        )

    @property
    def steps(self) -> int:
        return len(self.judge.codes)

    def made(self, fact: str) -> list[Any]:
        """The different values of a fact that the environments recorded as they were made."""
        lines = (self.folder / "made").read_text(encoding="utf-8").splitlines()
        return sorted({facts[fact] for facts in map(json.loads, lines) if fact in facts})

    def is_sure(self) -> bool:
        """Read the new answers, and say whether training can stop."""
        codes = self.answers.read()
        if codes and not self.steps:
            self.judge.crowded = any(self.made("crowded"))
        self.judge.add(codes)
        if self.progress and time.monotonic() > self.last_shown + PROGRESS_SECONDS:
            self.last_shown = time.monotonic()
            answered = self.judge.look(self.steps).recent.answered()
            line = f"step {self.steps}: {answered} of {len(MUST_ANSWER)} questions answered"
            print(line, file=sys.stderr, flush=True)
        return self.judge.verdict is not None


@contextmanager
def open_session(
    actions: Actions | None, memory: bool, progress: bool, every_id: bool = False, seed: int = 0
) -> Iterator[Session]:
    """With ``every_id``, a script gets the probe whatever id it asks for.

    ``seed`` picks the numbers that stand for each state, in an observation too small for one-hot.
    """
    if actions not in (None, *get_args(Actions)):
        raise ValueError(f"actions must be discrete or continuous, not {actions!r}")
    with tempfile.TemporaryDirectory(prefix="rl-details-", ignore_cleanup_errors=True) as name:
        session = Session(Path(name), actions, memory, progress, every_id, seed)
        with session.answers:
            yield session
