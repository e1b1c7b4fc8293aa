"""Does the advice from Walker2d hold elsewhere? Three details, in a factorial on three tasks."""

from dataclasses import replace
from typing import Any

from rl_details.experiments.study import Arm, Factorial, Size, Study
from rl_details.results.effects import cells
from rl_details.results.store import Series
from rl_details.studies import walker

FACTORS: dict[str, tuple[Any, Any]] = {
    "reward_scaling": ("per_step", "none"),
    "bootstrap_timeouts": (True, False),
    "decay_learning_rate": (True, False),
}
SEEDS, FIRST_SEED = 10, 2500  # of each cell on each task
HOPPER_QUICK = Size(2, {"stop_after": 32_768})  # all eight cells run, so each is small


def _on_each_task(levels: dict[str, Any]) -> dict[str, Arm]:
    """A user's `env_id` takes the place of Hopper, and leaves the other tasks out."""
    return {
        "hopper": replace(walker.arm(SEEDS, env_id="Hopper-v4", **levels), quick=HOPPER_QUICK),
        "cheetah": walker.cheetah_arm(**levels),
        "reacher": walker.arm(SEEDS, total_steps=300_000, **levels).but(env_id="Reacher-v4"),
    }


ARMS: dict[str, Arm] = {}
CELLS: dict[str, str] = {}
for cell, levels in cells(FACTORS).items():
    for task, arm in _on_each_task(levels).items():
        first_seed = FIRST_SEED + SEEDS * len(ARMS)
        ARMS[f"{task}_{cell}"] = replace(arm, seeds=SEEDS, first_seed=first_seed, stage=14)
        CELLS[f"{task}_{cell}"] = cell

# The main results are each factor's effect on each task.
STUDY = Study(
    name="other_tasks",
    arms=ARMS,
    comparisons=[],
    quick_arms=[name for name in ARMS if name.startswith("hopper")],
    factorials=[Factorial(FACTORS, CELLS)],
    agreement_series=[Series("approx_kl")],
    published_series=["episode_return", "approx_kl"],
)
