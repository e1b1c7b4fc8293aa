"""Parameters that were set in a notebook, and that its call of `run` does not pass on.

Plain ``papermill -p gamma 0.9`` sets one, and so does a typo. Neither may be ignored.
"""

import ast
from collections.abc import Collection, Mapping
from typing import Any

from IPython import get_ipython

PAPERMILLS = "# Parameters\n"  # how the cell begins that papermill puts under the parameters
OTHERS = {"profile", "changes", "out"}  # parameters that may not be keywords of `run`
# For these, None means "not set". For another field, such as `max_grad_norm`, it is a value.
UNSET_IF_NONE = {
    *["arms", "seeds", "margin", "failed", "workers", "scheduler", "runs"],
    *["env_id", "total_steps", "dataset"],
}


def those_set(parameters: Mapping[str, Any]) -> dict[str, Any]:
    """Leave out the ``parameters`` that a notebook only declares."""
    unset = {name for name in UNSET_IF_NONE if parameters.get(name) is None}
    return {name: value for name, value in parameters.items() if name not in unset}


def not_passed_on(passed: Collection[str]) -> dict[str, Any]:
    """Give what papermill has set beyond the names that are ``passed``, and refuse any other such.

    A call that does not use the notebook's ``profile`` is the reader's own, and is left alone.
    """
    shell = get_ipython()
    *earlier, calling = shell.user_ns["In"] if shell else [""]
    if "profile" not in _read_by(calling):
        return {}
    accepted = OTHERS.union(passed)
    injected: dict[str, Any] = {}
    for cell in reversed(earlier):  # back to the parameters cell, which sets the profile
        assigned = _assigned_by(cell)
        if cell.startswith(PAPERMILLS):
            exec(cell, {}, injected)
            continue
        if assigned & accepted:
            for name in sorted(assigned - _read_by(cell) - accepted):
                if shell.user_ns.get(name) is not None:
                    raise ValueError(
                        f"{name} is not one of this notebook's parameters: "
                        f"{', '.join(sorted(accepted))}.\nCorrect it, or give a field of the "
                        f'config as changes = {{"{name}": ...}}.'
                    )
        if "profile" in assigned:
            break
    return {name: value for name, value in injected.items() if name not in accepted}


def _statements(cell: str) -> list[ast.stmt]:
    try:
        return ast.parse(cell).body
    except SyntaxError:  # such a cell never ran
        return []


def _read_by(cell: str) -> set[str]:
    nodes = [node for statement in _statements(cell) for node in ast.walk(statement)]
    return {
        node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)
    }


def _assigned_by(cell: str) -> set[str]:
    """Name the variables of a cell of parameters: one that does nothing but import and assign."""
    statements = _statements(cell)
    if "run" in _read_by(cell) or not all(
        isinstance(one, ast.Assign | ast.ImportFrom) for one in statements
    ):
        return set()
    targets = [target for one in statements for target in getattr(one, "targets", [])]
    return {target.id for target in targets if isinstance(target, ast.Name)}
