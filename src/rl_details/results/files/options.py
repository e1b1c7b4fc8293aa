"""What the user says about their files, and the names that need no saying."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from rl_details.tabular.batches import check_options
from rl_details.tabular.header import plain

EPISODES, RUNNING, EVALUATIONS = "training episodes", "a running mean", "evaluations"
# The usual names of a score, the preferred one first, with what they hold if they say so.
SCORES = {
    "score": "",
    "charts/episodic_return": EPISODES,  # CleanRL
    "rollout/ep_rew_mean": RUNNING,  # Stable-Baselines3
    "eval/mean_reward": EVALUATIONS,
    "env_runners/episode_return_mean": RUNNING,  # RLlib
    "env_runners/episode_reward_mean": RUNNING,
    "episode_reward_mean": RUNNING,
    "AverageTestEpRet": EVALUATIONS,  # Spinning Up
    "AverageEpRet": EPISODES,
    **dict.fromkeys(["episode_return", "episodic_return", "return", "episode_reward"], ""),
    **dict.fromkeys(["reward", "value"], ""),
}
STEPS = (
    *["step", "steps", "global_step", "timestep", "timesteps", "time/total_timesteps"],
    *["num_env_steps_sampled_lifetime", "env_runners/num_env_steps_sampled_lifetime"],  # RLlib
    *["timesteps_total", "TotalEnvInteracts", "_step"],  # older RLlib, Spinning Up, W&B
)
LABELS = {"arm": ("arm",), "task": ("task", "env_id"), "seed": ("seed", "run")}
# Columns that may be the task. They are never taken for it, and never averaged over unasked.
MAY_BE_TASK = ("env", "environment", "env_name", "game", "task_name", "dataset", "domain", "level")


class Condition(NamedTuple):
    column: str
    values: list[str]
    is_wanted: bool  # whether rows with one of those values are kept, or left out

    def holds(self, cell: str) -> bool:
        return any(_same(cell, value) for value in self.values) == self.is_wanted


def _same(cell: str, value: str) -> bool:
    if cell.lower() in ("true", "false"):
        return cell.lower() == value.lower()
    try:
        return cell == value or float(cell) == float(value)  # 1e-3 is 0.001
    except ValueError:
        return False


@dataclass(frozen=True)
class Options:
    score: Sequence[str] = ()  # the user's names for it; a run uses the first that it has
    step: Sequence[str] = ()
    arm: str | None = None
    task: str | None = None
    seed: str | None = None
    where: Sequence[str] = ()
    ignore: Sequence[str] = ()
    wide: bool = False
    restart: str | None = None
    decimal: str | None = None
    encoding: str = "utf-8"

    def __post_init__(self) -> None:
        check_options(self.decimal, self.encoding)
        if self.restart not in (None, "last", "continue"):
            raise ValueError(f"restart must be 'last' or 'continue', not {self.restart!r}")
        if self.arm and "{" in self.arm and not self.wide:
            raise ValueError("--arm takes a pattern only with --wide; otherwise it names a column")
        self.conditions()

    def conditions(self) -> list[Condition]:
        """Those of ``where``. Several values for one column are alternatives."""
        found: dict[tuple[str, bool], list[str]] = {}
        for text in self.where:
            if not (match := re.fullmatch(r"(.+?)(!?=)(.*)", text, re.DOTALL)):
                raise ValueError(f"--where takes column=value or column!=value, not {text!r}")
            found.setdefault((match[1].strip(), match[2] == "="), []).append(match[3].strip())
        return [Condition(column, values, wanted) for (column, wanted), values in found.items()]

    def ignores(self, title: str) -> bool:
        return plain(title) in map(plain, self.ignore)


def listed(given: str | Sequence[str] | Mapping[str, Any] | None) -> list[str]:
    """An option that may be repeated. A dict stands for ``column=value`` texts."""
    if isinstance(given, Mapping):
        return [
            f"{column}={value}"
            for column, values in given.items()
            for value in (values if isinstance(values, list | tuple | set) else [values])
        ]
    return [given] if isinstance(given, str) else list(given or ())
