"""The factorial's factors and cells, and the arm that tests what they favour."""

from dataclasses import replace
from typing import Any

from rl_details.experiments.study import Size
from rl_details.results.effects import cells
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
QUICK = Size(3, {"stop_after": 8192})  # too soon for return to show an effect, but not for KL
ARMS = {
    cell: replace(walker.arm(SEEDS, stage=5, **own), first_seed=FIRST_SEED + i * SEEDS, quick=QUICK)
    for i, (cell, own) in enumerate(cells(FACTORS).items())
}

# The factors whose second level scored more in the published cells. Fresh seeds test that choice.
FAVOURED: dict[str, Any] = {"max_grad_norm": None}
ARMS["favoured"] = replace(
    walker.arm(20, stage=5, **FAVOURED), first_seed=FIRST_SEED + len(ARMS) * SEEDS, quick=QUICK
)
