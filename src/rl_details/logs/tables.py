"""CSV and Parquet files as batches of the columns that a log needs, with their row numbers."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from rl_details.core.checks import IntArray

__all__ = ["Batch", "read_batches"]

# Each column's accepted names, the preferred one first.
NAMES = {
    "episode": ("episode", "episode_id", "eps_id"),
    "step": ("step", "timestep", "time_step", "t"),
    "reward": ("reward", "rewards"),
    "behavior_prob": ("behavior_prob", "behaviour_prob", "behavior_probs", "action_prob"),
    "target_prob": ("target_prob", "target_probs"),
}
SEPARATORS = ",;\t|"
HEADER_WITHIN = 100  # lines


@dataclass(frozen=True)
class Batch:
    columns: dict[str, pa.Array]  # by the keys of NAMES
    titles: dict[str, str]  # what the file calls them
    rows: IntArray  # as a spreadsheet counts a CSV file; from 1 in a Parquet file


def read_batches(path: Path, encoding: str) -> Iterator[Batch]:
    """The file's rows, a few megabytes at a time."""
    try:
        if path.suffix.lower() in (".parquet", ".pq"):
            yield from _parquet_batches(path)
        else:
            yield from _csv_batches(path, encoding)
    except (UnicodeError, pa.ArrowException, OSError, csv.Error) as error:
        if isinstance(error, UnicodeError) or "invalid UTF8" in str(error):
            raise ValueError(
                f"not {encoding} text. Save it as CSV in UTF-8 or give its encoding, such as "
                "cp1252 or utf-16; a Parquet file's name must end in .parquet"
            ) from error
        raise ValueError(f"cannot be read: {error}") from error


def _plain(title: str) -> str:
    return re.sub(r"[\s_-]+", "_", title.strip().strip('"').casefold())


def _known(titles: Sequence[str]) -> dict[str, list[int]]:
    """The positions of each column that is there, under the most preferred of its names."""
    plain = [_plain(title) for title in titles]
    names = {key: next((n for n in names if n in plain), None) for key, names in NAMES.items()}
    return {key: [i for i, p in enumerate(plain) if p == n] for key, n in names.items() if n}


def _positions(titles: Sequence[str], where: str) -> dict[str, int]:
    known = _known(titles)
    if missing := [key for key in NAMES if key not in known and key != "step"]:
        found = ", ".join(repr(title[:30]) for title in titles[:12])
        raise ValueError(f"no column {', '.join(missing)}: {where} has {found}")
    for first, *others in known.values():
        if others:
            raise ValueError(f"column {titles[first].strip()} appears twice in {where}")
    return {key: positions[0] for key, positions in known.items()}


def _parquet_batches(path: Path) -> Iterator[Batch]:
    with pyarrow.parquet.ParquetFile(path) as file:
        names = file.schema_arrow.names
        titles = {key: names[i] for key, i in _positions(names, "the file").items()}
        row = 1
        for batch in file.iter_batches(columns=list(titles.values())):
            columns = {key: batch[title] for key, title in titles.items()}
            yield Batch(columns, titles, row + np.arange(len(batch)))
            row += len(batch)


def _find_header(path: Path, encoding: str) -> tuple[int, str, list[str]]:
    """The row, separator and fields of the first line that names the most columns."""
    with io.TextIOWrapper(pa.input_stream(path), encoding) as file:
        lines = [line.lstrip("\ufeff") for line in islice(file, HEADER_WITHIN)]
    filled = [(row, line) for row, line in enumerate(lines, 1) if line.strip()]
    if not filled:
        raise ValueError("the file is empty")
    readings = [
        (row, separator, next(csv.reader([line], delimiter=separator, skipinitialspace=True)))
        for row, line in filled
        for separator in SEPARATORS
    ]
    header = max(readings, key=lambda reading: len(_known(reading[2])))
    if not _known(header[2]):
        raise ValueError(
            "no header with the columns episode, reward, behavior_prob and target_prob, separated "
            f"by commas, semicolons, tabs or bars; the file begins {filled[0][1].strip()[:60]!r}"
        )
    if header[0] == filled[-1][0] and len(lines) < HEADER_WITHIN:
        raise ValueError("no rows below the header")
    return header


def _csv_batches(path: Path, encoding: str) -> Iterator[Batch]:
    header, separator, fields = _find_header(path, encoding)
    positions = _positions(fields, f"the header in row {header}")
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
            yield Batch({key: batch.column(i) for key, i in positions.items()}, titles, rows)
    except pa.ArrowInvalid as error:
        if ragged:
            raise ValueError(ragged[0]) from error
        raise


def _blank(text: pa.Array) -> pa.Array:
    return pc.equal(pc.utf8_trim_whitespace(text), "")
