"""Reading curves from Stable-Baselines3's and NumPy's files, and from tables."""

import json
import unicodedata
import zipfile
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from rl_details.results.scoring import Curve, grouped, numbered
from rl_details.tabular import cells
from rl_details.tabular.batches import EmptyError, Layout, read_batches

# The usual names, the preferred one first. A run's score is looked for among its tags, too.
SCORES = (
    *["score", "charts/episodic_return", "rollout/ep_rew_mean", "eval/mean_reward"],
    *["episode_return", "episodic_return", "return", "episode_reward", "reward", "value"],
)
STEPS = ("step", "steps", "global_step", "timestep", "timesteps", "time/total_timesteps")
LABELS = {"arm": ("arm",), "task": ("task", "env_id"), "seed": ("seed", "run")}
SUMMARIES = (*cells.TOTALS, "mean", "average", "median", "std")


@dataclass(frozen=True)
class Options:
    score: Sequence[str] = ()  # the user's names for it; a run uses the first that it has
    step: Sequence[str] = ()
    decimal: str | None = None
    encoding: str = "utf-8"


def _folded(label: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", label).casefold().split()).rstrip(".")


def _columns(path: Path, layout: Layout, options: Options) -> tuple[pd.DataFrame, dict[str, Any]]:
    """A table's columns, with labels as codes; and its titles, notices and the codes' text."""
    parts, decimal = [], options.decimal
    codes: dict[str, dict[str, int]] = defaultdict(dict)
    notices = []
    for batch in read_batches(path, layout, options.encoding):
        numeric = [key for key in batch.columns if key not in LABELS]
        decimal = decimal or cells.decimal_mark(batch, numeric)
        notices += [batch.notice] * bool(batch.notice)
        blank = cells.blank(batch, "score")
        part: dict[str, Any] = {"row": batch.rows, "blank": blank}
        for key in batch.columns:
            if key in LABELS:
                coded = cells.labels(batch, key).cast(pa.string()).dictionary_encode()
                texts = [unicodedata.normalize("NFC", t) for t in coded.dictionary.to_pylist()]
                own = np.array([codes[key].setdefault(t, len(codes[key])) for t in texts], np.int32)
                part[key] = own[coded.indices.to_numpy()]
            elif key == "score":
                part[key] = cells.numbers(batch, key, decimal, skip=blank)
            else:
                part[key] = values = cells.numbers(batch, key, decimal)
                cells.refuse(batch, key, ~np.isfinite(values) | (values < 0), "is not 0 or more")
        parts.append(pd.DataFrame(part))
    texts_of = {key: list(known) for key, known in codes.items()}
    for key, known in texts_of.items():
        for same in grouped(known, _folded):
            if len(same) > 1:
                raise ValueError(
                    f"column {batch.titles[key]} has both {same[0]!r} and {same[1]!r}. Spell them "
                    "alike if they are the same, and less alike if not"
                )
    return pd.concat(parts), {"titles": batch.titles, "notices": notices[:1], "texts": texts_of}


def table(path: Path, options: Options, needed: Sequence[str] = ()) -> list[Curve]:
    """A curve for each arm, task and seed that the table has, or one if it has no such column."""
    names = LABELS | {"step": options.step or STEPS, "score": options.score or SCORES}
    hint = ". Name a column of yours with --score or --step"
    if needed:
        hint += ". A lone file needs arm, seed and score; otherwise give arms as name=path"
    layout = Layout(names, [*needed, "score", *["step"] * bool(options.step)], hint)
    rows, about = _columns(path, layout, options)
    titles, keys = about["titles"], [key for key in LABELS if key in rows]
    source = f"column {titles['score']}" + (f" by {titles['step']}" if "step" in rows else "")
    curves: list[Curve] = []
    for group, own in rows.groupby(keys, sort=False) if keys else [((), rows)]:
        labels = {key: about["texts"][key][code] for key, code in zip(keys, group, strict=True)}
        closing = len(own) == 1 < len(rows) and own.row.iloc[0] == rows.row.iloc[-1]
        for key, label in labels.items():
            if label.casefold() in SUMMARIES and (key == "seed" or closing):
                problem = f"{label!r} looks like a row of totals; remove or rename it"
                raise cells.error(own.row.iloc[0], titles[key], problem)
        notes = [] if curves else list(about["notices"])
        if "step" in own:
            if (repeats := own.duplicated(["step", "score"])).any():
                notes.append(f"duplicate rows, from row {own.row[repeats].iloc[0]} on")
            elif not own.step.is_unique:
                notes.append("several values at one step, all taken as one run's")
            own = own.sort_values("step", kind="stable")
        elif len(own) > 1 and (needed or len(about["texts"].get("seed", ())) > 1):
            if own.score.nunique(dropna=False) > 1:
                first, again = own.row.iloc[:2]
                problem = f"{labels['seed']!r} repeats row {first}. Give each run one row"
                raise cells.error(again, titles["seed"], f"{problem}, or name a column with --step")
            notes.append(f"row {own.row.iloc[1]} is a duplicate, and is counted once")
            own = own.iloc[:1]
        steps = own.step.to_numpy() if "step" in own else np.arange(1.0, len(own) + 1)
        held = ~own.blank.to_numpy()
        if not held.all():
            notes.append(f"empty or NaN in {(~held).sum()} of {len(held)} rows")
        curve = Curve(str(path), source, steps[held], own.score.to_numpy()[held], notes)
        curves.append(replace(curve, numbered="step" not in own, end=steps[-1], **labels))
    return curves


def monitor(paths: list[Path], options: Options) -> Curve:
    """The episodes of one run's environments, in the order in which they ended."""
    names = {"score": options.score or ["r"], "length": ["l"], "time": ["t"]}
    parts, notes, env_ids, title = [], [], set(), ""
    for path in paths:
        try:
            rows, about = _columns(path, Layout(names, list(names)), options)
        except EmptyError:
            notes.append(f"{path.name} has no episode")
            continue
        with path.open(encoding=options.encoding) as file:
            first = file.readline().lstrip("\ufeff")
        header = json.loads(first[1:]) if first.startswith("#{") else {}
        env_ids.add(str(header.get("env_id")))
        elapsed = np.diff(rows.time, prepend=0)  # the clock starts again in a file appended to
        rows["time"] = header.get("t_start", 0) + np.where(elapsed < 0, rows.time, elapsed).cumsum()
        parts.append(rows)
        title = about["titles"]["score"]
    if not parts:
        raise EmptyError("no episode ended")
    if len(env_ids := env_ids - {"None"}) > 1:
        raise ValueError(f"its Monitor files are of several tasks: {', '.join(sorted(env_ids))}")

    episodes = pd.concat(parts).sort_values("time", kind="stable")
    apart = max(p.time.iloc[0] for p in parts) > min(p.time.iloc[-1] for p in parts)
    uneven = np.ptp([part.length.sum() for part in parts]) > 3 * episodes.length.max()
    if uneven or (apart and min(map(len, parts)) > 3):
        notes.append(
            "its Monitor files do not look like one run's parallel environments; if they are "
            "separate runs, give each a folder"
        )
    steps, values = episodes.length.cumsum().to_numpy(), episodes.score.to_numpy()
    source = f"{title} in {len(paths)} Monitor file{'s' * (len(paths) > 1)}"
    task = next(iter(env_ids), "")
    return Curve("", source, steps, values, notes, task=task, environments=len(paths))


def arrays(path: Path, options: Options) -> Curve:
    """A ``.npy`` curve, or the ``.npz`` of evaluations, whose episodes are averaged."""
    if not path.stat().st_size:
        raise EmptyError("the file is empty")
    try:
        with path.open("rb") as file:
            loaded = np.load(file, allow_pickle=False)
            if isinstance(loaded, np.ndarray):
                wanted, found = [], {"values": loaded}
            else:
                wanted = ["timesteps", *([n for n in options.score if n in loaded] or ["results"])]
                found = {name: loaded[name] for name in wanted[:2] if name in loaded}
        found = {name: array.astype(float, casting="same_kind") for name, array in found.items()}
    except (ValueError, TypeError, EOFError, MemoryError, zipfile.BadZipFile) as error:
        raise ValueError("not a whole NumPy file of plain numbers; none is unpickled") from error
    if not wanted:
        if (values := found["values"]).squeeze().ndim > 1:
            raise ValueError(f"its shape is {values.shape}, and a run's curve has one axis")
        return numbered("", "an array", values.ravel())
    if len(found) < 2 or (options.score and wanted[1] not in options.score):
        name = options.score[0] if options.score else "results"
        raise ValueError(f"it needs the arrays timesteps and {name}, and has {', '.join(loaded)}")
    steps, values = found.values()
    if steps.ndim != 1 or values.shape[:1] != steps.shape or not (np.diff(steps) >= 0).all():
        raise ValueError(f"{wanted[1]} needs a row for each of timesteps, which must rise")
    means = values.mean(axis=tuple(range(1, values.ndim)))
    return Curve("", f"{wanted[1]} of evaluations", steps, means)
