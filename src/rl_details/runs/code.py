"""Digests of code: of our own source files, and of a user's objects as they are in memory."""

import dis
import hashlib
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

# Names by which code commonly reads what lies outside it.
READS = re.compile(r"open|load(txt|_file)?|read(_\w+)?|(gen)?from(file|txt)|memmap|environ|getenv")


def digest(parts: Iterable[bytes]) -> str:
    found = hashlib.sha256()
    for part in parts:
        found.update(len(part).to_bytes(8) + part)
    return found.hexdigest()[:12]


# Python runs what it imported, so a later edit of our own files must not enter a key.
OUR_SOURCE = digest(
    path.read_bytes()
    for package in ["core", "envs", "learners"]
    for path in sorted((Path(__file__).parents[1] / package).rglob("*.py"))
)


class Fingerprint:
    """Covers some objects, with the code and the values of the user's own that they refer to.

    File names and line numbers are left out, so an unchanged notebook class keeps its digest.
    Installed code is known by its name, but for the ``packages`` that count as the user's.
    """

    def __init__(self, objects: list[Any], packages: Iterable[str] = ()) -> None:
        self.packages = {"__main__", *packages}
        self.doubt = ""  # why the digest may miss a change, if it may
        try:
            self.digest = digest(self._parts(objects, {}))
        except RecursionError:
            self.digest, self.doubt = "", "refers to an object that is nested too deeply"

    def _is_own(self, module: str | None) -> bool:
        top = (module or "").partition(".")[0]
        if not top or top == "rl_details" or top in sys.stdlib_module_names:
            return False
        if top in self.packages:
            return True
        spec = getattr(sys.modules[top], "__spec__", None) if top in sys.modules else find_spec(top)
        return "-packages" not in str(spec)

    def _parts(self, thing: Any, seen: dict[int, Any]) -> Iterator[bytes]:
        if type(thing) in (str, int, float, complex, bool, type(None), type(...)):
            yield repr(thing).encode()
        elif type(thing) in (bytes, bytearray):
            yield bytes(thing)
        elif type(thing) in (set, frozenset):
            yield from sorted(digest(self._parts(item, dict(seen))).encode() for item in thing)
        elif type(thing) is not tuple and id(thing) in seen:
            yield f"object {seen[id(thing)][0]} again".encode()
        else:
            if type(thing) is not tuple:  # equal tuples are shared, or not, at Python's whim
                seen[id(thing)] = len(seen), thing  # held, so that no other object takes its id
            contents = self._contents(thing)
            yield f"{type(thing).__name__} of {len(contents)}".encode()
            for item in contents:
                yield from self._parts(item, seen)

    def _contents(self, thing: Any) -> list[Any]:
        """What an object's behaviour rests on."""
        if type(thing) in (list, tuple):
            return list(thing)
        if type(thing) is dict:
            return list(thing.items())
        if isinstance(thing, CodeType):
            return [thing.co_code, thing.co_consts, thing.co_names, thing.co_varnames]
        if isinstance(thing, ModuleType):
            return [
                thing.__name__,
                *(_members(vars(thing)) if self._is_own(thing.__name__) else []),
            ]
        if isinstance(thing, type):
            own = (
                [thing.__bases__, *_members(vars(thing))] if self._is_own(thing.__module__) else []
            )
            return [thing.__module__, thing.__qualname__, *own]
        if isinstance(thing, FunctionType):
            return self._of_function(thing)
        if isinstance(thing, property):
            return [thing.fget, thing.fset]
        for name in ["__wrapped__", "func"]:  # static and class methods, and functools' caches
            if type(thing).__module__ in ("builtins", "functools") and hasattr(thing, name):
                return [getattr(thing, part, None) for part in [name, "args", "keywords"]]
        if type(thing).__name__.endswith("_descriptor"):
            return [thing.__name__]
        try:
            if hasattr(thing, "detach") and hasattr(thing, "numpy"):  # a tensor pickles its address
                return [thing.detach().numpy()]
            recipe = thing.__reduce_ex__(4)  # how pickle would rebuild it; nothing is unpickled
        except Exception:
            self.doubt = f"refers to a {type(thing).__name__} object, whose state cannot be read"
            return []
        if isinstance(recipe, str):
            return [recipe]
        return [list(part) if isinstance(part, Iterator) else part for part in recipe]

    def _of_function(self, function: FunctionType) -> list[Any]:
        if function.__qualname__.endswith("Config.inputs"):  # what it returns is in the key
            return []
        used = []
        for cell in function.__closure__ or []:
            with suppress(ValueError):  # a variable that is not yet bound
                used.append(cell.cell_contents)
        if not self._is_own(function.__globals__.get("__name__")):  # it may wrap one of the user's
            wrapped = [
                item for item in used if callable(item) or isinstance(item, int | float | str)
            ]
            return [function.__module__, function.__qualname__, *wrapped]
        codes, name = [function.__code__], function.__qualname__
        for code in codes:
            codes += [const for const in code.co_consts if isinstance(const, CodeType)]
            if reads := list(filter(READS.fullmatch, code.co_names)):
                self.doubt = f"uses `{reads[0]}` in {name}, and so may read data outside `inputs`"
            for step in dis.get_instructions(code):
                if step.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
                    used.append(function.__globals__.get(step.argval))
                elif step.opname == "IMPORT_NAME" and (
                    not step.argval or self._is_own(step.argval)
                ):
                    self.doubt = f"imports more of your code inside {name}, and not at the top"
        return [function.__code__, function.__defaults__, function.__kwdefaults__, *used]


def _members(namespace: Mapping[str, Any]) -> list[tuple[str, Any]]:
    """Without what Python and libraries keep there for themselves."""
    return [
        (name, value)
        for name, value in sorted(namespace.items())
        if name != "_abc_impl" and (not name.startswith("__") or isinstance(value, FunctionType))
    ]
