"""Argument checks. Each names the argument at fault and returns it as an array."""

from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

FloatArray = NDArray[np.float64]
BoolArray = NDArray[np.bool_]
IntArray = NDArray[np.int64]


def finite(name: str, value: Any, shape: tuple[int, ...] | None = None) -> FloatArray:
    """Finite numbers with at least one axis, in ``shape`` if one is given."""
    try:
        array = np.asarray(value, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be a rectangular array of numbers") from error
    if shape is not None and array.shape != shape:
        raise ValueError(f"{name} has shape {array.shape}, expected {shape}")
    if array.ndim == 0:
        raise ValueError(f"{name} must be an array, not a single value")
    if not np.isfinite(array).all():
        raise ValueError(f"{name} holds NaN or infinity")
    return array


def flags(name: str, value: ArrayLike, shape: tuple[int, ...]) -> BoolArray:
    """Booleans, which may be written as 0 and 1."""
    array = finite(name, value, shape)
    if ((array != 0) & (array != 1)).any():
        raise ValueError(f"{name} must hold only booleans, or 0 and 1")
    return array == 1


def fraction(name: str, value: Any) -> float:
    """A number from 0 to 1."""
    if not isinstance(value, Real) or not 0 <= float(value) <= 1:
        raise ValueError(f"{name} must be a number from 0 to 1, not {value!r}")
    return float(value)


def count(name: str, value: Any) -> int:
    """A whole number, 1 or more."""
    if isinstance(value, bool) or not isinstance(value, Integral) or value < 1:
        raise ValueError(f"{name} must be a whole number of at least 1, not {value!r}")
    return int(value)
