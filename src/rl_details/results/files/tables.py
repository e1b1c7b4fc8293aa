"""Reading runs from a table with a row for each score."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from rl_details.core.checks import BoolArray, FloatArray, IntArray
from rl_details.results.completeness import falls_short
from rl_details.results.direction import direction
from rl_details.results.files import advice, mixing, restarts, wide
from rl_details.results.files.columns import Columns, gather
from rl_details.results.files.options import LABELS, MAY_BE_TASK, SCORES, STEPS, Options
from rl_details.results.scoring import Curve
from rl_details.tabular import cells
from rl_details.tabular.batches import Batch, read_batches
from rl_details.tabular.errors import ColumnError, UnclearError
from rl_details.tabular.header import Layout, plain

SUMMARIES = (*cells.TOTALS, "mean", "average", "avg", "median", "std", "iqm")
UNFINISHED = ("crashed", "failed", "killed", "running", "preempted", "pending")  # as W&B has them


def read(source: Path | pd.DataFrame, options: Options, needed: Sequence[str] = ()) -> list[Curve]:
    """A curve for each arm, task and seed that the table has, or one if it has no such column.

    The table of a single run, which needs no labels, may be one that a job is still writing.
    """
    layout = _layout(options, needed)
    try:
        batches = _chosen(read_batches(source, layout, options.encoding), options)
        if options.wide:
            batches, measure = wide.as_long(list(batches), options)
        table = gather(batches, options)
    except ColumnError as error:
        settings = error.settings or advice.for_table(source, layout, options)
        raise ColumnError(str(error), **settings) from None
    if not options.wide:
        measure = table.titles["score"]
    if direction(measure) is None and plain(measure) == "value":  # as with --where tag=return
        named = [c.values[0] for c in options.conditions() if c.is_wanted and len(c.values) == 1]
        measure = next((name for name in named if direction(name) is not None), measure)
    if options.seed == "row" and "seed" not in table.labels:
        table.values["seed"] = np.arange(len(table.values["row"]))
        table.labels["seed"], table.titles["seed"] = list(map(str, table.values["row"])), "row"

    keys = [key for key in LABELS if key in table.labels]
    groups = [np.arange(len(table.values["row"]))]
    if keys:
        codes = pd.DataFrame({key: table.values[key] for key in keys}, copy=False)
        groups = sorted(codes.groupby(keys).indices.values(), key=lambda rows: rows[0])
    source_name = f"column {measure if options.wide else table.titles['score']}"
    if "step" in table.titles:
        source_name += f" by {table.titles['step']}"
    is_one_row_a_run = not options.wide and bool(needed or len(table.labels.get("seed", ())) > 1)
    blank = table.values["blank"]
    is_sparse = blank.any() and any(_has_holes(blank[rows]) for rows in groups)
    curves = []
    for rows in groups:
        labels = {key: table.labels[key][table.values[key][rows[0]]] for key in keys}
        _refuse_totals(table, rows, labels)
        try:
            curve = _curve(table, rows, options, is_one_row_a_run, bool(is_sparse))
        except UnclearError as error:
            run = "".join(f"{key} {label}: " for key, label in labels.items())
            raise UnclearError(f"{run}{error}", **error.settings) from None
        curve.source, curve.measure = source_name, measure
        curve.arm, curve.task, curve.seed = (labels.get(key, "") for key in LABELS)
        for title in table.others:
            if plain(title) in MAY_BE_TASK:
                curve.env_column = title, table.other(title, rows[:1])[0]
        curves.append(curve)
    return curves


def _layout(options: Options, needed: Sequence[str]) -> Layout:
    given = {key: [title] for key in LABELS if (title := getattr(options, key))}
    given |= {
        key: list(own) for key, own in [("step", options.step), ("score", options.score)] if own
    }
    usual: dict[str, Sequence[str]] = {**LABELS, "step": STEPS, "score": list(SCORES)}
    required = [*needed, "score", *given]
    if options.wide:  # the remaining columns are the arms
        given = {key: own for key, own in given.items() if key not in ("arm", "score")}
        usual, required = {key: usual[key] for key in ["task", "seed", "step"]}, list(given)
    if options.seed == "row":
        required = [key for key in required if key != "seed"]
    taken = {plain(title) for own in [*given.values(), options.ignore] for title in own}
    names = {key: [n for n in own if plain(n) not in taken] or [key] for key, own in usual.items()}
    names = {
        key: own for key, own in names.items() if key in required or plain(own[0]) not in taken
    }
    wheres = {
        f"where {c.column}": [c.column] for c in options.conditions() if c.column not in LABELS
    }
    hint = ". Name yours with --arm, --task, --seed, --step and --score, or give --wide"
    wanted = list(dict.fromkeys([*required, *wheres]))
    clock = None if needed or options.wide else "step"
    return Layout(names | given | wheres, wanted, hint, others=True, clock=clock)


def _chosen(batches: Iterator[Batch], options: Options) -> Iterator[Batch]:
    """The rows that ``where`` asks for. Its conditions on labels apply later, to whole runs."""
    conditions = [c for c in options.conditions() if c.column not in LABELS]
    is_found, seen = False, {}
    for batch in batches:
        kept = np.ones(len(batch.rows), bool)
        for condition in conditions:
            codes, texts = pd.factorize(cells.texts(batch.columns[f"where {condition.column}"]))
            kept &= np.array([condition.holds(text) for text in texts])[codes]
            seen[condition.column] = list(texts[:20])
        if conditions:
            columns = {k: own for k, own in batch.columns.items() if not k.startswith("where ")}
            batch = replace(batch, columns=columns).filter(kept)
        if kept.any():
            is_found = True
            yield batch
    if not is_found:
        held = "; ".join(f"column {name} has {', '.join(own)}" for name, own in seen.items())
        raise ValueError(f"no row has {' and '.join(options.where)}: {held}")


def _refuse_totals(table: Columns, rows: IntArray, labels: dict[str, str]) -> None:
    numbers = table.values["row"]
    is_closing = len(rows) == 1 < len(numbers) and numbers[rows[0]] == numbers[-1]
    for key, label in labels.items():
        if label.casefold() in SUMMARIES and (key != "arm" or is_closing):
            problem = f"{label!r} looks like a row of totals; remove or rename it"
            raise cells.error(numbers[rows[0]], table.titles[key], problem)


def _curve(
    table: Columns,
    rows: IntArray,
    options: Options,
    is_one_row_a_run: bool,
    is_sparse: bool = False,
) -> Curve:
    for title in table.others if len(rows) == 1 else []:
        is_state = plain(title) in ("state", "status")
        if is_state and (state := table.other(title, rows)[0].lower()) in UNFINISHED:
            return Curve("", notes=[f"its {title} is {state}"])
    values, held = table.values["score"][rows], ~table.values["blank"][rows]
    if "step" in table.values:
        steps = table.values["step"][rows]
        mixing.refuse_mixed_rows(table, rows[held], steps[held])
        curve = Curve("", "", steps[held], values[held])
        if _is_shuffled(curve.steps):
            order = curve.steps.argsort(kind="stable")
            curve = Curve("", "", curve.steps[order], curve.values[order])
        elif len(curve.steps):
            curve = restarts.in_order(curve, options.restart)
    elif len(rows) > 1 and is_one_row_a_run:
        mixing.refuse_repeated_seed(table, rows)
        notes = [f"row {table.values['row'][rows[1]]} is a duplicate, and is counted once"]
        return replace(_curve(table, rows[:1], options, is_one_row_a_run), notes=notes)
    else:
        steps = np.arange(1.0, len(rows) + 1)
        mixing.refuse_mixed_rows(table, rows[held], steps[held])
        mixing.refuse_unnamed_steps(table, rows)
        curve = Curve("", "", steps[held], values[held], numbered=True)
    if not held.any():
        return replace(curve, notes=["its score is empty"])
    return curve if held.all() else _with_empty_end(curve, steps[held].max(), steps, is_sparse)


def _is_shuffled(steps: FloatArray) -> bool:
    """Whether the rows are merely in another order than that of their steps."""
    if not (backs := (np.diff(steps) < 0).sum()):
        return False
    strides = np.diff(np.sort(steps))
    return bool(backs >= max(3, len(steps) / 4) or strides.min() == strides.max() > 0)


def _has_holes(blank: BoolArray) -> bool:
    """Whether some row between the first score and the last has none."""
    return bool((np.diff(np.flatnonzero(~blank)) > 1).any())


def _with_empty_end(curve: Curve, last_scored: float, steps: FloatArray, is_sparse: bool) -> Curve:
    """pandas writes NaN as an empty cell. So a run whose scores stop while its rows go on failed.

    Where only some rows have a score, it takes a silence of twice the longest before.
    """
    empty = np.sort(steps[steps > last_scored]) - last_scored + curve.end
    if not len(empty):
        return curve
    if is_sparse or len(curve.steps) == 1:
        curve = replace(curve, unseen_gaps=2)
        if not falls_short(curve.end, empty[-1], curve.resolution):
            return curve
    return replace(
        curve,
        steps=np.r_[curve.steps, empty],
        values=np.r_[curve.values, np.full(len(empty), np.nan)],
        notes=[*curve.notes, f"its score is empty after step {curve.end:,.12g}"],
    )
