"""Does dividing rewards by the spread of a discounted sum help PPO?"""

import math
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from rl_details import stats
from rl_details.experiments.study import Advice, Arm, Study
from rl_details.learners import ppo
from rl_details.present import figures, plots, prose
from rl_details.present.figures import Colors, env_name, joined, of_arms
from rl_details.results import Results, metrics
from rl_details.results.comparisons import Comparison
from rl_details.results.store import Series
from rl_details.runs.cache import Run
from rl_details.studies import animation, walker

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
COMPARISONS = [
    Comparison(
        "per_step", "none", "score", walker.MARGIN, main=True, first_seed=FRESH,
        label="Scaling at the usual settings, on fresh seeds", unit="Walker2d return",
    ),
    *_returns("per_step", "none", "Scaling at the usual settings"),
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
        "Scaling at the usual settings",
        "Scaling at the usual settings, on fresh seeds",
    ],
)

COLORS = {"none": plots.FAULTY, "per_step": plots.RIGHT, "batch_past": plots.GREEN}
VARIANTS = COLORS | {"batch_future": plots.PINK, "gymnasium": plots.SKY}
SNAPSHOT_SEEDS = 3


def _pair(name: str) -> dict[str, str]:
    return {name.format(scaling): COLORS[scaling] for scaling in ["none", "per_step"]}


CLIPPING = {"Clipped together": _pair("{}"), "Clipped apart": _pair("{}_apart")}
VALUE_CLIP = _pair("{}_value_clip")
CAUSES = {
    "Without a value clip": _pair("{}") | {"constant": plots.GREY},
    "With a value clip": VALUE_CLIP,
}
PULL_REQUEST = {
    "rlpyt_before": plots.FAULTY,
    "rlpyt_rewards": plots.GREEN,
    "rlpyt_observations": plots.PINK,
    "rlpyt_after": plots.RIGHT,
}
IN_UNITS = {
    arm: color
    for name in ["{}", *(f"units_{n}_{{}}" for n in UNITS)]
    for arm, color in _pair(name).items()
    if arm in ARMS
}
EARLY = _pair("hopper_early_{}")
ELSEWHERE = {name: _pair(name + "_{}") for name in ["a2c", "hopper", "cheetah"]}
APART, SUSPECTS, OTHERS = joined(CLIPPING), joined(CAUSES), joined(ELSEWHERE)


@of_arms(COLORS)
def learning(results: Results, colors: Colors) -> plots.Sheet:
    title = f"PPO with and without reward scaling on {env_name(results, colors)}"
    return figures.learning(results, colors, title)


@of_arms(IN_UNITS, beside=COLORS)
def units(results: Results, colors: Colors) -> plots.Sheet:
    """Every arm at the steps that all of them reached."""
    curves = {arm: results.series(arm, "episode_return") for arm in colors}
    end = min(curve.index.max() for curve in curves.values())
    title = f"The same task with its rewards in other units: {env_name(results, colors)}"
    note = f"Every run is read up to step {end:,}. {figures.seed_count(results, colors)} "
    note += figures.DOTS
    figure, (ax,) = plots.sheet(title, note, (1, 1))
    factors = {arm: 1 / results.config(arm)["reward_divisor"] for arm in colors}
    ticks = sorted(set(factors.values()))
    for arm, curve in curves.items():
        scaled = results.config(arm)["reward_scaling"] != "none"
        position = 1.6 * ticks.index(factors[arm]) + (0.25 if scaled else -0.35)
        late = curve[(curve.index > 0.9 * end) & (curve.index <= end)]
        plots.dots(ax, position, late.mean(), colors[arm])
    for scaling, color in _pair("{}").items():
        ax.plot([], "D", color=color, label=scaling)
    ax.legend()
    ax.set_xticks([1.6 * i for i in range(len(ticks))], [f"× {tick:,g}" for tick in ticks])
    ax.set(
        xlabel="The learner's rewards, relative to the task's own",
        ylabel="Raw return in the last tenth",
    )
    ax.grid(axis="x", visible=False)
    return figure


@of_arms(COLORS)
def critic(results: Results, colors: Colors) -> plots.Sheet:
    title = (
        f"What reward scaling does to the critic and the gradients on {env_name(results, colors)}"
    )
    series = ["explained_variance", "value_loss", "value_mean"]
    series += ["critic_grad_norm", "actor_grad_norm", "approx_kl"]
    return figures.diagnostics(results, colors, title, series)


@of_arms(VARIANTS, beside=COLORS)
def variants(results: Results, colors: Colors) -> plots.Sheet:
    title = f"Kinds of reward scaling: their scales and scores on {env_name(results, colors)}"
    note = f"{figures.seed_count(results, colors)} {figures.BANDS} {figures.DOTS}"
    figure, (left, right) = plots.sheet(title, note, (1, 2), height=4, width_ratios=[1, 1.3])
    figures.curves_panel(left, results, colors, "reward_scale", seeds=False)
    left.legend(loc="upper left")
    figures.scores_panel(right, results, colors, figures.SCORE)
    return figure


