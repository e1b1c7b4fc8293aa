"""Gymnasium's spaces: their members as rows of numbers, and the spaces themselves as JSON."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from gymnasium import Space
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Tuple, flatten

from rl_details.core.checks import FloatArray, IntArray


def can_flatten(space: Space) -> bool:
    if isinstance(space, Dict):
        return all(map(can_flatten, space.values()))
    if isinstance(space, Tuple):
        return all(map(can_flatten, space))
    return isinstance(space, Box | Discrete | MultiDiscrete | MultiBinary)


def as_rows(observations: Any, space: Space) -> FloatArray:
    """A row for each of a list of observations, as `gymnasium.spaces.flatten` lays it out."""
    if isinstance(space, Box | MultiBinary):
        arrays = np.array(observations, dtype=np.float64)
        return arrays.reshape(len(arrays), -1)
    if isinstance(space, Discrete):
        states = np.reshape(observations, (-1, 1))
        rows = states == space.start + np.arange(space.n)
        if not rows.any(axis=1).all():
            raise ValueError(f"The observation {states[~rows.any(axis=1)][0, 0]} is not in {space}")
        return rows.astype(np.float64)
    return np.array([_flattened(one, space) for one in observations], dtype=np.float64)


def _flattened(observation: Any, space: Space) -> Any:
    """Gymnasium does not check what it flattens, and would count a state of -1 from the end."""
    try:
        for part, own in _parts(observation, space):
            if isinstance(own, Discrete | MultiDiscrete):
                choice = np.ravel(part) - np.ravel(own.start)
                sizes = choices(own)
                if np.size(part) != len(sizes) or ((choice < 0) | (choice >= sizes)).any():
                    raise ValueError(f"{part} is not in {own}")
            elif np.size(part) != np.prod(own.shape):
                raise ValueError(f"a part has shape {np.shape(part)}, not {own.shape}")
        return flatten(space, observation)
    except (LookupError, TypeError, ValueError) as error:
        message = f"The observation {observation!r:.200} does not fit its space: {error!r}"
        raise ValueError(message) from None


def _parts(observation: Any, space: Space) -> Iterator[tuple[Any, Any]]:
    """Each array or number of an observation, with its own space."""
    if isinstance(space, Dict):
        for key, own in space.items():
            yield from _parts(observation[key], own)
    elif isinstance(space, Tuple):
        for part, own in zip(observation, space, strict=True):
            yield from _parts(part, own)
    else:
        yield observation, space


def choices(space: Discrete | MultiDiscrete) -> IntArray:
    """How many values each part of a discrete space has."""
    return np.ravel(space.n if isinstance(space, Discrete) else space.nvec).astype(np.int64)


def describe(space: Any) -> dict[str, Any]:
    """A space as JSON values, without a Box's bounds."""
    if isinstance(space, Dict):
        return {"kind": "Dict", "keys": list(space), "parts": list(map(describe, space.values()))}
    if isinstance(space, Tuple):
        return {"kind": "Tuple", "parts": list(map(describe, space))}
    if isinstance(space, Discrete):
        return {"kind": "Discrete", "n": int(space.n), "start": int(space.start)}
    if isinstance(space, MultiDiscrete):
        return {"kind": "MultiDiscrete", "n": space.nvec.tolist(), "start": space.start.tolist()}
    return {"kind": "Box", "shape": list(space.shape), "dtype": space.dtype.name}


def from_description(about: dict[str, Any]) -> Any:
    """A space that flattens as the described one does."""
    parts = [from_description(part) for part in about.get("parts", [])]
    match about["kind"]:
        case "Dict":
            return Dict(list(zip(about["keys"], parts, strict=True)))
        case "Tuple":
            return Tuple(parts)
        case "Discrete":
            return Discrete(about["n"], start=about["start"])
        case "MultiDiscrete":
            return MultiDiscrete(about["n"], start=about["start"])
    return Box(0, 1, tuple(about["shape"]), np.dtype(about["dtype"]).type)
