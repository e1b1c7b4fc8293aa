"""The PPO runs that the reward scaling and timeout studies are variations of."""

from dataclasses import replace
from typing import Any

from rl_details.learners import ppo
from rl_details.studies.study import Arm, Size

BASE = ppo.Config(env_id="Walker2d-v4", total_steps=1_000_000)
MARGIN = 200.0  # in return on 1000-step episodes: a third of the usual spread between seeds


def arm(seeds: int, quick_steps: int = 65_536, **changes: Any) -> Arm:
    smoke = Size(
        2, {"total_steps": 1024, "rollout_steps": 128, "minibatches": 4, "eval_episodes": 2}
    )
    return Arm(replace(BASE, **changes), seeds, Size(4, {"stop_after": quick_steps}), smoke)
