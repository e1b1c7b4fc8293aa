"""Which of PPO's other details matter? Eight of them, in one factorial."""

from dataclasses import replace
from typing import Any

from rl_details.experiments.study import Study
from rl_details.results import effects
from rl_details.studies import walker

# Rewards and observations are always normalised: a value clip without scaling fails so badly that
# it would swamp every average.
FACTORS: dict[str, tuple[Any, Any]] = {
    "bootstrap_timeouts": (True, False),  # a known effect, and so a check of the design
    "value_clip": (None, 0.2),
    "normalize_advantages": (True, False),
    "decay_learning_rate": (True, False),
    "initialization": ("orthogonal", "torch"),
    "max_grad_norm": (0.5, None),
    "activation": ("tanh", "relu"),
    "initial_std": (1.0, 0.5),
}
SEEDS, FIRST_SEED = 12, 200  # of each cell. No seed is in two cells, or in another study.
ARMS = {
    cell: replace(walker.arm(SEEDS, **levels), first_seed=FIRST_SEED + i * SEEDS, stage=5)
    for i, (cell, levels) in enumerate(effects.cells(FACTORS).items())
}

# The main results are the eight effects on the score, with the error taken from within the cells,
# and a tenth of the mean score as their margin.
STUDY = Study(
    name="ppo_details",
    arms=ARMS,
    comparisons=[],
    quick_arms=[],
    factors=FACTORS,
    series=["episode_return", "episode_length"],
)
