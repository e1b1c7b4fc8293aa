"""Makes Gymnasium and the old gym hand out the probe, whatever id a script asks them for.

Each Python process of the script calls ``install`` as it starts. Nothing is imported until the
script imports one of the libraries itself.
"""

from __future__ import annotations

import copy
import functools
import importlib.util
import sys
import threading
from importlib.machinery import PathFinder
from typing import Any

from .settings import FOLDER, SETTINGS

# With {env}, Gymnasium finds the probe by its id, and other ids mean what they always do.
LIBRARIES = ["gym", "gymnasium"] if SETTINGS["every_id"] else ["gym"]
this_thread = threading.local()


def install() -> None:
    sys.meta_path.insert(0, Finder())
    # Ours has taken the place of any sitecustomize that the interpreter has, so run that too.
    hidden = PathFinder.find_spec("sitecustomize", [p for p in sys.path if p != str(FOLDER)])
    if hidden and hidden.loader:
        sys.modules["sitecustomize"] = module = importlib.util.module_from_spec(hidden)
        hidden.loader.exec_module(module)


class Finder:
    """Changes a library's module `registration` as it loads, before anyone imports from it."""

    def find_spec(self, name: str, path: Any, target: Any = None) -> Any:
        library, _, rest = name.partition(".")
        if library not in LIBRARIES or rest != "envs.registration":
            return None
        found: Any = PathFinder.find_spec(name, path)
        if found:
            execute = found.loader.exec_module

            def execute_and_replace(module: Any) -> None:
                execute(module)
                _replace_functions(library, module)

            found.loader.exec_module = execute_and_replace
        return found


def _replace_functions(library: str, registration: Any) -> None:
    real_make, real_spec = registration.make, registration.spec

    @functools.wraps(real_make)
    def make(id: Any, *arguments: Any, **options: Any) -> Any:
        is_ours = id == SETTINGS["id"]
        if getattr(this_thread, "in_real_make", False) or not (is_ours or SETTINGS["every_id"]):
            return real_make(id, *arguments, **options)
        original = None if is_ours else _original(real_make, id, options)
        known = original.unwrapped.spec if original is not None else None
        declared = _declared(known or registration.EnvSpec(_name(id), entry_point=None))
        adapter = importlib.import_module(f"{__package__}.for_{library}")
        return adapter.build(original, declared, options)

    @functools.wraps(real_spec)
    def spec(*arguments: Any, **options: Any) -> Any:
        return _declared(real_spec(*arguments, **options))

    registration.make = make
    if SETTINGS["every_id"]:
        registration.spec = spec
        if library == "gymnasium":
            _replace_make_vec(registration)


def _replace_make_vec(registration: Any) -> None:
    """Have it make single environments, since a task's own vectorised version passes `make` by."""
    real_make_vec = registration.make_vec

    @functools.wraps(real_make_vec)
    def make_vec(
        id: Any, num_envs: int = 1, vectorization_mode: Any = None, *rest: Any, **options: Any
    ) -> Any:
        is_async = getattr(vectorization_mode, "value", vectorization_mode) == "async"
        each = _declared(registration.EnvSpec(_name(id), functools.partial(_make_single, id)))
        return real_make_vec(each, num_envs, "async" if is_async else "sync", *rest, **options)

    registration.make_vec = make_vec


def _make_single(id: Any, **options: Any) -> Any:
    env = importlib.import_module("gymnasium").make(id, **options)
    # Gymnasium 1 comes here through `make`. 0.29 comes directly, and wants no wrapper.
    return env if getattr(this_thread, "in_real_make", False) else env.unwrapped


def _name(id: Any) -> str:
    """Of a spec, an id, or an id after a module."""
    return getattr(id, "id", id).rpartition(":")[2]


def _original(real_make: Any, id: Any, options: dict[str, Any]) -> Any:
    """The environment that was asked for, closed. Only its spaces and its spec are used."""
    from .environment import record

    this_thread.in_real_make = True  # its constructor may make another
    try:
        original = real_make(id, **{k: v for k, v in options.items() if k != "render_mode"})
        original.close()
    except Exception as error:
        cause = f"{type(error).__name__}: {error}"[:300]
        record(note=f"{_name(id)} could not be made, so the probe gave spaces of its own. {cause}")
        return None
    finally:
        this_thread.in_real_make = False
    return original


def _declared(spec: Any) -> Any:
    """The spec with the probe's time limit, and a score for "solved" that no agent reaches."""
    spec = copy.copy(spec)
    spec.max_episode_steps, spec.reward_threshold = SETTINGS["limit"], float("inf")
    return spec
