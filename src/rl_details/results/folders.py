"""Writing a folder whole or not at all, without losing anything of the user's."""

import hashlib
import json
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

RECORD = ".rl-details.json"  # the digests of the question, and of each file that we wrote
ADVICE = "Choose another folder, or replace it with --force (in Python, force=True)."


def digest(value: Any) -> str:
    """Of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()


def check(
    folder: Path,
    question: Any,
    force: bool = False,
    record: str = RECORD,
    names: Iterable[str] = (),
) -> None:
    """Refuse a folder that holds another question's answer, or an answer that has been edited.

    ``names`` are files that are about to be written, which must not be the user's.
    """
    for path in [folder, *folder.parents]:
        if path.is_file():
            raise ValueError(f"{path} is a file, not a folder")
    if force:
        return
    asked, files = _record(folder, record)
    if files and asked != digest(question):
        raise ValueError(f"{folder} holds the answer to another question. {ADVICE}")
    for name in names:
        if (folder / name).exists() and name not in files:
            raise _not_ours(folder / name)
    for name, written in files.items():
        if _file_digest(folder / name) != written:
            raise ValueError(f"{folder / name} has been edited since it was written. {ADVICE}")


@contextmanager
def writing(
    folder: str | Path, question: Any, force: bool = False, record: str = RECORD
) -> Iterator[Path]:
    """Gives an empty folder to write in, whose files move to ``folder`` if all goes well.

    They replace only our own unchanged files from the same ``question``, unless ``force`` is set.
    Other files in the folder stay. Questions that share a folder each name their own ``record``.
    """
    check(folder := Path(folder), question, force, record)
    is_new = not folder.exists()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".partial-", dir=folder) as temporary:
            new, old = Path(temporary, "new"), Path(temporary, "old")
            new.mkdir()
            yield new
            check(folder, question, force, record)  # again, as the writing may have taken hours
            _move_in(new, old, folder, question, force, record)
    except OSError as error:
        cause = error.strerror or error
        raise OSError(f"Could not write to {folder}: {cause}. Nothing in it changed.") from error
    finally:
        if is_new and folder.is_dir() and not any(folder.iterdir()):
            folder.rmdir()


def _not_ours(path: Path) -> ValueError:
    return ValueError(f"{path} is not from an earlier answer to this question. {ADVICE}")


def _file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _record(folder: Path, record: str) -> tuple[str, dict[str, str]]:
    """The question's digest, and those of the files that we wrote and that are still there."""
    try:
        stored = json.loads((folder / record).read_text(encoding="utf-8"))
        question, files = stored["question"], dict(stored["files"])
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        return "", {}  # so nothing there counts as ours
    return question, {
        name: written
        for name, written in files.items()
        if (folder / name).is_file() and (folder / name).resolve().is_relative_to(folder.resolve())
    }


def _move_in(new: Path, old: Path, folder: Path, question: Any, force: bool, record: str) -> None:
    paths = sorted(path for path in new.rglob("*") if path.is_file())
    files = {path.relative_to(new).as_posix(): _file_digest(path) for path in paths}
    _, earlier = _record(folder, record)
    for name in files:
        if (target := folder / name).is_dir():
            raise ValueError(f"{target} is a folder, where a file is to be written")
        is_users = target.exists() and name not in earlier and _file_digest(target) != files[name]
        if is_users and not force:
            raise _not_ours(target)
    if files.items() <= earlier.items():  # nothing has changed, so the earlier files still hold
        recorded, outdated = earlier, []
    else:
        recorded = files
        outdated = [n for n in earlier if n not in files and _file_digest(folder / n) == earlier[n]]
    stored = {"question": digest(question), "files": recorded}
    (new / record).write_text(json.dumps(stored, indent=1) + "\n", encoding="utf-8")

    names = [*files, record]
    moves = [(folder / name, old / name) for name in names + outdated if (folder / name).exists()]
    moves += [(new / name, folder / name) for name in names]
    done = []
    try:
        for source, target in moves:
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.move(source, target)
            done.append((source, target))
    except BaseException:  # also an interrupt
        for source, target in reversed(done):
            shutil.move(target, source)
        raise
