"""Does dividing rewards by the spread of a discounted sum help PPO?"""

import math
from dataclasses import replace
from typing import Any

from rl_details.results import metrics
from rl_details.results.comparisons import Comparison
from rl_details.results.store import Series
from rl_details.studies import walker
from rl_details.studies.plan import Arm, Pair, Size, Study, on_fresh_seeds

NONE, PER_STEP = walker.arm(140, stage=3, reward_scaling="none"), walker.arm(140, stage=3)
FRESH = 40  # the seeds before this one had been looked at when the main comparison was fixed
RLPYT = PER_STEP.but(**walker.RLPYT)
# What the rewards are multiplied by, as it is spelt in an arm's name, and the divisor that does so.
UNITS = {"0_0001": 1e4, "0_01": 100.0, "1": 1.0, "100": 0.01, "10000": 1e-4}


def _rlpyt(**changes: Any) -> Arm:
    return RLPYT.but(seeds=20, stage=1, **changes)


def _in_units(arm: Arm, units: str) -> Arm:
    return arm.but(stage=2, reward_divisor=UNITS[units]).stopped_at(metrics.EARLY)


def _fresh_hopper(arm: Arm) -> Arm:
    on_hopper = arm.but(seeds=20, first_seed=10, stage=4, env_id="Hopper-v4")
    # By the published runs' spread, this much shows the gain about nine times in ten.
    quick = Size(8, {"stop_after": 204_800})
    return replace(on_hopper.stopped_at(metrics.EARLY), quick=quick)


# May the mean be subtracted, where no episode can end early?
SHORTCUT_ARMS = {
    "shortcut_reacher_default": walker.shortcut_on_reacher(),
    "shortcut_reacher_centered": walker.shortcut_on_reacher(center_rewards=True),
}
ARMS = {
    "none": NONE,
    "per_step": PER_STEP,
    "batch_past": walker.arm(20, reward_scaling="batch_past"),
    "batch_future": PER_STEP.but(reward_scaling="batch_future"),
    "gymnasium": PER_STEP.but(reward_scaling="gymnasium"),
    "none_apart": NONE.but(clip_gradients="apart"),
    "per_step_apart": PER_STEP.but(clip_gradients="apart"),
    "constant": NONE.but(reward_divisor=100.0),  # near the mean of `per_step`'s divisor
    "none_value_clip": NONE.but(value_clip=0.2),
    "per_step_value_clip": PER_STEP.but(value_clip=0.2),
    "a2c_none": walker.a2c_arm(reward_scaling="none"),
    "a2c_per_step": walker.a2c_arm(),
    "hopper_none": NONE.but(env_id="Hopper-v4"),
    "hopper_per_step": PER_STEP.but(env_id="Hopper-v4"),
    "cheetah_none": walker.cheetah_arm(reward_scaling="none"),
    "cheetah_per_step": walker.cheetah_arm(),
    "rlpyt_before": _rlpyt(),
    "rlpyt_after": _rlpyt(reward_scaling="batch_past", normalize_observations=True),
    "rlpyt_rewards": _rlpyt(reward_scaling="batch_past"),
    "rlpyt_observations": _rlpyt(normalize_observations=True),
    **{f"units_{n}_none": _in_units(NONE, n) for n in ["0_0001", "0_01", "100", "10000"]},
    **{f"units_{n}_per_step": _in_units(PER_STEP, n) for n in ["0_0001", "10000"]},
    "hopper_early_none": _fresh_hopper(NONE),
    "hopper_early_per_step": _fresh_hopper(PER_STEP),
    **on_fresh_seeds(SHORTCUT_ARMS, first_seed=4100),
}


def _returns(arm: str, baseline: str, main: bool = False) -> list[Comparison]:
    """On the score, and on the mean of the whole curve, which is always exploratory."""
    score = Comparison(arm, baseline, "score", walker.MARGIN, main=main)
    return [score, Comparison(arm, baseline, "curve_mean", walker.MARGIN)]


