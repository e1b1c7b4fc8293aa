"""From a table's batches to whole columns of numbers and labels."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from rl_details.core.checks import IntArray
from rl_details.results.files.options import LABELS, Options
from rl_details.results.scoring import grouped
from rl_details.tabular import cells
from rl_details.tabular.batches import Batch

CONTROL = r"[\x00-\x1f\x7f]"


@dataclass(frozen=True)
class Columns:
    values: dict[str, NDArray[Any]]  # `row`, `blank`, the numbers, and each label's code
    labels: dict[str, list[str]]  # the text of each code
    titles: dict[str, str]
    others: dict[str, pa.ChunkedArray]  # the columns that nothing has named, by their titles

    def other(self, title: str, rows: IntArray) -> pd.Series:
        return cells.texts(self.others[title].take(rows).combine_chunks())


def gather(batches: Iterable[Batch], options: Options) -> Columns:
    parts: dict[str, list[Any]] = defaultdict(list)
    others = defaultdict(list)
    codes: dict[str, dict[str, int]] = defaultdict(dict)
    decimal = options.decimal
    for batch in batches:
        batch = cells.flags_as_numbers(batch, "score")
        decimal = decimal or cells.decimal_mark(
            batch, [k for k in batch.columns if k not in LABELS]
        )
        blank = cells.blank(batch, "score")
        parts["row"].append(batch.rows)
        parts["blank"].append(blank)
        for key in batch.columns:
            if key in LABELS:
                coded = cells.labels(batch, key).cast(pa.string()).dictionary_encode()
                texts = [unicodedata.normalize("NFC", t) for t in coded.dictionary.to_pylist()]
                own = np.array([codes[key].setdefault(t, len(codes[key])) for t in texts], np.int32)
                parts[key].append(own[coded.indices.to_numpy()])
            elif key == "score":
                parts[key].append(cells.numbers(batch, key, decimal, skip=blank))
            else:  # a row that has no score needs no step
                skip = blank & cells.blank(batch, key) if key == "step" and blank.any() else None
                if skip is not None:
                    cells.refuse(batch, key, cells.blank(batch, key) & ~blank)
                parts[key].append(values := cells.numbers(batch, key, decimal, skip))
                bad = ~np.isfinite(values) | (values < 0)
                cells.refuse(batch, key, bad if skip is None else bad & ~skip, "is not 0 or more")
        for title, column in batch.others.items():
            if not options.ignores(title):
                others[title].append(column)

    labels = {key: list(known) for key, known in codes.items()}
    for key, known in labels.items():
        if odd := next((label for label in known if re.search(CONTROL, label)), None):
            raise ValueError(f"column {batch.titles[key]} has {odd!r}, with a control character")
        for same in grouped(known, _folded):
            if len(same) > 1:
                raise ValueError(
                    f"column {batch.titles[key]} has both {same[0]!r} and {same[1]!r}. Spell them "
                    "alike if they are the same, and less alike if not"
                )
    whole = {key: np.concatenate(parts.pop(key)) for key in list(parts)}
    return Columns(whole, labels, batch.titles, {t: pa.chunked_array(o) for t, o in others.items()})


def _folded(label: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", label).casefold().split()).rstrip(".")
