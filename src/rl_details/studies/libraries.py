"""Do the findings hold in the libraries that people use, and under those libraries' defaults?"""

from typing import Any

from rl_details.experiments.study import StockArm, Study, on_fresh_seeds
from rl_details.libraries import StockConfig
from rl_details.results import metrics
from rl_details.results.comparisons import Comparison
from rl_details.results.store import Series
from rl_details.studies import walker
from rl_details.studies.returns_to_go import TAXI

# Where the defaults of Stable-Baselines3 2.9's PPO differ from ours. Under `VecNormalize` it
# standardises observations, as we do.
SB3: dict[str, Any] = {
    "num_envs": 1,
    "rollout_steps": 2048,
    "decay_learning_rate": False,
    "value_coef": 0.5,
}
RLLIB_CAP = 10.0  # the default of RLlib's `vf_clip_param`

BASE = walker.arm(10)
LIKE_SB3 = BASE.but(seeds=40, stage=19, **SB3)
LIKE_RLLIB = BASE.but(seeds=10, stage=19, env_id="Hopper-v4", value_loss_cap=RLLIB_CAP)
ARMS = {}
for like, arm in {"sb3": LIKE_SB3, "rllib": LIKE_RLLIB.stopped_at(metrics.EARLY)}.items():
    ARMS[f"like_{like}_scaled"] = arm
    ARMS[f"like_{like}_unscaled"] = arm.but(seeds=arm.seeds, stage=19, reward_scaling="none")


def _sb3(env_id: str, steps: int, seeds: int, **change: bool) -> StockArm:
    options = {"norm_reward": True, "bootstrap_timeouts": True} | change
    return StockArm(StockConfig("stable-baselines3", env_id, steps, options), seeds)


def _d3rlpy(aligned: bool) -> StockArm:
    """Its Gymnasium has only Taxi-v3, whose moves, rewards and starts are those of Taxi-v4."""
    options = {
        "aligned": aligned,
        "data_episodes": TAXI.data_episodes,
        "eval_episodes": TAXI.eval_episodes,
    }
    return StockArm(StockConfig("d3rlpy", "Taxi-v3", TAXI.total_steps, options), seeds=10)


# Each is the library's own code, with one thing changed through its public interface.
STOCK_ARMS = {
    "sb3_scaled": _sb3("Hopper-v4", 300_000, seeds=20),
    "sb3_unscaled": _sb3("Hopper-v4", 300_000, seeds=20, norm_reward=False),
    "sb3_bootstrap": _sb3("Reacher-v4", 150_000, seeds=10),
    "sb3_terminal": _sb3("Reacher-v4", 150_000, seeds=10, bootstrap_timeouts=False),
    "d3rlpy_aligned": _d3rlpy(aligned=True),
    "d3rlpy_shifted": _d3rlpy(aligned=False),
}
COMPARISONS = [
    walker.on_score("sb3_scaled", "sb3_unscaled", "better", main=True),
    walker.on_score("sb3_bootstrap", "sb3_terminal", "better", main=True),
    Comparison("d3rlpy_aligned", "d3rlpy_shifted", "achieved", 1.0, main=True, predicted="better"),
    Comparison("d3rlpy_aligned", "d3rlpy_shifted", "achieved_median", 1.0, predicted="better"),
    walker.on_score("like_sb3_scaled", "like_sb3_unscaled", "better", main=True),
    walker.on_score("like_rllib_scaled", "like_rllib_unscaled", "better", main=True),
]
STUDY = Study(
    name="libraries",
    arms=on_fresh_seeds(ARMS, first_seed=3700),
    stock_arms=on_fresh_seeds(STOCK_ARMS, first_seed=3800),
    comparisons=COMPARISONS,
    quick_arms=["like_rllib_scaled", "like_rllib_unscaled"],
    agreement_series=[Series("value_mean")],
    published_series=["episode_return", "value_mean"],
)