def _others(arm: str, baseline: str, names: list[str], **options: Any) -> list[Comparison]:
    """On metrics in other units, whose margin is a tenth of the baseline's mean alone."""
    comparisons = []
    for name in names:
        comparison = Comparison(arm, baseline, name, math.inf, **options)
        if name in SPEED:
            comparison = replace(comparison, higher_is_better=False, capped_by="steps")
        comparisons.append(comparison)
    return comparisons


GAIT, SPEED = ["episode_length", "reward_per_step"], ["steps_to_1000", "steps_to_2000"]
COMPARISONS = [
    Comparison("per_step", "none", "score", walker.MARGIN, main=True, first_seed=FRESH),
    *_returns("per_step", "none"),
    *_others("per_step", "none", ["episode_length"], main=True, first_seed=FRESH),
    *_others("per_step", "none", GAIT),
    *_returns("batch_past", "none", main=True),
    *_returns("per_step_apart", "none_apart", main=True),
    *_returns("none_apart", "none", main=True),
    *_returns("rlpyt_after", "rlpyt_before", main=True),
    *_others("rlpyt_after", "rlpyt_before", SPEED + GAIT),
    *_returns("rlpyt_rewards", "rlpyt_before", main=True),
    *_others("rlpyt_rewards", "rlpyt_before", SPEED + GAIT),
    *_returns("rlpyt_observations", "rlpyt_before", main=True),
    *_others("rlpyt_observations", "rlpyt_before", SPEED + GAIT),
    *_returns("rlpyt_after", "rlpyt_observations"),
    *_returns("rlpyt_after", "rlpyt_rewards"),
    *_returns("units_0_0001_per_step", "units_0_0001_none", main=True),
    *_returns("units_10000_per_step", "units_10000_none", main=True),
    *_returns("per_step", "batch_past"),
    *_returns("per_step", "batch_future"),
    *_returns("per_step", "gymnasium"),
    *_returns("per_step_apart", "per_step"),
    *_returns("constant", "none"),
    *_returns("per_step", "constant"),
    *_returns("per_step_value_clip", "none_value_clip"),
    *_returns("none", "none_value_clip"),
    *_returns("per_step", "per_step_value_clip"),
    *_returns("batch_past", "batch_future"),
    *_returns("a2c_per_step", "a2c_none"),
    *_returns("hopper_per_step", "hopper_none"),
    Comparison("hopper_early_per_step", "hopper_early_none", "last_third", walker.MARGIN, True),
    walker.on_score("hopper_early_per_step", "hopper_early_none"),
    *_returns("cheetah_per_step", "cheetah_none"),
    walker.on_score("shortcut_reacher_centered", "shortcut_reacher_default", "better", main=True),
]
QUESTION = "Scale the rewards?"
FIRST_RUN = [
    # Drawn from 60 published runs of each kind, this many show the gain nine times in ten.
    # Their two stacks keep two cores equally busy.
    Pair(
        "hopper_early_per_step",
        "hopper_early_none",
        Size(8, {"stop_after": 163_840}),
        QUESTION,
        baseline_seeds=6,
    ),
    Pair(
        "units_10000_per_step",
        "units_10000_none",
        Size(3, {"stop_after": 16_384}),
        "Scale rewards that come 10,000 times too large?",
        baseline_seeds=2,
    ),
    Pair("per_step", "none", Size(2, {"stop_after": 16_384}), note=walker.TOO_SOON),
]
STUDY = Study(
    name="reward_scaling",
    arms=ARMS,
    comparisons=COMPARISONS,
    first_run=FIRST_RUN,
    own_task=walker.on_own_task("per_step", "none", QUESTION),
    metrics={
        "episode_length": metrics.episode_length,
        "reward_per_step": metrics.reward_per_step,
        "last_third": metrics.last_third,
        "steps_to_1000": metrics.steps_to(1000),
        "steps_to_2000": metrics.steps_to(2000),
        "early_return": metrics.early_return,
    },
    agreement_series=[Series("reward_scale"), Series("critic_grad_norm")],
)
