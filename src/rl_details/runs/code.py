"""Digests of code: of its source files, and of a user's own objects as they are in memory."""

import ast
import dis
import hashlib
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cache
from importlib.util import find_spec, resolve_name
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

from rl_details.results.published import PACKAGE

# Python runs what it imported, so a later edit of our own files must not enter a key.
AS_IMPORTED = {
    path: path.read_bytes()
    for room in ["core", "envs", "learners"]
    for path in (PACKAGE / room).rglob("*.py")
}


class UnreadableError(Exception):
    """An object whose state cannot be read, such as an open file."""


def digest(parts: Iterable[bytes]) -> str:
    found = hashlib.sha256()
    for part in parts:
        found.update(len(part).to_bytes(8) + part)
    return found.hexdigest()[:12]


def is_own(module: str | None) -> bool:
    """Whether a module is the user's: a notebook, a script, or a file that is not installed."""
    top = (module or "").partition(".")[0]
    if not top or top == "rl_details" or top in sys.stdlib_module_names:
        return False
    if top in sys.modules:
        origin = getattr(sys.modules[top], "__file__", None)
        return top == "__main__" or "-packages" not in str(origin or _folder(sys.modules[top]))
    return "-packages" not in str(find_spec(top))


def _folder(package: ModuleType) -> Any:
    return list(getattr(package, "__path__", []))


def of_source(module: str) -> str:
    """Covers a module's file and all that it imports, but for other installed packages."""
    return _ours(module) if module.startswith("rl_details.") else _from_files(module)


@cache
def _ours(module: str) -> str:
    return _from_files(module)


def _from_files(module: str) -> str:
    package = module.partition(".")[0]
    sources: dict[str, bytes] = {}
    waiting = [module]
    while waiting:
        name = waiting.pop()
        if name not in sources and (path := _file(name, package)):
            sources[name] = AS_IMPORTED.get(path) or path.read_bytes()
            parent = name if path.stem == "__init__" else name.rpartition(".")[0]
            waiting += _imports(sources[name], parent)
    return digest(sources[name] for name in sorted(sources)) if sources else ""


def _file(name: str, package: str) -> Path | None:
    """Found without importing anything, as importing runs code."""
    top, *inner = name.split(".")
    with suppress(ImportError, ValueError):
        if top != "__main__" and (top == package or is_own(top)) and (spec := find_spec(top)):
            candidates = [Path(spec.origin)] if spec.origin and not inner else []
            for folder in spec.submodule_search_locations or []:
                place = Path(folder, *inner)
                candidates += [place / "__init__.py", place.with_suffix(".py")]
            return next((p.resolve() for p in candidates if p.suffix == ".py" and p.exists()), None)
    return None


@cache
def _imports(source: bytes, parent: str) -> list[str]:
    names = []
    with suppress(SyntaxError):  # the file's bytes still count
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Import):
                names += [alias.name for alias in node.names]
            elif isinstance(node, ast.ImportFrom):
                with suppress(ImportError):  # a relative import outside any package
                    origin = resolve_name("." * node.level + (node.module or ""), parent)
                    names += [origin, *(f"{origin}.{alias.name}" for alias in node.names)]
    return names


def of_objects(*objects: Any) -> str:
    """Covers these objects, with the code and the values of the user's own that they refer to.

    File names and line numbers are left out, so an unchanged notebook class keeps its digest.
    """
    try:
        return digest(_parts(objects, {}))
    except RecursionError:
        raise UnreadableError("an object that is nested too deeply") from None


def _parts(thing: Any, seen: dict[int, Any]) -> Iterator[bytes]:
    if type(thing) in (str, int, float, complex, bool, type(None), type(...)):
        yield repr(thing).encode()
    elif type(thing) in (bytes, bytearray):
        yield bytes(thing)
    elif type(thing) in (set, frozenset):
        yield from sorted(digest(_parts(item, dict(seen))).encode() for item in thing)
    elif type(thing) is not tuple and id(thing) in seen:
        yield f"object {seen[id(thing)][0]} again".encode()
    else:
        if type(thing) is not tuple:  # equal tuples are shared, or not, at Python's whim
            seen[id(thing)] = len(seen), thing  # held, so that no other object takes its id
        contents = _contents(thing)
        yield f"{type(thing).__name__} of {len(contents)}".encode()
        for item in contents:
            yield from _parts(item, seen)


def _contents(thing: Any) -> list[Any]:
    """What an object's behaviour rests on. Installed code is known by its name."""
    if type(thing) in (list, tuple):
        return list(thing)
    if type(thing) is dict:
        return list(thing.items())
    if isinstance(thing, CodeType):
        return [thing.co_code, thing.co_consts, thing.co_names, thing.co_varnames]
    if isinstance(thing, ModuleType):
        return [thing.__name__, *(_members(vars(thing)) if is_own(thing.__name__) else [])]
    if isinstance(thing, type):
        own = [thing.__bases__, *_members(vars(thing))] if is_own(thing.__module__) else []
        return [thing.__module__, thing.__qualname__, *own]
    if isinstance(thing, FunctionType):
        return _of_function(thing)
    if isinstance(thing, property):
        return [thing.fget, thing.fset]
    for name in ["__wrapped__", "func"]:  # static and class methods, and functools' caches
        if type(thing).__module__ in ("builtins", "functools") and hasattr(thing, name):
            return [getattr(thing, part, None) for part in [name, "args", "keywords"]]
    if type(thing).__name__.endswith("_descriptor"):
        return [thing.__name__]
    try:
        recipe = thing.__reduce_ex__(4)  # how pickle would rebuild it; nothing is unpickled
    except Exception:
        raise UnreadableError(f"a {type(thing).__name__} object") from None
    if isinstance(recipe, str):
        return [recipe]
    return [list(part) if isinstance(part, Iterator) else part for part in recipe]


def _members(namespace: Mapping[str, Any]) -> list[tuple[str, Any]]:
    """Without what Python and libraries keep there for themselves."""
    return [
        (name, value)
        for name, value in sorted(namespace.items())
        if name != "_abc_impl" and (not name.startswith("__") or isinstance(value, FunctionType))
    ]


def _of_function(function: FunctionType) -> list[Any]:
    closed = []
    for cell in function.__closure__ or []:
        with suppress(ValueError):  # a variable that is not yet bound
            closed.append(cell.cell_contents)
    if not is_own(function.__globals__.get("__name__")):  # it may wrap a function of the user's
        wrapped = [item for item in closed if callable(item) or isinstance(item, int | float | str)]
        return [function.__module__, function.__qualname__, *wrapped]
    used: list[Any] = []
    codes = [function.__code__]
    for code in codes:
        codes += [const for const in code.co_consts if isinstance(const, CodeType)]
        for step in dis.get_instructions(code):
            if step.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
                used.append(function.__globals__.get(step.argval))
            elif step.opname == "IMPORT_NAME" and is_own(step.argval):
                used.append(sys.modules.get(step.argval))
    return [function.__code__, function.__defaults__, function.__kwdefaults__, *closed, *used]
