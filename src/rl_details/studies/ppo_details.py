"""Which of PPO's other details matter? Eight of them, in one factorial."""

import itertools
from dataclasses import replace
from typing import Any

from rl_details.experiments.study import Study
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
# Resolution IV: each of the last four factors follows the parity of three of the first four.
CELLS = [
    (a, b, c, d, b ^ c ^ d, a ^ c ^ d, a ^ b ^ c, a ^ b ^ d)
    for a, b, c, d in itertools.product([0, 1], repeat=4)
]
ARMS = {
    f"cell_{i:02}": replace(
        walker.arm(
            SEEDS, **{name: FACTORS[name][at] for name, at in zip(FACTORS, cell, strict=True)}
        ),
        first_seed=FIRST_SEED + i * SEEDS,
        stage=5,
    )
    for i, cell in enumerate(CELLS)
}

# The main results are the eight effects on the score, with the error taken from within the cells,
# and a tenth of the mean score as their margin.
STUDY = Study(
    name="ppo_details",
    arms=ARMS,
    comparisons=[],
    quick_arms=[],
    series=["episode_return", "episode_length"],
)
