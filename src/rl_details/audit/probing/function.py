"""Probing an agent that a function trains, in this process."""

import importlib
import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import ModuleType
from typing import Any

from rl_details.audit.probing.report import ProbeReport, report_of
from rl_details.audit.probing.session import Actions, Session, open_session
from rl_details.audit.trials import name_of

__all__ = ["probe"]


class Answered(BaseException):
    """Ends training from inside a step. A loop's ``except Exception`` lets it through."""


def probe(
    train: Callable[[str], Any],
    actions: Actions = "discrete",
    memory: bool = False,
    *,
    progress: bool = False,
) -> ProbeReport:
    """Call ``train(env_id)``, and name the faults that the agent's learned actions show.

    ``train`` trains any agent on ``gymnasium.make(env_id)``. It is interrupted once the verdict is
    sure, unless all its environments run in other processes or threads. ``memory=True`` adds the
    questions for recurrent agents, and ``progress=True`` reports on standard error.
    """
    name, thread = name_of(train), threading.current_thread()
    with open_session(actions, memory, progress) as session, _imported(session) as environment:

        def stop_if_sure() -> None:
            if threading.current_thread() is thread and session.is_sure():
                raise Answered

        environment.listeners[os.getpid()] = stop_if_sure
        try:
            train(session.env_id)
        except Answered:
            pass
        except SystemExit as error:
            if error.code not in (0, None):
                raise RuntimeError(f"{name} exited with {error.code!r}") from error
        if not session.is_sure() and not session.steps:
            raise ValueError(
                f"{name} never stepped the probe's environment. It must train on "
                "gymnasium.make(env_id)."
            )
        return report_of(name, session.judge.finish(), [])


@contextmanager
def _imported(session: Session) -> Iterator[ModuleType]:
    """The environment's module, which child processes can import too, until it is removed."""
    try:
        import gymnasium
    except ImportError as error:
        raise ValueError("probing in this process needs gymnasium") from error
    sys.path.append(str(session.folder))
    try:
        environment = importlib.import_module(f"{session.package}.environment")
        with environment.ANSWERS:
            yield environment
    finally:
        sys.path[:] = [entry for entry in sys.path if entry != str(session.folder)]
        for module in [name for name in sys.modules if name.startswith(session.package)]:
            del sys.modules[module]
        gymnasium.registry.pop(session.name, None)
