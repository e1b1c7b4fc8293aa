"""Which files under an arm's path make up each run."""

import glob
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path

from rl_details.results.files import formats
from rl_details.results.files.formats import Options
from rl_details.results.scoring import Curve, grouped

# By the ends of their names. Of several kinds in one run, the first that has the score is read.
KINDS = {
    "monitor": r"monitor\.csv$",
    "events": r"tfevents",
    "evaluations": r"\.npz$",
    "table": r"\.((csv|tsv)(\.gz)?|parquet|pq)$",
    "array": r"\.npy$",
}
SEED = re.compile(r"(?:seed|run)[-_=]?(\d+)", re.IGNORECASE)
CLEANRL = re.compile(r"([^/\\]+?)__[^/\\]+__(\d+)__\d{9,}")  # its runs' names: task and seed


def matches(pattern: str) -> list[Path]:
    path = Path(pattern).expanduser()
    if not pattern or path.exists():
        return [path] * bool(pattern)
    return _sorted([Path(match) for match in glob.glob(str(path), recursive=True)])  # noqa: PTH207


def find_runs(pattern: str, options: Options) -> list[Curve]:
    """A run for each file or subfolder of a folder, or for each match of a glob."""
    entries = matches(pattern)
    if not entries:
        raise ValueError(f"No file or folder matches {pattern}")
    if entries == [Path(pattern).expanduser()] and entries[0].is_dir():
        inside = _sorted([path for path in entries[0].iterdir() if path.name[0] != "."])
        if any(_kind(path) == "monitor" or path.name == "evaluations.npz" for path in inside):
            return _folder(entries[0], options, several=True)  # the folder itself is the run
        entries = inside
    runs = _read([path for path in entries if path.is_file()], options)
    for folder in filter(Path.is_dir, entries):
        runs += _folder(folder, options)
    if not runs:
        raise ValueError(
            f"{pattern} holds no Monitor, TensorBoard, .npz, .npy, CSV, TSV or Parquet file"
        )
    return runs


def _sorted(paths: list[Path]) -> list[Path]:
    """With seed_2 before seed_10."""
    return sorted(paths, key=lambda path: re.sub(r"\d+", lambda n: n[0].zfill(20), str(path)))


def _kind(path: Path) -> str | None:
    return next((kind for kind, end in KINDS.items() if re.search(end, path.name.lower())), None)


def _folder(folder: Path, options: Options, several: bool = False) -> list[Curve]:
    """The one run in a folder, at any depth."""
    files = [
        path
        for path in folder.rglob("*")
        if path.is_file() and not any(part[0] == "." for part in path.relative_to(folder).parts)
    ]
    found = _read(_sorted(files), options, one_run=True)
    runs = [run for run in found if len(run.steps)] or found[:1]
    runs = runs or [Curve("", notes=["it holds no file of results"])]
    places = {Path(run.run).parent for run in runs}
    if len(runs) > 1 and len(places) == 1 and runs[0].source.startswith("tag "):
        runs = [runs[-1]]
        runs[0].notes.append("training began more than once, and only the last is read")
    if len(runs) > 1 and several and places == {folder}:
        return runs  # Monitor files that are named by seed
    if len(runs) > 1:
        raise ValueError(
            f"{folder} should hold one run, but has {runs[0].run} and {runs[1].run}. Give a glob "
            "that matches each run once."
        )
    runs[0].run = str(folder)
    return runs


def _read(files: list[Path], options: Options, one_run: bool = False) -> list[Curve]:
    """The runs in the first kind of file that has any, or else why there are none."""
    failed: list[Curve] = []
    for kind in KINDS:
        own = [path for path in files if _kind(path) == kind]
        runs = _read_kind(kind, own, options)
        if any(len(run.steps) for run in runs):
            others = [path.name for path in files if _kind(path) not in (kind, None)]
            if others and not one_run:
                runs[0].notes.append(f"files of other kinds were not read, such as {others[0]}")
            return runs
        failed += runs
    return failed


def _read_kind(kind: str, files: list[Path], options: Options) -> list[Curve]:
    runs: list[Curve] = []
    if kind == "monitor":
        for paths in grouped(files, lambda path: (path.parent, *SEED.findall(path.name))):
            name = paths[0] if SEED.search(paths[0].name) else paths[0].parent
            runs += _tried(name, partial(formats.monitor, paths, options))
    elif kind == "events":
        for paths in grouped(files, lambda path: path.parent):
            from rl_details.results.files import events  # here, as TensorBoard is slow to import

            tags = options.score or formats.SCORES
            curves = [_tried(path, partial(events.read, path, tags))[0] for path in paths]
            runs += events.joined(curves)
    else:
        read = formats.table if kind == "table" else formats.arrays
        for path in files:
            runs += _tried(path, partial(read, path, options))
    return runs


def _tried(name: Path, read: Callable[[], Curve | list[Curve]]) -> list[Curve]:
    """What cannot be read becomes a run with no points, and a note of the cause."""
    try:
        found = read()
    except (ValueError, OSError) as error:
        found = Curve("", notes=[str(error)])
    curves = found if isinstance(found, list) else [found]
    for curve in curves:
        curve.run = str(name)
        if not len(curve.steps) and not curve.notes:
            curve.notes.append("it is empty")
    return curves


def identify(runs: list[Curve]) -> None:
    """Give each of an arm's runs a seed, and a task if its name has one."""
    for run in runs:
        if named := CLEANRL.search(run.run):
            run.task, run.seed = run.task or named[1], run.seed or named[2]
    for own in grouped(runs, lambda run: run.task):
        numbers = [re.findall(r"\d+", run.run) for run in own]
        varying = [place for place in zip(*numbers, strict=False) if len(set(place)) > 1]
        for seeds in [
            [str(run.seed) for run in own],
            ["".join(SEED.findall(run.run)[-1:]) for run in own],
            list(varying[0]) if len(varying) == 1 else [""],
            [Path(run.run).stem for run in own],
            [run.run for run in own],
        ]:
            if all(seeds) and len({seed.lstrip("0") for seed in seeds}) == len(own):
                break
        for run, seed in zip(own, seeds, strict=True):
            run.seed = seed
