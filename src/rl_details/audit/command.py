"""Running a check on a function that is named by text, as on a command line."""

import importlib
import importlib.util
import inspect
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import reduce
from pathlib import Path
from types import ModuleType
from typing import Any

from rl_details import audit
from rl_details.audit.report import Report

__all__ = ["CHECKS", "run"]

CHECKS: dict[str, Callable[..., Report]] = {
    "gae": audit.check_gae,
    "reward_scaler": audit.check_reward_scaler,
    "returns_to_go": audit.check_returns_to_go,
    "wis": audit.check_wis,
    "collector": audit.check_collector,
    "recurrent": audit.check_recurrent,
}


def run(check: str, target: str, **options: Any) -> Report:
    """Audit ``my_file.py:function`` or ``module:function``. This imports, and so runs, that code.

    ``options`` are the check's keyword arguments; one that is None keeps its default. The
    recurrent check's ``cell`` is the name of a function beside the target.
    """
    check_fn = CHECKS.get(check.replace("-", "_"))
    if check_fn is None:
        raise ValueError(f"unknown check {check!r}; choose from {', '.join(CHECKS)}")
    options = {name: value for name, value in options.items() if value is not None}
    known = list(inspect.signature(check_fn).parameters)[1:]
    if unknown := sorted(set(options) - set(known)):
        offered = ", ".join(known) or "none"
        raise ValueError(f"the {check} check has no option {unknown[0]}; it has {offered}")

    source, _, name = target.rpartition(":")
    if not source or not name:
        raise ValueError(f"target must look like my_file.py:my_function, not {target!r}")
    with _imported(source) as module:
        if isinstance(options.get("cell"), str):
            options["cell"] = _function(module, options["cell"], source)
        return replace(check_fn(_function(module, name, source), **options), function=target)


@contextmanager
def _imported(source: str) -> Iterator[ModuleType]:
    """Import a file or a module, with its neighbours importable while it is in use."""
    path = Path(source)
    is_file = path.suffix == ".py"
    if is_file and not path.is_file():
        raise ValueError(f"there is no file {source}")
    if not is_file and len(path.parts) > 1:
        raise ValueError(f"{source} is neither a .py file nor the name of a module")
    search_path = sys.path.copy()
    sys.path[:0] = [str(path.resolve().parent), str(Path.cwd())]
    try:
        try:
            module = _import_file(path) if is_file else importlib.import_module(source)
        except (Exception, SystemExit) as error:
            raise ValueError(f"cannot import {source}: {type(error).__name__}: {error}") from error
        yield module
    finally:
        sys.path[:] = search_path


def _import_file(path: Path) -> ModuleType:
    """Under a name of its own, so that a file called ``random.py`` replaces no real module."""
    spec = importlib.util.spec_from_file_location(f"audited_{path.stem}", path)
    assert spec is not None  # a .py path always has a spec and a loader
    assert spec.loader is not None
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _function(module: ModuleType, name: str, source: str) -> Callable[..., Any]:
    try:
        found = reduce(getattr, name.split("."), module)
    except AttributeError:
        raise ValueError(f"{source} has no function {name}") from None
    if not callable(found):
        raise ValueError(f"{name} in {source} is not a function")
    return found
