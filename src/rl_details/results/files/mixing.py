"""Signs that a column which nothing has named matters to what a run is."""

from typing import Any

import numpy as np
import pandas as pd

from rl_details.core.checks import FloatArray, IntArray
from rl_details.results.direction import direction
from rl_details.results.files.columns import Columns
from rl_details.results.files.options import MAY_BE_TASK
from rl_details.tabular import cells
from rl_details.tabular.errors import UnclearError
from rl_details.tabular.header import plain

MAY_BE_KIND = ("tag", "metric", "key", "variable", "name", "phase", "split", "mode", "kind", "type")
WITHIN_A_RUN = ("episode", "eval_episode", "worker", "rank")  # these may share a step


def refuse_mixed_rows(table: Columns, rows: IntArray, steps: FloatArray) -> None:
    """Refuse a run's rows if another column splits them into several runs, tasks or quantities."""
    if len(rows) < 2 or not table.others:
        return
    _, repeats = np.unique(steps, return_counts=True)
    is_crowded, goes_back = len(repeats) <= 0.75 * len(steps), (np.diff(steps) < 0).any()
    is_any_value = plain(table.titles["score"]) == "value"
    for title in table.others:
        is_suspect = plain(title) in (*MAY_BE_KIND, *MAY_BE_TASK)
        if plain(title) in WITHIN_A_RUN or not (
            is_suspect or is_crowded or goes_back or is_any_value
        ):
            continue
        texts = table.other(title, rows)
        if (count := texts.nunique()) == 1:
            continue
        is_word = not cells.is_numeric(texts) and texts[0].lower() not in ("true", "false")
        is_category = is_word and count <= len(rows) / 2
        splits = is_suspect or (is_category and is_any_value)
        if not splits and is_crowded and (is_category or count <= repeats.max()):
            splits = not pd.DataFrame({"step": steps, "text": texts}).duplicated().any()
        if not splits and goes_back and is_category:
            splits = pd.Series(steps).groupby(texts).is_monotonic_increasing.all()
        if splits:
            raise UnclearError(
                f"column {title} has several values within one run, such as "
                f"{' and '.join(map(repr, texts.unique()[:2]))}. Say what it is with --task, --arm "
                f"or --seed, or keep one value with --where; if its rows belong together, give "
                f"--ignore {title}",
                **_settling(table, title, texts),
            )


def _settling(table: Columns, title: str, texts: pd.Series) -> dict[str, Any]:
    if "task" not in table.titles and plain(title) in MAY_BE_TASK:
        return {"task": title}
    if "seed" not in table.titles and cells.is_numeric(texts):
        return {"seed": title}
    likely = next((text for text in texts.unique() if direction(text)), texts[0])
    return {"where": [f"{title}={likely}"]}


def refuse_repeated_seed(table: Columns, rows: IntArray) -> None:
    """In a table without steps a run has one row, as evaluation episodes are not seeds."""
    if step := _rising_column(table, rows):
        raise UnclearError(
            f"it has several rows, and no column of steps. If {step} is that, give --step {step}",
            step=[step],
        )
    refuse_mixed_rows(table, rows, np.zeros(len(rows)))
    if pd.Series(table.values["score"][rows]).nunique(dropna=False) > 1:
        first, again = table.values["row"][rows[:2]]
        seed = table.labels["seed"][table.values["seed"][rows[0]]]
        problem = f"{seed!r} repeats row {first}. Give each run one row, or give --step"
        raise cells.error(again, table.titles["seed"], problem)


def refuse_unnamed_steps(table: Columns, rows: IntArray) -> None:
    """Rows count as steps only if no column could be the steps."""
    if step := _rising_column(table, rows, unless_row_numbers=True):
        raise UnclearError(
            f"no column has a usual name for steps, and column {step} rises as they would. Name "
            f"the steps with --step; or, to count rows instead, give --ignore {step}",
            step=[step],
        )


def _rising_column(table: Columns, rows: IntArray, unless_row_numbers: bool = False) -> str | None:
    """Of the columns whose numbers never fall, the one that gets furthest."""
    ends = {}
    for title in table.others if len(rows) > 2 else []:
        texts = table.other(title, rows).str.replace(",", ".")
        numbers = pd.to_numeric(texts, errors="coerce").dropna().to_numpy(float)
        strides = np.diff(numbers)
        rises = len(numbers) > 2 and (strides > 0).mean() > 0.5 and (strides < 0).mean() < 0.1
        if rises and not (unless_row_numbers and numbers[0] <= 1 and (strides == 1).all()):
            ends[title] = (bool((numbers == numbers.round()).all()), numbers.max())
    return max(ends, key=lambda title: ends[title], default=None)
