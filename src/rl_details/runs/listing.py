"""What the run cache holds, and clearing out what this installation cannot use."""

import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from filelock import Timeout

from rl_details.results.store import NewerFormatError
from rl_details.runs import identity
from rl_details.runs.cache import DamagedError, lock_of, read

OUR_FILE = re.compile(r"(seed-\d+|checkpoint-\w+)\.npz|\w+\.partial")


def survey(root: Path) -> list[dict[str, Any]]:
    """A row per cached config. Nothing is changed, and no module of the user's is imported."""
    rows = []
    for folder in sorted(root.iterdir()) if root.exists() else []:
        if not (re.fullmatch("[0-9a-f]{20}", folder.name) and folder.is_dir()):
            continue
        files = [path for path in _our_files(folder) if path.suffix == ".npz"]
        config, state = _judged(files)
        rows.append(
            {
                "key": folder.name,
                "learner": config.get("learner", ""),
                "env_id": config.get("env_id", ""),
                "steps": config.get("stop_after") or config.get("total_steps", ""),
                "seeds": sum(path.name.startswith("seed") for path in files),
                "checkpoints": sum(path.name.startswith("checkpoint") for path in files),
                "MB": round(sum(path.stat().st_size for path in files) / 1e6, 1),
                "state": state,
            }
        )
    return rows


def is_unusable(row: dict[str, Any]) -> bool:
    """Here, that is: another installation that shares the cache may still use it."""
    return row["state"] not in ("current", "newer release")


def delete(folder: Path) -> bool:
    """Delete an entry's files, unless a command is at work on them."""
    with suppress(Timeout), lock_of(folder).acquire(blocking=False):
        for path in _our_files(folder):
            path.unlink()
        if not any(folder.iterdir()):
            folder.rmdir()
        return True
    return False


def _our_files(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if OUR_FILE.fullmatch(path.name))


def _judged(files: list[Path]) -> tuple[dict[str, Any], str]:
    """An entry's config and state. Which edit of a user's code is wanted cannot be told."""
    for path in files:
        try:
            about, _ = read(path)
        except NewerFormatError:
            return {}, "newer release"
        except (DamagedError, FileNotFoundError):
            continue
        then = about.get("software", {})
        other = [
            f"{name} {then[name]}"
            if name in identity.LIBRARIES and name in then
            else f"other {name}"
            for name, now in identity.software().items()
            if then.get(name) != now
        ]
        return about["config"], f"made with {', '.join(other)}" if other else "current"
    return {}, "damaged" if files else "empty"
