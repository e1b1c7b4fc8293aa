"""Where the project's files are, in a checkout and in an installed package."""

import os
from pathlib import Path

PACKAGE = Path(__file__).resolve().parents[1]


def checkout() -> Path | None:
    """The root of the source checkout, if the package runs from one."""
    root = PACKAGE.parents[1]
    return root if PACKAGE.parent.name == "src" and (root / "pyproject.toml").exists() else None


def notebooks() -> Path:
    return (checkout() or PACKAGE / "bundled") / "notebooks"


def published_data() -> Path:
    return (checkout() or PACKAGE / "bundled") / "figures" / "data"


def cache_folder(chosen: str | Path | None = None) -> Path:
    """The run cache: ``chosen``, or ``$RL_DETAILS_RUNS``, or ``runs`` in the checkout or here."""
    default = os.environ.get("RL_DETAILS_RUNS") or (checkout() or Path()) / "runs"
    return Path(chosen or default).expanduser().resolve()
