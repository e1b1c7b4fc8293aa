"""From a table's cells to labels and numbers. Every complaint names its row and column."""

from bisect import bisect_left
from collections.abc import Iterable
from typing import NoReturn

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rl_details.core.checks import BoolArray, FloatArray
from rl_details.tabular.batches import Batch

# A comma that cannot be separating thousands: 0,125 and 12,5 but not 1,250.
DECIMAL_COMMA = r"^\s*[-+]?((0?|\d{4,}),\d+|\d+,(\d{1,2}|\d{4,}))([eE][-+]?\d+)?\s*$"
TOTALS = ("total", "totals", "grand total", "sum")
BLANKS = ["", "NA", "N/A", "n/a", "#N/A", "null", "NULL", "None"]


def error(row: int, title: str, problem: str) -> ValueError:
    return ValueError(f"row {row}, column {title}: {problem}")


def _fail(batch: Batch, key: str, index: int, problem: str) -> NoReturn:
    value = batch.columns[key][index].as_py()
    missing = value is None or not str(value).strip()
    problem = "the value is missing" if missing else f"{repr(value)[:60]} {problem}"
    raise error(batch.rows[index], batch.titles[key], problem)


def refuse(batch: Batch, key: str, bad: BoolArray | pa.Array, problem: str = "") -> None:
    if (bad := np.asarray(bad)).any():
        _fail(batch, key, int(bad.argmax()), problem)


def _is_text(column: pa.Array) -> bool:
    return column.type in (pa.string(), pa.large_string())


def _cells(batch: Batch, key: str, whole: bool = True) -> pa.Array:
    """A column with no spaces around its text and, if ``whole``, no value missing."""
    column = batch.columns[key]
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    if isinstance(column, pa.ExtensionArray):  # such as UUIDs
        column = column.storage
    if pa.types.is_string_view(column.type):
        column = column.cast(pa.string())
    if pa.types.is_nested(column.type):
        _fail(batch, key, 0, "is not a single value; a log has one row for each step")
    if whole:
        refuse(batch, key, column.is_null(nan_is_null=True), "stands for a missing value")
    return pc.utf8_trim_whitespace(column) if _is_text(column) else column


def labels(batch: Batch, key: str) -> pa.Array:
    cells = _cells(batch, key)
    if not _is_text(cells):
        return cells
    refuse(batch, key, pc.equal(cells, ""))
    return pc.utf8_normalize(cells, "NFD")  # an accent is the same however it was typed


def blank(batch: Batch, key: str) -> BoolArray:
    """Where nothing was logged."""
    cells = _cells(batch, key, whole=False)
    if not _is_text(cells):
        return np.asarray(cells.is_null())
    return np.asarray(pc.is_in(cells.fill_null(""), pa.array(BLANKS, cells.type)))


def decimal_mark(batch: Batch, keys: Iterable[str]) -> str:
    """The mark that most numbers in the first rows of these columns use."""
    texts = [batch.columns[key] for key in keys if _is_text(batch.columns[key])]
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


def numbers(batch: Batch, key: str, decimal: str, skip: BoolArray | None = None) -> FloatArray:
    """A column's numbers, which need not be finite. The cells to ``skip`` give NaN."""
    cells = _cells(batch, key, whole=skip is None)
    if skip is not None and skip.any():
        cells = pc.if_else(skip, pa.scalar(None, cells.type), cells)
    mixed = (
        f"is not a number with {decimal!r} as its decimal mark; remove thousands separators, "
        "use one mark throughout, or set the decimal option"
    )
    if decimal == "," and _is_text(cells):
        refuse(batch, key, pc.match_substring(cells, ".").fill_null(False), mixed)
        cells = pc.replace_substring(cells, ",", ".")
    values = _parse(cells)
    if values is None:
        index = bisect_left(range(len(cells)), True, key=lambda i: _parse(cells[: i + 1]) is None)
        plain = "is not a plain number, such as -1.5 or 2e-3"
        _fail(batch, key, index, mixed if "," in str(batch.columns[key][index]) else plain)
    return values
