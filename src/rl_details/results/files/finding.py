"""Which files under a path or a pattern make up each run."""

import glob
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path

from rl_details.results.files import formats, patterns, tables
from rl_details.results.files.naming import SEED
from rl_details.results.files.options import Options
from rl_details.results.scoring import Curve, grouped
from rl_details.tabular.errors import ColumnError, EmptyError, UnclearError

# By the ends of their names. Of several kinds in one run, the first that has the score is read.
KINDS = {
    "monitor": r"monitor\.csv$",
    "events": r"tfevents",
    "evaluations": r"\.npz$",
    "table": r"\.((csv|tsv)(\.gz)?|parquet|pq)$|^progress\.txt$",
    "array": r"\.npy$",
}
ONE_EACH = (
    "Give a glob that matches each run once, or a pattern such as 'logs/{arm}/{task}/{seed}'."
)


def matches(pattern: str) -> list[Path]:
    path = Path(pattern).expanduser()
    if not pattern or path.exists():
        return [path] if pattern else []
    found = glob.glob(patterns.as_glob(str(path)), recursive=True)  # noqa: PTH207
    return _sorted([Path(match) for match in found])


def find_runs(pattern: str, options: Options) -> list[Curve]:
    """The runs under a folder, a glob or a pattern, with the labels that a pattern gives them."""
    path = Path(pattern).expanduser()
    fields = [] if path.exists() else patterns.fields(pattern)
    found = [(_labels(path, entry) if fields else {}, entry) for entry in matches(pattern)]
    labelled = [(labels, entry) for labels, entry in found if labels is not None]
    if not labelled:
        raise ValueError(f"No file or folder matches {pattern}")
    runs = []
    for same in grouped(labelled, lambda pair: tuple(pair[0].items())):
        labels, entries = same[0][0], [entry for _, entry in same]
        if "seed" in labels:
            own = _one_run(entries, options)
        elif len(entries) == 1 and entries[0].is_dir() and (path.exists() or "*" not in path.name):
            own = _runs_in(entries[0], options)
        else:
            own = _runs_among(entries, options)
        for key, label in labels.items():
            if len({getattr(run, key) for run in own} - {""}) > 1:
                raise UnclearError(
                    f"{entries[0]} holds several {key}s, and the pattern gives it one. Leave "
                    f"{{{key}}} out of the pattern."
                )
            for run in own:
                setattr(run, key, label)
        runs += own
    if not runs:
        raise ValueError(
            f"{pattern} holds no Monitor, TensorBoard, .npz, .npy, CSV, TSV or Parquet file"
        )
    return runs


def _labels(pattern: Path, entry: Path) -> dict[str, str] | None:
    """A file's suffix need not be in the pattern, and is no part of a label."""
    if entry.is_file() and not _kind(entry):
        return None
    bare = re.sub(patterns.SUFFIX, "", entry.as_posix()) if entry.is_file() else entry.as_posix()
    found = patterns.labels(pattern.as_posix(), bare, is_path=True)
    return found or patterns.labels(pattern.as_posix(), entry.as_posix(), is_path=True)


def _sorted(paths: list[Path]) -> list[Path]:
    """With seed_2 before seed_10."""
    return sorted(paths, key=lambda path: re.sub(r"\d+", lambda n: n[0].zfill(20), str(path)))


def _kind(path: Path) -> str | None:
    return next((kind for kind, end in KINDS.items() if re.search(end, path.name.lower())), None)


def _runs_in(folder: Path, options: Options) -> list[Curve]:
    inside = _sorted([path for path in folder.iterdir() if not path.name.startswith((".", "~$"))])
    own_files = [p for p in inside if _kind(p) == "monitor" or p.name == "evaluations.npz"]
    if own_files and not any(SEED.search(path.name) for path in own_files):
        return _one_run([folder], options)  # the folder itself is the run
    return _runs_among(inside, options)


def _runs_among(entries: list[Path], options: Options) -> list[Curve]:
    """A run for each folder, and for each file or group of files."""
    files = [path for path in entries if path.is_file()]
    runs = _read(files, options)
    read = {path for run in runs for path in run.files}
    numbers = {tuple(re.findall(r"\d+", path.name)) for path in read} | {()}
    for path in [path for path in files if path not in read and _kind(path) != "events"]:
        is_another = tuple(re.findall(r"\d+", path.name)) not in numbers
        if is_another and _kind(path):  # and not one of those runs in a second format
            runs += [
                run for run in _read([path], options) if not isinstance(run.error, ColumnError)
            ]
    for folder in filter(Path.is_dir, entries):
        runs += _one_run([folder], options)
    return runs


def _one_run(entries: list[Path], options: Options) -> list[Curve]:
    """The run in these files and folders, at any depth. A table may have it on several tasks."""
    files = [path for path in entries if path.is_file()] + [
        path
        for folder in entries
        for path in folder.rglob("*")
        if path.is_file() and not any(part[0] == "." for part in path.relative_to(folder).parts)
    ]
    found = _read(_sorted(files), options)
    failed = sorted(found, key=lambda run: not isinstance(run.error, ColumnError))[:1]
    runs = [run for run in found if len(run.steps)] or failed
    runs = runs or [Curve("", notes=["it holds no file of results"], files=entries)]
    if other := next((run for run in runs if run.files != runs[0].files), None):
        raise UnclearError(
            f"{entries[0]} should hold one run, but has {runs[0].run} and {other.run}. {ONE_EACH}"
        )
    runs = [run for run in found if run.files == runs[0].files] or runs  # with its failed seeds
    for run in runs:
        run.run = str(entries[0]) if len(entries) == 1 else run.run or str(entries[0])
    return runs


def _read(files: list[Path], options: Options) -> list[Curve]:
    """The runs in the first kind of file that has any, or else why there are none."""
    failed: list[Curve] = []
    for kind in KINDS:
        runs = _read_kind(kind, [path for path in files if _kind(path) == kind], options)
        if any(len(run.steps) for run in runs):
            return runs
        failed += runs
    return failed


def _read_kind(kind: str, files: list[Path], options: Options) -> list[Curve]:
    runs: list[Curve] = []
    if kind == "monitor":
        for paths in grouped(files, lambda path: (path.parent, *SEED.findall(path.name))):
            name = paths[0] if SEED.search(paths[0].name) else paths[0].parent
            runs += _tried(name, paths, partial(formats.monitor, paths, options))
    elif kind == "events":
        for paths in grouped(files, lambda path: path.parent):
            from rl_details.results.files import events  # here, as TensorBoard is slow to import

            runs += _tried(paths[0].parent, paths, partial(events.read, paths, options))
    else:
        read = tables.read if kind == "table" else formats.arrays
        for path in files:
            runs += _tried(path, [path], partial(read, path, options))
    return runs


def _tried(name: Path, files: list[Path], read: Callable[[], Curve | list[Curve]]) -> list[Curve]:
    """What cannot be read becomes a failed run, with its cause. What is unclear stops."""
    try:
        found = read()
    except (ValueError, OSError) as error:
        if isinstance(error, UnclearError) and not isinstance(error, ColumnError):
            raise UnclearError(f"{name}: {error}", **error.settings) from None
        found = Curve("", notes=[str(error)])
        if not isinstance(error, EmptyError):
            found.error = error if isinstance(error, ValueError) else ValueError(error)
    curves = found if isinstance(found, list) else [found]
    for curve in curves:
        curve.run, curve.files = str(name), files
        if not len(curve.steps) and not curve.notes:
            curve.notes.append("it is empty")
    return curves
