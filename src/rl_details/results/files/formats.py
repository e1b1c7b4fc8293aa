"""Reading curves from Stable-Baselines3's and NumPy's files."""

import re
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from rl_details.core.checks import FloatArray
from rl_details.results.direction import direction
from rl_details.results.files import columns
from rl_details.results.files.options import Options
from rl_details.results.scoring import Curve, numbered
from rl_details.tabular.batches import read_batches
from rl_details.tabular.errors import ColumnError, EmptyError, UnclearError
from rl_details.tabular.header import Layout


def monitor(paths: list[Path], options: Options) -> Curve:
    """The episodes of one run's environments, in the order in which they ended."""
    if len(names := {re.sub(r"[\d._-]+", "", path.name): path.name for path in paths}) > 1:
        first, *_, last = names.values()
        raise UnclearError(
            f"{first} and {last} are not numbered as one run's environments are. Give a glob that "
            f"matches those to read, such as '*/{last}', or a pattern with {{seed}}"
        )
    wanted = {"score": options.score or ["r"], "length": ["l"], "time": ["t"]}
    layout = Layout(wanted, list(wanted), ". Name yours with --score", clock="time")
    parts, clocks, notes, env_ids = [], [], [], set()
    for path in paths:
        try:
            part = columns.gather(read_batches(path, layout, options.encoding), options)
        except EmptyError:
            notes.append(f"{path.name} has no episode")
            continue
        with path.open(encoding=options.encoding) as file:
            first = file.readline()
        if env_id := re.search(r'env_id"+: "+(?!None")([^"]+)', first):
            env_ids.add(env_id[1])
        start = re.search(r't_start"+: (\d+\.?\d*)', first)
        times = part.values["time"]
        elapsed = np.diff(times, prepend=0)  # the clock starts again in a file appended to
        clocks.append(
            float(start[1] if start else 0) + np.where(elapsed < 0, times, elapsed).cumsum()
        )
        parts.append(part)
    if not parts:
        raise EmptyError("no episode ended")
    if options.ignores("env_id"):
        env_ids.clear()
    if len(env_ids) > 1:
        raise UnclearError(f"its Monitor files are of several tasks: {', '.join(sorted(env_ids))}")
    lengths = [part.values["length"] for part in parts]
    if options.restart != "continue":
        _refuse_separate_runs(clocks, lengths)

    order = np.concatenate(clocks).argsort(kind="stable")
    steps = np.concatenate(lengths)[order].cumsum()
    if len(parts) > 1 and options.restart != "continue":  # every environment took each step
        own = [np.column_stack([each.cumsum() - each, each.cumsum()]) for each in lengths]
        spans = len(parts) * np.concatenate(own)[order]
    else:
        spans = _spans(steps, np.concatenate(clocks)[order])
    values, blank = (
        np.concatenate([p.values[key] for p in parts])[order] for key in ("score", "blank")
    )
    title = parts[0].titles["score"]
    source = f"{title} in {'Monitor files' if len(paths) > 1 else 'a Monitor file'}"
    curve = Curve("", source, steps[~blank], values[~blank], notes, measure=title)
    # Each environment may have been in the middle of an episode at the end.
    return replace(curve, task=next(iter(env_ids), ""), unseen_gaps=len(paths), spans=spans[~blank])


def _spans(steps: FloatArray, clock: FloatArray) -> FloatArray:
    """The steps between which each episode was played, where one file has them all.

    Episodes that end at the same moment ran side by side, so each spans the steps of them all.
    """
    usual_seconds = np.diff(steps) * (clock[-1] - clock[0]) / max(1, steps[-1])
    is_last = np.r_[np.diff(clock) >= 0.2 * usual_seconds, True]
    edges, group = np.r_[0, steps[is_last]], is_last.cumsum() - is_last
    return np.column_stack([edges[group], edges[group + 1]])


def _refuse_separate_runs(clocks: list[FloatArray], lengths: list[FloatArray]) -> None:
    """Environments that step together run at the same time, and take about as many steps."""
    apart = max(clock[0] for clock in clocks) > min(clock[-1] for clock in clocks)
    uneven = np.ptp([own.sum() for own in lengths]) > 3 * max(own.max() for own in lengths)
    if uneven or (apart and min(map(len, clocks)) > 3):
        raise UnclearError(
            "its Monitor files did not run side by side, as one run's environments do. If they are "
            "separate runs, give a pattern that ends in '{seed}.monitor.csv'. If they are parts of "
            "one run, give --restart continue"
        )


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
        curve = numbered("", "an array", values.ravel())
        return replace(curve, measure="loss" if direction(path.stem) is False else "score")
    if len(found) < 2 or (options.score and wanted[1] not in options.score):
        name = options.score[0] if options.score else "results"
        raise ColumnError(f"it needs the arrays timesteps and {name}, and has {', '.join(loaded)}")
    steps, values = found.values()
    if steps.ndim != 1 or values.shape[:1] != steps.shape or not (np.diff(steps) >= 0).all():
        raise ValueError(f"{wanted[1]} needs a row for each of timesteps, which must rise")
    means = values.mean(axis=tuple(range(1, values.ndim)))
    return Curve("", f"{wanted[1]} of evaluations", steps, means, measure=wanted[1])
