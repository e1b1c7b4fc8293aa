"""The reward scaling study as data: its arms, its comparisons and its advice."""

import math
from dataclasses import replace
from typing import Any

from rl_details.experiments.study import Advice, Arm
from rl_details.results.comparisons import Comparison
from rl_details.studies import walker

NONE, PER_STEP = walker.arm(140, stage=3, reward_scaling="none"), walker.arm(140, stage=3)
FRESH = 40  # the seeds before this one had been looked at when the main comparison was fixed
RLPYT = PER_STEP.but(**walker.RLPYT)
UNITS = {"0_0001": 1e4, "0_01": 100.0, "100": 0.01, "10000": 1e-4}  # rewards times, and the divisor
EXTREMES = ["0_0001", "10000"]


def _rlpyt(**changes: Any) -> Arm:
    return RLPYT.but(seeds=20, stage=1, **changes)


def _to_300k(arm: Arm) -> Arm:
    """Stopped early on the usual schedule, so that it is the first part of a whole run."""
    return replace(arm, config=replace(arm.config, stop_after=300_000))


def _fresh_hopper(arm: Arm) -> Arm:
    return _to_300k(arm.but(seeds=20, first_seed=10, stage=4, env_id="Hopper-v4"))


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
    **{f"units_{n}_none": _to_300k(NONE.but(stage=2, reward_divisor=UNITS[n])) for n in UNITS},
    **{
        f"units_{n}_per_step": _to_300k(PER_STEP.but(stage=2, reward_divisor=UNITS[n]))
        for n in EXTREMES
    },
    "hopper_early_none": _fresh_hopper(NONE),
    "hopper_early_per_step": _fresh_hopper(PER_STEP),
}


def _returns(
    arm: str, baseline: str, label: str = "", unit: str = "Walker2d return", **about: Any
) -> list[Comparison]:
    """On the score, which is what ``about`` is about, and on the mean of the whole curve."""
    score = Comparison(arm, baseline, "score", walker.MARGIN, label=label, unit=unit, **about)
    return [score, Comparison(arm, baseline, "curve_mean", walker.MARGIN)]


def _others(arm: str, baseline: str, names: list[str], **about: Any) -> list[Comparison]:
    """On metrics in other units, whose margin is a tenth of the baseline's mean alone."""
    return [
        Comparison(arm, baseline, n, math.inf, higher_is_better="steps_to" not in n, **about)
        for n in names
    ]


GAIT, SPEED = ["episode_length", "reward_per_step"], ["steps_to_1000", "steps_to_2000"]
RLPYT_CHANGES = {
    "rlpyt_after": "rlpyt's settings: scaled rewards and normalised observations",
    "rlpyt_rewards": "rlpyt's settings: scaled rewards alone",
    "rlpyt_observations": "rlpyt's settings: normalised observations alone",
}
UNIT_LABELS = {n: f"Scaling rewards that come × {1 / UNITS[n]:,g}" for n in EXTREMES}
USUAL = "Scaling at the usual settings"
USUAL_FRESH = f"{USUAL}, on fresh seeds"
COMPARISONS = [
    Comparison(
        "per_step", "none", "score", walker.MARGIN, main=True, first_seed=FRESH,
        label=USUAL_FRESH, unit="Walker2d return",
    ),
    *_returns("per_step", "none", USUAL),
    *_others(
        "per_step", "none", ["episode_length"], main=True, first_seed=FRESH,
        label="Scaling and falls, on fresh seeds", unit="steps an episode",
    ),
    *_others("per_step", "none", GAIT),
    *_returns("batch_past", "none", "Scaling rewards once a batch", main=True),
    *_returns("per_step_apart", "none_apart", "Scaling, with gradients clipped apart", main=True),
    *_returns("none_apart", "none", "Clipping apart, without scaling", main=True),
    *(
        comparison
        for arm, label in RLPYT_CHANGES.items()
        for comparison in [
            *_returns(arm, "rlpyt_before", label, main=True),
            *_others(arm, "rlpyt_before", SPEED + GAIT),
        ]
    ),
    *_returns("rlpyt_after", "rlpyt_observations"),
    *_returns("rlpyt_after", "rlpyt_rewards"),
    *(
        comparison
        for n in EXTREMES
        for comparison in _returns(
            f"units_{n}_per_step", f"units_{n}_none", UNIT_LABELS[n],
            unit="Walker2d return, early in training", main=True,
        )
    ),
    *_returns("per_step", "batch_past"),
    *_returns("per_step", "batch_future"),
    *_returns("per_step", "gymnasium"),
    *_returns("per_step_apart", "per_step"),
    *_returns("constant", "none"),
    *_returns("per_step", "constant"),
    *_returns("per_step_value_clip", "none_value_clip", "Scaling, under a value clip"),
    *_returns("none", "none_value_clip"),
    *_returns("per_step", "per_step_value_clip"),
    *_returns("batch_past", "batch_future", "Scaling by the past sum, not the future"),
    *_returns("a2c_per_step", "a2c_none"),
    *_returns("hopper_per_step", "hopper_none", "Scaling on Hopper", "Hopper return"),
    Comparison(
        "hopper_early_per_step", "hopper_early_none", "last_third", walker.MARGIN, main=True,
        label="Scaling early on Hopper, on fresh seeds", unit="Hopper return at 200k to 300k steps",
    ),
    *_returns("cheetah_per_step", "cheetah_none", "Scaling on HalfCheetah", "HalfCheetah return"),
]  # fmt: skip
ADVICE = Advice(
    "Reward scaling",
    "Rewards are very large or very small, or values are clipped, as CleanRL's are by default",
    "Divide by the running deviation of the past discounted sum",
    headlines=[
        UNIT_LABELS["10000"],
        UNIT_LABELS["0_0001"],
        "Scaling, under a value clip",
        RLPYT_CHANGES["rlpyt_observations"],
        RLPYT_CHANGES["rlpyt_rewards"],
        USUAL_FRESH,
    ],
    stand_ins={USUAL_FRESH: USUAL},
)
