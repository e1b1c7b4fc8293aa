"""What a notebook's cells have set, and errors that read well there."""

import ast
import difflib
import traceback
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from rl_details.runs import progress

DECLARED = {"profile", "arms", "env_id", "seeds", "workers"}  # these mark the parameters cell
PLAIN = (str, int, float, list, tuple, type(None))


class Cell:
    """The names that an executed cell binds and reads."""

    def __init__(self, source: str, valid: Collection[str]) -> None:
        try:
            statements = ast.parse(source).body
        except SyntaxError:
            statements = []
        assignments = [s for s in statements if isinstance(s, ast.Assign | ast.AnnAssign)]
        self.assigns = _names(assignments, ast.Store)
        self.binds, self.reads = _names(statements, ast.Store), _names(statements, ast.Load)
        self.only_assigns = len(assignments) == len(statements)
        self.plans = "from_notebook(" in source
        # papermill's own cell, under the notebook's, begins with the bare word.
        self.injected = source.startswith("# Parameters\n")
        self.is_parameters = DECLARED & set(valid) <= set(self.assigns) and not self.injected


def _names(statements: list[Any], context: type) -> list[str]:
    found = []
    for node in (node for statement in statements for node in ast.walk(statement)):
        if isinstance(node, ast.Name) and isinstance(node.ctx, context):
            found.append(node.id)
    return found


def parameters(namespace: Mapping[str, Any], valid: Collection[str]) -> dict[str, Any]:
    """Every variable with a valid name, wherever it was set. A misspelt one is refused.

    A line that was deleted from the parameters cell leaves its variable behind, which is ignored.
    """
    cells = [Cell(source, valid) for source in namespace.get("In", [])]
    latest = max((i for i, cell in enumerate(cells) if cell.is_parameters), default=0)
    _refuse_unused(_parameter_cells(cells, latest), namespace, valid)
    bound_at = {name: i for i, cell in enumerate(cells) for name in cell.binds}
    deleted = {name for name, i in bound_at.items() if i < latest and cells[i].is_parameters}
    return {name: namespace[name] for name in valid if name in namespace and name not in deleted}


def _parameter_cells(cells: list[Cell], latest: int) -> list[Cell]:
    """The parameters cell, those between it and the plan, and any that was added around them."""
    plans = [i for i, cell in enumerate(cells) if cell.plans]
    end = next((i + 1 for i in plans if i >= latest), len(cells))
    first_run = not any(i < latest for i in plans)
    above = [cell for cell in cells[:latest] if first_run and not cell.is_parameters]
    just_run = [cell for cell in cells[end:][-2:-1] if cell.only_assigns]
    return above + cells[latest:end] + just_run


def _refuse_unused(cells: list[Cell], namespace: Mapping[str, Any], valid: Collection[str]) -> None:
    """A plain value that nothing here reads may have been meant as a parameter."""
    accounted = {*valid, *(name for cell in cells for name in cell.reads)}
    for cell in cells:
        for name in cell.assigns:
            if (
                name in accounted
                or name[0] == "_"
                or not isinstance(namespace.get(name, ...), PLAIN)
            ):
                continue
            nearest = difflib.get_close_matches(name.lower(), valid, n=1, cutoff=0.75)
            if not (nearest or cell.is_parameters or cell.injected):  # a later cell may read it
                progress.say(f"Note: {name} is not a parameter, so it changes no run.")
                continue
            advice = f"Did you mean {nearest[0]!r}?" if nearest else f"Valid: {', '.join(valid)}."
            raise ValueError(
                f"Unknown parameter {name!r}. {advice}\n"
                "Correct it, or begin its name with _, and run again from the parameters cell."
            )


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
