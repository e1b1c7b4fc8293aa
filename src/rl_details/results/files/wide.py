"""Tables with a column for each arm, or W&B's column for each run."""

import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa

from rl_details.results.files import advice, patterns
from rl_details.results.files.options import Options
from rl_details.tabular import cells
from rl_details.tabular.batches import Batch
from rl_details.tabular.errors import UnclearError
from rl_details.tabular.header import plain

COUNTERS = r"(episode|epoch|iter(ation)?|frame|update|time|trial|rep|index|id)s?"
STATISTICS = r"(.*_)?(std|sd|se|sem|stderr|ci)|mean|average|median|total|diff(erence)?"


def as_long(batches: list[Batch], options: Options) -> tuple[Iterator[Batch], str]:
    """A batch with a row for each score, for each of the table's columns; and the scores' name."""
    first = batches[0]
    table = replace(
        first,
        columns={key: pa.concat_arrays([b.columns[key] for b in batches]) for key in first.columns},
        rows=np.concatenate([batch.rows for batch in batches]),
        others={t: pa.concat_arrays([b.others[t] for b in batches]) for t in first.others},
    )
    chosen, measure = _score_columns(table, options)
    if not table.columns:
        _refuse_closing_totals(table, list(chosen))
    return (_long(table, title, chosen) for title in chosen), measure


def _score_columns(table: Batch, options: Options) -> tuple[dict[str, dict[str, str]], str]:
    """The labels of each column that holds scores."""
    titles = [
        t for t in table.others if not options.ignores(t) and not advice.WANDB_EXTRA.search(t)
    ]
    is_wandb = any(title.endswith("__MIN") for title in table.others)
    if options.arm and "arm" not in patterns.fields(options.arm):
        raise ValueError("with --wide, --arm takes a pattern, such as '{arm}_s{seed} - *'")
    found = {title: patterns.labels(options.arm or "{arm}", title, False) for title in titles}
    chosen = {title: labels for title, labels in found.items() if labels}
    if not chosen or (is_wandb and not options.arm):
        raise UnclearError(
            "say with --arm which part of a column's name is the arm, and which the seed. The "
            f"columns are {', '.join(map(repr, titles))}",
            arm=advice.column_pattern(titles),
        )

    # W&B names a column "run - metric".
    metrics = {
        t: t.rpartition(" - ")[2] for t in chosen if " - " in t and (is_wandb or options.arm)
    }
    held = list(dict.fromkeys(metrics.values()))
    if options.score:
        chosen = {t: own for t, own in chosen.items() if metrics.get(t) in options.score}
    if not chosen and not held:
        raise ValueError("with --wide, --score picks among columns that are named 'run - metric'")
    if not chosen or (len(held) > 1 and not options.score):
        raise UnclearError(
            f"name one of its metrics with --score: {', '.join(held)}", score=held[:1]
        )
    for title in chosen:
        _refuse_other_than_scores(table, title)
    for title in [t for t in table.others if t not in found or not found[t]]:
        is_counter = re.fullmatch(COUNTERS, plain(title)) and not options.ignores(title)
        if is_counter and not {"step", "seed"} & set(table.columns):
            _refuse_other_than_scores(table, title)
    return chosen, metrics.get(next(iter(chosen)), "score")


def _refuse_other_than_scores(table: Batch, title: str) -> None:
    advised = f"Name it with --task, --seed or --step, or leave it out with --ignore {title}"
    texts = cells.texts(table.others[title])
    if not texts[texts != ""].head(5).str.fullmatch(r"(?i)[-+\d.,e]+|nan|n/?a|true|false").any():
        if (texts != "").any():
            raise UnclearError(f"column {title} holds no scores. {advised}", task=title)
    elif re.fullmatch(COUNTERS, plain(title)):
        role = "seed" if re.match("trial|rep|id|index", plain(title)) else "step"
        settings = {role: title if role == "seed" else [title]}
        raise UnclearError(f"column {title} does not look like an arm. {advised}", **settings)
    elif re.fullmatch(STATISTICS, plain(title)) or " (column " in title:
        raise UnclearError(f"column {title} does not look like an arm. {advised}", ignore=[title])


def _refuse_closing_totals(table: Batch, titles: list[str]) -> None:
    """With no column of labels, a row of means or sums shows only by its numbers."""
    texts = pd.DataFrame({t: cells.texts(table.others[t]).str.replace(",", ".") for t in titles})
    numbers = texts.apply(pd.to_numeric, errors="coerce")
    above, last = numbers.iloc[:-1], numbers.iloc[-1]
    if len(above) >= 3 and (above.std() > 0).all():
        for name, totals in [("means", above.mean()), ("sums", above.sum())]:
            if ((last - totals).abs() <= 0.002 * above.std()).all():
                raise ValueError(
                    f"row {table.rows[-1]} holds the {name} of the rows above it. Remove it or, if "
                    "it is a run, add a column of seeds"
                )


def _long(table: Batch, title: str, chosen: dict[str, dict[str, str]]) -> Batch:
    labels, size = chosen[title], len(table.rows)
    columns = table.columns | {key: pa.repeat(label, size) for key, label in labels.items()}
    titles = dict.fromkeys([*labels, "seed", "score"], title) | table.titles
    batch = Batch(columns | {"score": table.others[title]}, titles, table.rows, {}, table.separator)
    if both := set(labels) & set(table.columns):
        raise UnclearError(f"the {both.pop()} is both in the pattern of --arm and in a column")

    blank = pd.Series(cells.blank(batch, "score"))
    tasks = (
        cells.texts(cells.labels(batch, "task")) if "task" in columns else pd.Series([""] * size)
    )
    place = blank.groupby(tasks).cumcount()
    if "seed" not in columns and "step" in columns:  # the column is one run
        batch.columns["seed"] = pa.repeat(title, size)
    elif "seed" not in columns:  # each of its rows is one
        prefix = f"{title} " if list(chosen.values()).count(labels) > 1 else ""
        batch.columns["seed"] = pa.array([f"{prefix}{number}" for number in place])
    elif "seed" in table.columns and "step" not in columns:
        return batch  # a seed that is listed, and has no score, has failed

    # Columns may differ in length, and W&B leaves empty the steps at which only other runs logged.
    is_after_end = blank[::-1].groupby(tasks).cummin()
    unused = blank if "step" in columns else is_after_end.sort_index().astype(bool)
    if "seed" in table.columns:
        place = blank.groupby([tasks, cells.texts(columns["seed"])]).cumcount()
    return batch.filter((~unused | (place == 0)).to_numpy())
