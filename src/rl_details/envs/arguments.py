"""Arguments for `gymnasium.make`, kept to plain values so that files can hold them."""

import ast
import json
from contextlib import suppress
from typing import Any

import numpy as np

Arguments = dict[str, Any]


def checked(given: Any) -> Arguments | None:
    """A copy of a dict, or of one that was typed as JSON or as Python. None if it is empty."""
    if isinstance(given, str):
        try:
            given = json.loads(given)
        except ValueError:
            with suppress(ValueError, SyntaxError):
                given = ast.literal_eval(given)
    if given is not None and not isinstance(given, dict):
        raise ValueError(f"env_kwargs must be a dict, such as {{'g': 9.81}}, not {given!r}")
    return dict(sorted(_plain(given).items())) if given else None


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic):
        value = value.item()
    if type(value) in (type(None), bool, int, float, str):
        return value
    if type(value) in (list, tuple):
        return type(value)(map(_plain, value))
    if isinstance(value, dict) and all(isinstance(key, str) for key in value):
        return {key: _plain(item) for key, item in value.items()}
    raise ValueError(
        "env_kwargs is stored with the results, so it holds only numbers, text, None, lists, "
        f"tuples and dicts with text keys. To pass {value!r:.80}, register an id that has it."
    )


def to_json(value: Any) -> Any:
    """JSON has no tuples, and an environment may tell one from a list: they are marked."""
    if isinstance(value, dict):
        return {key: to_json(item) for key, item in value.items()}
    if isinstance(value, tuple):
        return {"__tuple__": to_json(list(value))}
    return list(map(to_json, value)) if isinstance(value, list) else value


def from_json(value: dict[str, Any]) -> Any:
    """The ``object_hook`` that undoes `to_json`."""
    return tuple(value["__tuple__"]) if "__tuple__" in value else value