@of_arms(APART, beside=COLORS)
def clipping(results: Results, colors: Colors) -> plots.Sheet:
    task = env_name(results, colors)
    title = f"Reward scaling, with the actor's and critic's gradients clipped two ways: {task}"
    return figures.side_by_side(results, CLIPPING, title, one_scale=True)


@of_arms(SUSPECTS, beside=COLORS)
def causes(results: Results, colors: Colors) -> plots.Sheet:
    task = env_name(results, colors)
    title = f"Reward scaling without and with a value clip: {task}"
    return figures.side_by_side(results, CAUSES, title, one_scale=True)


@of_arms(PULL_REQUEST)
def pull_request(results: Results, colors: Colors) -> plots.Sheet:
    title = f"The pull request's two changes, under rlpyt's settings: {env_name(results, colors)}"
    return figures.learning(results, colors, title)


@of_arms(OTHERS)
def elsewhere(results: Results, colors: Colors) -> plots.Sheet:
    groups = {}
    for pair in ELSEWHERE.values():
        if held := {arm: color for arm, color in pair.items() if arm in colors}:
            learner = results.config(next(iter(held)))["learner"].upper()
            groups[f"{learner} on {env_name(results, held)}"] = held
    title = "Reward scaling with another learner, or on other tasks"
    return figures.side_by_side(results, groups, title, one_scale=False)


@of_arms(EARLY)
def early(results: Results, colors: Colors) -> plots.Sheet:
    title = f"The first part of training, with and without scaling: {env_name(results, colors)}"
    return figures.learning(results, colors, title, "last_third")


def on_fresh_seeds(results: Results) -> prose.Text:
    """The main comparisons, if these runs reach the seeds that they use."""
    if results.comparison("per_step", "none", "score", FRESH) is None:
        return prose.Text("")
    return prose.paragraphs(
        f"In the published runs, the first {FRESH} seeds had been looked at, and suggested that "
        "scaled agents score more and fall less. So the main comparisons leave those seeds out:",
        prose.finding(results, "per_step", "none", "score", FRESH),
        prose.finding(results, "per_step", "none", "episode_length", FRESH),
        "From all of the seeds:",
    )


def interaction(results: Results) -> prose.Text:
    """Whether scaling gains more under a shared gradient clip than under two."""
    arms = ["per_step", "none", "per_step_apart", "none_apart"]
    scores = [results.scores(arm).dropna() for arm in arms]
    if min(map(len, scores)) < 2:
        return prose.Text("")
    means = [own.mean() for own in scores]
    gap = pd.Series(vars(stats.contrast(scores, [1, -1, -1, 1])))
    return prose.Text(
        f"Scaling gains {prose.number(means[0] - means[1], '+')} with one clip and "
        f"{prose.number(means[2] - means[3], '+')} with two. The gains differ by "
        f"**{prose.gap(gap)}** (95% interval, {min(map(len, scores))} or more seeds an arm, "
        "exploratory)."
    )


def attach(arm: str, runs: list[Run], folder: Path) -> None:
    """A walk to animate, and the policies from which Decision Transformer's data is made."""
    if arm in VARIANTS:
        animation.record(runs, folder / "walks" / f"{arm}.csv")
    if arm == "per_step":
        (folder / "snapshots").mkdir()
        for run in runs[:SNAPSHOT_SEEDS]:
            for policy in ppo.snapshots(run.result):
                policy.save(folder / "snapshots" / f"seed{run.result.seed}_{policy.step:07}.npz")


def draw_walkers(folder: Path, figures: Path) -> None:
    animation.draw(folder / "walks", VARIANTS, figures / "reward_scaling_walkers.gif")


STUDY = Study(
    name="reward_scaling",
    arms=ARMS,
    comparisons=COMPARISONS,
    quick_arms=[*COLORS, "units_10000_none", "units_10000_per_step"],
    advice=ADVICE,
    figures={
        "learning": learning,
        "units": units,
        "critic": critic,
        "variants": variants,
        "clipping": clipping,
        "causes": causes,
        "pull_request": pull_request,
        "elsewhere": elsewhere,
        "early": early,
    },
    metrics={
        "episode_length": metrics.episode_length,
        "reward_per_step": metrics.reward_per_step,
        "last_third": metrics.last_third,
        "steps_to_1000": metrics.steps_to(1000),
        "steps_to_2000": metrics.steps_to(2000),
    },
    telling=[Series("reward_scale"), Series("critic_grad_norm")],
    attach=attach,
    draw_attached=draw_walkers,
)
