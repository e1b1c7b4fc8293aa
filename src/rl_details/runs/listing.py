"""What the run cache holds, and clearing out what today's code can no longer use."""

import re
import shutil
from contextlib import suppress
from pathlib import Path
from typing import Any

from filelock import Timeout

from rl_details.runs import identity
from rl_details.runs.cache import lock_of, read


def survey(root: Path) -> list[dict[str, Any]]:
    """A row per cached config. Its ``state`` is ``stale`` if other code or versions made it."""
    rows = []
    for folder in sorted(root.glob("*/")):
        if not re.fullmatch("[0-9a-f]{20}", folder.name):
            continue
        stored = next(filter(None, map(read, sorted(folder.glob("*.npz")))), None)
        config = stored[0]["config"] if stored else {}
        rows.append(
            {
                "key": folder.name,
                "learner": config.get("learner", ""),
                "env_id": config.get("env_id", ""),
                "steps": config.get("stop_after") or config.get("total_steps", ""),
                "seeds": len(list(folder.glob("seed-*.npz"))),
                "checkpoints": len(list(folder.glob("checkpoint-*.npz"))),
                "MB": round(sum(path.stat().st_size for path in folder.glob("*.npz")) / 1e6, 1),
                "state": _state(stored[0]) if stored else "empty",
            }
        )
    return rows


def _state(about: dict[str, Any]) -> str:
    """Judged from files alone: no module of the user's is imported, so none can fail here."""
    if "sources" not in about:  # made by release 1, which did not say whose learner it was
        ours = identity.OURS + about["config"]["learner"]
        return "stale" if identity.sources([ours])[ours] else "own code"
    if about["doubt"] or not identity.versions().items() <= about["software"].items():
        return "stale"
    now = identity.sources(about["sources"])
    if any(now[name] not in ("", then) for name, then in about["sources"].items()):
        return "stale"
    return "current" if all(now.values()) else "own code"  # not to be found from here, so kept


def prune(root: Path) -> list[str]:
    """Delete stale entries and half-written files, unless a command is at work on them."""
    removed = []
    for row in survey(root):
        folder = root / row["key"]
        with suppress(Timeout), lock_of(folder).acquire(blocking=False):
            for partial in folder.glob("*.partial"):
                partial.unlink()
            if row["state"] == "stale" or not any(folder.iterdir()):
                shutil.rmtree(folder)
                removed.append(row["key"])
    return removed
