"""Why does reward scaling gain what it does on Walker2d?"""

from dataclasses import replace

from rl_details.experiments.study import Study
from rl_details.results.comparisons import Comparison
from rl_details.studies import reward_scaling_plan, walker

BORROWED = {
    name: replace(reward_scaling_plan.ARMS[name], published_in="reward_scaling")
    for name in ["none", "per_step"]
}
NONE = reward_scaling_plan.NONE
CAUSES = {
    "cause_apart": NONE.but(seeds=40, first_seed=2000, stage=11, clip_gradients="apart"),
    "cause_epsilon": NONE.but(seeds=40, first_seed=2040, stage=11, adam_eps=1e-8),
    "cause_rate": NONE.but(seeds=30, first_seed=2080, stage=11, learning_rate=6e-4),
}
COMPARISONS = [
    Comparison(arm, baseline, "score", walker.MARGIN, main=True)
    for arm in CAUSES
    for baseline in BORROWED
]
STUDY = Study(
    name="why_scaling",
    arms=BORROWED | CAUSES,
    comparisons=COMPARISONS,
    quick_arms=[*BORROWED, "cause_apart"],
    series=[
        "episode_return",
        "episode_length",
        "explained_variance",
        "approx_kl",
        "actor_grad_norm",
        "critic_grad_norm",
    ],
)
