"""Every study, and every notebook."""

from pathlib import Path

from rl_details.runs import paths
from rl_details.studies import (
    off_policy,
    ppo_details,
    recurrent_state,
    returns_to_go,
    reward_scaling,
    timeouts,
    why_scaling,
)

MODULES = [reward_scaling, timeouts, returns_to_go, recurrent_state, off_policy, ppo_details]
MODULES += [why_scaling]
STUDIES = {module.STUDY.name: module.STUDY for module in MODULES}


def notebooks() -> dict[str, Path]:
    """By name without the number, in reading order."""
    return {path.stem[3:]: path for path in sorted(paths.notebooks().glob("[0-9][0-9]_*.ipynb"))}
