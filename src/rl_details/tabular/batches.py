"""CSV and Parquet files as batches of the columns that are wanted, with their row numbers."""

import codecs
import csv
import io
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache, reduce
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from rl_details.core.checks import IntArray

SEPARATORS = ",;\t|"
HEADER_WITHIN = 100  # lines


class EmptyError(ValueError):
    """A file with no rows."""


@dataclass(frozen=True)
class Layout:
    """The columns to look for."""

    names: Mapping[str, Sequence[str]]  # each one's accepted names, the preferred one first
    needed: Collection[str]
    hint: str = ""  # what to do if one is lacking


@dataclass(frozen=True)
class Batch:
    columns: dict[str, pa.Array]  # by the layout's keys
    titles: dict[str, str]  # what the file calls them
    rows: IntArray  # as a spreadsheet counts a CSV file; from 1 in a Parquet file
    notice: str = ""


def check_options(decimal: str | None, encoding: str) -> None:
    if decimal not in (None, ".", ","):
        raise ValueError(f"decimal must be '.' or ',', not {decimal!r}")
    try:
        "".encode(encoding)
    except LookupError as error:
        raise ValueError(f"encoding must name a text encoding, not {encoding!r}") from error


def read_batches(path: Path, layout: Layout, encoding: str) -> Iterator[Batch]:
    """The file's rows, a few megabytes at a time."""
    found = False
    try:
        parquet = path.suffix.lower() in (".parquet", ".pq")
        for batch in _parquet(path, layout) if parquet else _csv(path, layout, encoding):
            if len(batch.rows):
                found = True
                yield batch
    except (UnicodeError, pa.ArrowException, OSError, csv.Error) as error:
        if isinstance(error, UnicodeError) or "invalid UTF8" in str(error):
            raise ValueError(
                f"not {encoding} text. Save it as CSV in UTF-8 or give its encoding, such as "
                "cp1252 or utf-16"
            ) from error
        raise ValueError(f"cannot be read: {error}") from error
    if not found:
        raise EmptyError("no rows below the header")


@lru_cache(maxsize=256)
def plain(title: str) -> str:
    return re.sub(r"[\s_-]+", "_", title.strip().strip('"').casefold())


def _known(titles: Sequence[str], layout: Layout) -> dict[str, list[int]]:
    """The positions of each column that is there, under the most preferred of its names."""
    held, known = [plain(title) for title in titles], {}
    for key, names in layout.names.items():
        if name := next((name for name in map(plain, names) if name in held), None):
            known[key] = [i for i, title in enumerate(held) if title == name]
    return known


def _positions(titles: Sequence[str], layout: Layout, where: str) -> dict[str, int]:
    known = _known(titles, layout)
    if missing := [layout.names[key][0] for key in layout.needed if key not in known]:
        found = ", ".join(repr(title[:30]) for title in titles[:12])
        raise ValueError(f"no column {', '.join(missing)}: {where} has {found}{layout.hint}")
    for first, *others in known.values():
        if others:
            raise ValueError(f"column {titles[first].strip()} appears twice in {where}")
    return {key: positions[0] for key, positions in known.items()}


def _parquet(path: Path, layout: Layout) -> Iterator[Batch]:
    with pyarrow.parquet.ParquetFile(path) as file:
        names = file.schema_arrow.names
        titles = {key: names[i] for key, i in _positions(names, layout, "the file").items()}
        row = 1
        for batch in file.iter_batches(columns=list(set(titles.values()))):
            columns = {key: batch[title] for key, title in titles.items()}
            yield Batch(columns, titles, row + np.arange(len(batch)))
            row += len(batch)


def _refuse_other_formats(path: Path) -> None:
    """Called when a file is no table, to say what it is instead."""
    with pa.input_stream(path) as file:
        start = file.read(4096).removeprefix(codecs.BOM_UTF8)
    if re.match(rb'\s*(\[\s*)*(\{\s*"|\[\s*["\d{-])', start):
        raise ValueError("a JSON file, not a table. Save it as CSV or Parquet")
    wide_text = start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    if not wide_text and re.search(rb"[\x01-\x08\x0e-\x19]", start):
        raise ValueError(
            "a binary file, not a table. Save it as CSV, or as Parquet under a name that ends in "
            ".parquet"
        )


