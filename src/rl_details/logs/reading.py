"""From a log's cells to checked episodes. Every complaint names its row and column."""

from bisect import bisect_left
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rl_details.core.checks import BoolArray, FloatArray, IntArray
from rl_details.logs.tables import Batch, read_batches

__all__ = ["Log", "read_log"]

# A comma that cannot be separating thousands: 0,125 and 12,5 but not 1,250.
DECIMAL_COMMA = r"^\s*[-+]?((0?|\d{4,}),\d+|\d+,(\d{1,2}|\d{4,}))([eE][-+]?\d+)?\s*$"
TOTALS = ("total", "totals", "grand total", "sum")


@dataclass(frozen=True)
class Log:
    """Episodes end to end, in the order in which they first appear."""

    rewards: FloatArray
    behavior_probs: FloatArray
    target_probs: FloatArray
    lengths: IntArray
    columns: dict[str, str]  # what the file calls each column that was read
    notices: list[str]


def read_log(path: Path, decimal: str | None, encoding: str, densities: bool) -> Log:
    """Read and check a log. Without ``densities``, a target probability above 1 is an error."""
    parts: dict[str, list[Any]] = defaultdict(list)
    for batch in read_batches(path, encoding):
        if not len(batch.rows):
            continue
        decimal, titles = decimal or _decimal_mark(batch), batch.titles
        parts["row"].append(batch.rows)
        parts["episode"].append(_ids(batch))
        for key in batch.columns:
            if key != "episode":
                parts[key].append(_numbers(batch, key, decimal, densities))
    if not parts:
        raise ValueError("no rows below the header")

    ids = pa.chunked_array(parts.pop("episode")).dictionary_encode()
    episodes = np.concatenate([chunk.indices.to_numpy() for chunk in ids.chunks])
    names, lengths = ids.chunks[-1].dictionary, np.bincount(episodes)
    del ids
    pa.default_memory_pool().release_unused()  # Arrow would keep the ids' text and hash table
    rows = np.concatenate(parts.pop("row"))
    if lengths[episodes[-1]] == 1 and str(names[episodes[-1]]).casefold() in TOTALS:
        problem = f"{names[episodes[-1]].as_py()!r} looks like a row of totals; remove or rename it"
        raise _error(rows[-1], titles["episode"], problem)

    order, notices = episodes.argsort(kind="stable"), []
    if "step" in parts:
        steps = np.concatenate(parts.pop("step"))
        within = np.diff(episodes[order]) == 0
        if (within & (np.diff(steps[order]) < 0)).any():
            order = np.lexsort((steps, episodes))
        strides = np.diff(steps[order])
        if (repeated := np.flatnonzero(within & (strides == 0))).size:
            at = repeated[order[repeated + 1].argmin()]
            first, again = order[at], order[at + 1]
            step = f"step {steps[again]:.0f} of episode {names[episodes[again]].as_py()!r}"
            raise _error(rows[again], titles["step"], f"{step} repeats row {rows[first]}")
        gaps = order[1:][within & (strides > 1)]
        openings = order[lengths.cumsum() - lengths]
        if (late := np.r_[gaps, openings[steps[openings] > steps.min()]]).size:
            notices.append(
                f"steps seem to be missing before row {rows[late.min()]} (column "
                f"{titles['step']}); each episode's rows were taken as consecutive from its start"
            )

    rewards, behavior, target = (
        np.concatenate(parts.pop(key))[order] for key in ("reward", "behavior_prob", "target_prob")
    )
    return Log(rewards, behavior, target, lengths, titles, notices)


def _error(row: int, title: str, problem: str) -> ValueError:
    return ValueError(f"row {row}, column {title}: {problem}")


def _fail(batch: Batch, key: str, index: int, problem: str) -> NoReturn:
    value = batch.columns[key][index].as_py()
    missing = value is None or not str(value).strip()
    problem = "the value is missing" if missing else f"{repr(value)[:60]} {problem}"
    raise _error(batch.rows[index], batch.titles[key], problem)


def _refuse(batch: Batch, key: str, bad: BoolArray | pa.Array, problem: str = "") -> None:
    if (bad := np.asarray(bad)).any():
        _fail(batch, key, int(bad.argmax()), problem)


def _is_text(column: pa.Array) -> bool:
    return column.type in (pa.string(), pa.large_string())


def _cells(batch: Batch, key: str) -> pa.Array:
    """A column with no value missing, and no spaces around its text."""
    column = batch.columns[key]
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    if isinstance(column, pa.ExtensionArray):  # such as UUIDs
        column = column.storage
    if pa.types.is_string_view(column.type):
        column = column.cast(pa.string())
    if pa.types.is_nested(column.type):
        _fail(batch, key, 0, "is not a single value; a log has one row for each step")
    _refuse(batch, key, column.is_null(nan_is_null=True), "stands for a missing value")
    return pc.utf8_trim_whitespace(column) if _is_text(column) else column


def _ids(batch: Batch) -> pa.Array:
    ids = _cells(batch, "episode")
    if not _is_text(ids):
        return ids
    _refuse(batch, "episode", pc.equal(ids, ""))
    return pc.utf8_normalize(ids, "NFD")  # an accent is the same however it was typed


def _decimal_mark(batch: Batch) -> str:
    """The mark that most numbers in the first rows use."""
    texts = [cells for key, cells in batch.columns.items() if key != "episode" and _is_text(cells)]
    commas, points = (
        sum(pc.match_substring_regex(cells, pattern).true_count for cells in texts)
        for pattern in (DECIMAL_COMMA, r"\.")
    )
    return "," if commas > points else "."


def _parse(cells: pa.Array) -> FloatArray | None:
    try:
        return np.array(cells.cast(pa.float64(), safe=False))
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        return None


def _numbers(batch: Batch, key: str, decimal: str, densities: bool) -> FloatArray:
    cells = _cells(batch, key)
    mixed = (
        f"is not a number with {decimal!r} as its decimal mark; remove thousands separators, "
        "use one mark throughout, or set the decimal option"
    )
    if decimal == "," and _is_text(cells):
        _refuse(batch, key, pc.match_substring(cells, "."), mixed)
        cells = pc.replace_substring(cells, ",", ".")
    values = _parse(cells)
    if values is None:
        index = bisect_left(range(len(cells)), True, key=lambda i: _parse(cells[: i + 1]) is None)
        plain = "is not a plain number, such as -1.5 or 2e-3"
        _fail(batch, key, index, mixed if "," in str(batch.columns[key][index]) else plain)

    _refuse(batch, key, ~np.isfinite(values), "is not a finite number")
    if key == "step":
        whole = (values == values.round()) & (np.abs(values) < 2**53)
        _refuse(batch, key, ~whole, "is not a whole number below 2^53")
    elif key != "reward":
        _refuse(batch, key, values < 0, "is negative; give probabilities, not their logarithms")
    if key == "behavior_prob":
        _refuse(batch, key, values == 0, "is zero, yet the behaviour policy took this action")
    if key == "target_prob" and not densities:
        _refuse(batch, key, values > 1, "is above 1, but epsilon needs discrete probabilities")
    return values
