"""The little that `run` needs to know of a notebook: papermill's cell, and how to show errors."""

import ast
import traceback
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any

from IPython import get_ipython

OURS = "# Parameters."  # how a study's parameters cell begins
PAPERMILLS = "# Parameters\n"  # how the cell begins that papermill puts under it
OTHERS = {"profile", "changes", "out"}  # listed there, and not passed to `run` as keywords


def injected_parameters(passed: Collection[str]) -> dict[str, Any]:
    """What ``papermill -p`` has set, beyond what the notebook passes on by itself.

    A name in the parameters cell that nothing passes on would be ignored, so it is refused.
    """
    shell = get_ipython()
    cells = shell.user_ns.get("In", []) if shell else []
    starts = [i for i, cell in enumerate(cells) if cell.startswith(OURS)]
    if not starts:
        return {}
    ours, following = [*cells[starts[-1] :], ""][:2]
    nodes = [node for node in ast.walk(ast.parse(ours)) if isinstance(node, ast.Name)]
    assigned = {node.id for node in nodes if isinstance(node.ctx, ast.Store)}
    read = {node.id for node in nodes if isinstance(node.ctx, ast.Load)}
    for name in assigned - read - OTHERS - set(passed):
        listed = ", ".join(sorted(OTHERS.union(passed)))
        raise ValueError(
            f"{name} is not one of this notebook's parameters: {listed}.\n"
            f'Correct it, or give a field of the config as changes = {{"{name}": ...}}.'
        )
    injected: dict[str, Any] = {}
    if following.startswith(PAPERMILLS):
        exec(following, {}, injected)
    return {name: value for name, value in injected.items() if name not in assigned | OTHERS}


@contextmanager
def brief_errors() -> Iterator[None]:
    """Have IPython show our own errors, and Stop, as their message alone."""
    try:
        yield
    except (ValueError, OSError, RuntimeError, KeyboardInterrupt) as error:
        *_, (frame, _) = traceback.walk_tb(error.__traceback__)
        ours = frame.f_globals.get("__name__", "").startswith("rl_details.")
        if ours or isinstance(error, KeyboardInterrupt):
            lines = (str(error) or "Stopped.").splitlines()
            error._render_traceback_ = lambda: lines  # type: ignore[union-attr]
        raise