def _find_header(path: Path, layout: Layout, encoding: str) -> tuple[int, str, list[str]]:
    """The row, separator and fields of the first line that names the most columns."""
    with io.TextIOWrapper(pa.input_stream(path), encoding) as file:
        lines = [line.lstrip("\ufeff") for line in islice(file, HEADER_WITHIN)]
    filled = [(row, line) for row, line in enumerate(lines, 1) if line.strip()]
    if not filled:
        raise EmptyError("the file is empty")
    readings = [
        (row, separator, next(csv.reader([line], delimiter=separator, skipinitialspace=True)))
        for row, line in filled
        if row == filled[0][0] or re.search(r"[^\W\d]", line)  # a row of numbers is no header
        for separator in SEPARATORS
    ]
    header = max(readings, key=lambda reading: len(_known(reading[2], layout)))
    if not _known(header[2], layout):
        needed = ", ".join(layout.names[key][0] for key in layout.needed)
        raise ValueError(
            f"no header that names {needed}, with commas, semicolons, tabs or bars between its "
            f"columns; the file begins {filled[0][1].strip()[:60]!r}{layout.hint}"
        )
    if header[0] == filled[-1][0] and len(lines) < HEADER_WITHIN:
        raise EmptyError("no rows below the header")
    return header


def _csv(path: Path, layout: Layout, encoding: str) -> Iterator[Batch]:
    try:
        header, separator, fields = _find_header(path, layout, encoding)
        positions = _positions(fields, layout, f"the header in row {header}")
    except (ValueError, csv.Error):
        _refuse_other_formats(path)
        raise
    titles = {key: fields[i].strip() for key, i in positions.items()}
    skipped: list[int] = []
    ragged: list[str] = []

    def on_ragged_row(row: pyarrow.csv.InvalidRow) -> str:
        if not row.text.replace(separator, "").strip():
            skipped.append(row.number)
            return "skip"
        lacking = [titles[key] for key, i in positions.items() if i >= row.actual_columns]
        place = f"row {row.number}, column {lacking[0]}" if lacking else f"row {row.number}"
        ragged.append(
            f"{place}: the header has {row.expected_columns} fields and this row has "
            f"{row.actual_columns}: {row.text[:60]!r}"
        )
        return "error"

    names = [str(i) for i in range(len(fields))]
    options = (
        pyarrow.csv.ReadOptions(
            use_threads=False,  # rows are numbered only when read in order
            block_size=1 << 22,
            skip_rows=header,
            column_names=names,
            encoding=encoding,
        ),
        pyarrow.csv.ParseOptions(
            delimiter=separator,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=on_ragged_row,
        ),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
    )
    row = header
    try:
        for batch in pyarrow.csv.open_csv(path, *options):
            rows = np.arange(row + 1, row + 1 + len(batch) + len(skipped))
            rows = rows[~np.isin(rows, skipped)][: len(batch)]
            row = rows.max(initial=row)
            last = batch.columns[-1][-1].as_py() if len(batch) else ""
            if last.endswith("\n") and separator in last:  # it has swallowed the rest of the file
                raise ValueError(f"row {row}, column {fields[-1]}: a quote is never closed")
            if pc.any(_blank(batch.column(0))).as_py():
                filled = pc.invert(reduce(pc.and_, map(_blank, batch.columns)))
                batch, rows = batch.filter(filled), rows[np.asarray(filled)]
            columns = {key: batch.column(i) for key, i in positions.items()}
            yield Batch(columns, titles, rows, _line_breaks(batch, fields, rows))
    except pa.ArrowInvalid as error:
        if ragged:
            raise ValueError(ragged[0]) from error
        raise


def _line_breaks(batch: pa.RecordBatch, fields: list[str], rows: IntArray) -> str:
    """A warning of a quoted cell that spans several lines, if there is one."""
    for title, column in zip(fields, batch.columns, strict=True):
        text = bytes(column.buffers()[2] or b"")  # all cells at once, which is far quicker
        if b"\n" in text or b"\r" in text:
            spans = np.asarray(pc.count_substring_regex(column, r"\r\n?|\n")) + 1
            if (at := np.flatnonzero(spans > 1)).size:
                return (
                    f"a quoted cell spans {spans[at[0]]} lines in row {rows[at[0]]}, column "
                    f"{title.strip()}; if its quote is a stray one, it has swallowed rows"
                )
    return ""


def _blank(text: pa.Array) -> pa.Array:
    return pc.equal(pc.utf8_trim_whitespace(text), "")
