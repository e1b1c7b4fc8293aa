"""Options that might settle what a table leaves unclear. They are shown, and never applied."""

import re
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from rl_details.results.direction import direction
from rl_details.results.files.options import MAY_BE_TASK, Options
from rl_details.tabular import cells
from rl_details.tabular.batches import read_batches
from rl_details.tabular.header import Layout, plain

WANDB_EXTRA = re.compile(r"(__MIN|__MAX| - _step)$")  # what a chart's export adds for each run
LIKELY = {
    "arm": ("agent", "algo", "algorithm", "method", "variant", "exp_name", "model", "group"),
    "task": MAY_BE_TASK,
    "seed": ("trial", "rep", "repeat", "repetition", "run_id", "random_seed", "name", "id"),
}


def for_table(source: Path | pd.DataFrame, layout: Layout, options: Options) -> dict[str, Any]:
    """Columns for those of the layout that the table lacks."""
    batch = next(read_batches(source, Layout(layout.names, [], others=True), options.encoding))
    others = {title: cells.texts(column[:5000]) for title, column in batch.others.items()}
    numeric = [t for t, texts in others.items() if cells.is_numeric(texts) and (texts != "").any()]
    words = [t for t, texts in others.items() if not cells.is_numeric(texts)]
    missing = [key for key in layout.needed if key not in batch.titles]
    settings: dict[str, Any] = {}
    for key, names in LIKELY.items():
        held = [title for name in names for title in others if plain(title) == name]
        if held and (key in missing or (key == "task" and "arm" in missing)):
            settings[key] = held[0]
    scores = [title for title in numeric if direction(title) is not None]
    if {"arm", "score"} <= set(missing) and "arm" not in settings and len(numeric) > 1:
        if any(" - " in title for title in numeric):
            return {"wide": True, "arm": column_pattern(numeric)}
        if len(scores) != 1:
            return {"wide": True}

    if "arm" in missing and "arm" not in settings:
        free = [t for t in words if t not in settings.values() and others[t].nunique() > 1]
        if not free:
            return {}
        settings["arm"] = min(free, key=lambda title: others[title].nunique())
    if "seed" in missing:
        settings.setdefault("seed", "row")
    if "score" in missing and numeric:
        settings["score"] = [max(scores, key=direction, default=numeric[-1])]  # type: ignore[arg-type]
    if "step" in missing and (rest := [t for t in numeric if [t] != settings.get("score")]):
        settings["step"] = rest[:1]
    return settings


def column_pattern(titles: list[str]) -> str:
    """A pattern that fits the first of a wide table's columns."""
    run, dash, _ = next((t for t in titles if " - " in t), titles[0] if titles else "").partition(
        " - "
    )
    ending = " - *" if dash else ""
    if re.fullmatch(r".+__.+__\d+__\d+", run):  # as CleanRL names its runs
        return "{task}__{arm}__{seed}__*"
    if seed := re.search(r"([-_ ]+(seed|run|s)?[-_=]?)\d+$", run):
        return "{arm}" + seed[1] + "{seed}" + ending
    return "{arm}" + ending


def command_line(arms: Any, settings: Mapping[str, Any]) -> str:
    """The command with these options, or the call if the runs are in a DataFrame."""
    settings = {name: value for name, value in settings.items() if value not in (None, [], ())}
    settings = {name: value for name, value in settings.items() if value is not False}
    if isinstance(arms, pd.DataFrame):
        return f"compare_files(frame, {', '.join(f'{k}={v!r}' for k, v in settings.items())})"
    words = (
        [f"{name}={path}" for name, path in arms.items()] if isinstance(arms, Mapping) else [arms]
    )
    for name, value in settings.items():
        flag = "--" + name.replace("_", "-")
        for own in value if isinstance(value, list) else [value]:
            words += [flag] if own is True else [flag, own]
    return shlex.join(["rl-details", "compare", *map(str, words)])
