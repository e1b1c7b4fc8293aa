"""Why does reward scaling gain what it does, and is it the best cure for wrong units?"""

from typing import Any

from rl_details.experiments.study import Arm, Study
from rl_details.results import metrics
from rl_details.results.comparisons import Comparison
from rl_details.results.store import Series
from rl_details.studies import reward_scaling, walker
from rl_details.studies.reward_scaling import NONE, UNITS

BORROWED = reward_scaling.STUDY.lend(
    "none",
    "per_step",
    "units_0_0001_none",
    "units_100_none",
    "units_10000_none",
    "units_0_0001_per_step",
    "units_10000_per_step",
)
# If one of these recovers the gain without any scaling, it names the cause.
CAUSES = {
    "cause_apart": NONE.but(seeds=40, first_seed=2000, stage=11, clip_gradients="apart"),
    "cause_epsilon": NONE.but(seeds=40, first_seed=2040, stage=11, adam_eps=1e-8),
    "cause_rate": NONE.but(seeds=30, first_seed=2080, stage=11, learning_rate=6e-4),
}


def _rival(first_seed: int, units: str, **cure: Any) -> Arm:
    arm = NONE.but(seeds=20, first_seed=first_seed, stage=12, reward_divisor=UNITS[units], **cure)
    return arm.stopped_at(metrics.EARLY)


RIVALS = {
    "rival_apart_100": _rival(2200, "100", clip_gradients="apart"),
    "rival_apart_10000": _rival(2220, "10000", clip_gradients="apart"),
    "rival_epsilon_10000": _rival(2240, "10000", adam_eps=1e-12),
    "rival_popart_0_0001": _rival(2260, "0_0001", value_target="popart"),
    "rival_popart_1": _rival(2280, "1", value_target="popart"),
    "rival_popart_10000": _rival(2300, "10000", value_target="popart"),
    "rival_symlog_0_0001": _rival(2320, "0_0001", value_target="symlog"),
    "rival_symlog_1": _rival(2340, "1", value_target="symlog"),
    "rival_symlog_10000": _rival(2360, "10000", value_target="symlog"),
}
COMPARISONS = [
    *(
        Comparison(arm, baseline, "score", walker.MARGIN, main=True)
        for arm in CAUSES
        for baseline in ["none", "per_step"]
    ),
    *(
        Comparison(
            arm,
            "per_step",
            "early_return",
            walker.MARGIN,
            main=arm.endswith(("_1", "_10000")),
            any_length=True,
        )
        for arm in RIVALS
    ),
]
STUDY = Study(
    name="why_scaling",
    arms=BORROWED | CAUSES | RIVALS,
    comparisons=COMPARISONS,
    quick_arms=["none", "per_step", "units_10000_none", "cause_apart", "rival_popart_10000"],
    metrics={"early_return": metrics.early_return},
    agreement_series=[Series("approx_kl"), Series("critic_grad_norm")],
    published_series=[
        "episode_return",
        "episode_length",
        "explained_variance",
        "approx_kl",
        "actor_grad_norm",
        "critic_grad_norm",
    ],
)
