"""Does it matter whether a timeout is bootstrapped, or treated as death?"""

from dataclasses import replace

from rl_details.experiments.study import Arm, Study
from rl_details.results import metrics
from rl_details.results.comparisons import Comparison
from rl_details.results.store import Series
from rl_details.studies import reward_scaling, walker


def _short(bootstrap: bool) -> Arm:
    return walker.arm(
        10,
        quick_steps=98_304,
        bootstrap_timeouts=bootstrap,
        time_limit=200,
        total_steps=500_000,
        eval_limits=(200, 1000),
    )


ARMS = {
    "bootstrap": walker.arm(20),
    "terminal": walker.arm(20, bootstrap_timeouts=False),
    "bootstrap_200": _short(True),
    "terminal_200": _short(False),
    "bootstrap_100": _short(True).but(time_limit=100, eval_limits=(100, 1000)),
    "terminal_100": _short(False).but(time_limit=100, eval_limits=(100, 1000)),
    "bootstrap_1000": _short(True).but(time_limit=1000, eval_limits=(1000,)),
    "terminal_1000": _short(False).but(time_limit=1000, eval_limits=(1000,)),
    "time_aware_200": _short(False).but(observe_time=True, eval_limits=(200,)),
    "bootstrap_cheetah": walker.cheetah_arm(),
    "terminal_cheetah": walker.cheetah_arm(bootstrap_timeouts=False),
    "time_aware_1000": walker.arm(40, bootstrap_timeouts=False).but(
        seeds=40, first_seed=2400, stage=13, observe_time=True
    ),
    **reward_scaling.STUDY.lend("per_step"),
}


def _pair(suffix: str, metric: str, steps: int, main: bool = False) -> Comparison:
    """Paired, as a seed's two runs are the same until its first timeout.

    The margin is in proportion to the ``steps`` of the episodes that the metric counts.
    """
    arms, margin = (f"bootstrap{suffix}", f"terminal{suffix}"), walker.MARGIN * steps / 1000
    return Comparison(*arms, metric, margin, main=main, needs="timeouts", paired=True)


def _clock(baseline: str, metric: str) -> Comparison:
    return Comparison("time_aware_200", baseline, metric, walker.MARGIN / 5, needs="timeouts")


COMPARISONS = [
    _pair("", "score", 1000, main=True),
    _pair("", "curve_mean", 1000),
    _pair("_200", "eval_1000", 1000, main=True),
    _pair("_200", "eval_200", 200),
    _pair("_200", "score", 200),
    _pair("_200", "curve_mean", 200),
    replace(_pair("_200", "timeout_surprise", 1000), higher_is_better=False),
    _pair("_100", "eval_1000", 1000),
    _pair("_100", "eval_100", 100),
    _pair("_100", "curve_mean", 100),
    _pair("_1000", "eval_1000", 1000),
    _pair("_1000", "curve_mean", 1000),
    _pair("_cheetah", "score", 1000),
    _pair("_cheetah", "curve_mean", 1000),
    _clock("terminal_200", "eval_200"),
    _clock("terminal_200", "curve_mean"),
    _clock("bootstrap_200", "eval_200"),
    _clock("bootstrap_200", "curve_mean"),
    Comparison("time_aware_1000", "per_step", "score", walker.MARGIN, main=True),
    Comparison("time_aware_1000", "terminal", "score", walker.MARGIN),
]
STUDY = Study(
    name="timeouts",
    arms=ARMS,
    comparisons=COMPARISONS,
    quick_arms=["bootstrap_200", "terminal_200"],
    metrics={"timeout_surprise": metrics.timeout_surprise},
    agreement_series=[Series("timeout_advantage"), Series("explained_variance")],
    published_series=[
        "episode_return",
        "episode_length",
        "timeout_share",
        "timeout_advantage",
        "explained_variance",
    ],
)
