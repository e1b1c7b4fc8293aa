"""Does dividing rewards by the spread of a discounted sum help PPO?

The arms and comparisons are in `reward_scaling_plan.py`. Here is what the notebook makes of them.
"""

from pathlib import Path

import pandas as pd

from rl_details import stats
from rl_details.experiments.study import Study
from rl_details.learners import ppo
from rl_details.present import figures, plots, prose
from rl_details.present.figures import Colors, env_name, joined, of_arms
from rl_details.results import Results, metrics
from rl_details.results.store import Series
from rl_details.runs.cache import Run
from rl_details.studies import animation
from rl_details.studies.reward_scaling_plan import (
    ADVICE,
    ARMS,
    COMPARISONS,
    EXTREMES,
    FRESH,
    RLPYT_CHANGES,
    UNITS,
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
UNIT_PAIRS = [(f"units_{n}_per_step", f"units_{n}_none") for n in EXTREMES]
PULL_REQUEST_PAIRS = [(arm, "rlpyt_before") for arm in RLPYT_CHANGES]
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
