"""Does dividing rewards by the spread of a discounted sum help PPO?"""

import shutil
from pathlib import Path

import pandas as pd

from rl_details import plots, stats
from rl_details.learners import ppo
from rl_details.runs.cache import Run
from rl_details.studies import animation, figures, prose, walker
from rl_details.studies.figures import Colors, env_name, joined, of_arms
from rl_details.studies.results import Results
from rl_details.studies.study import Comparison, Study

COLORS = {"none": plots.FAULTY, "per_step": plots.RIGHT, "batch_past": plots.GREEN}
VARIANTS = COLORS | {"batch_future": plots.PINK, "gymnasium": plots.SKY}
SNAPSHOT_SEEDS = 3


def _pair(name: str) -> dict[str, str]:
    return {name.format(scaling): COLORS[scaling] for scaling in ["none", "per_step"]}


CLIPPING = {"Clipped together": _pair("{}"), "Clipped apart": _pair("{}_apart")}
CAUSES = {
    "Without a value clip": _pair("{}") | {"constant": plots.GREY},
    "With a value clip": _pair("{}_value_clip"),
}
ELSEWHERE = {
    "A2C on Walker2d": _pair("a2c_{}"),
    "PPO on Hopper": _pair("hopper_{}"),
    "PPO on HalfCheetah": _pair("cheetah_{}"),
}


@of_arms(COLORS)
def learning(results: Results, colors: Colors) -> plots.Sheet:
    title = f"PPO with and without reward scaling on {env_name(results, colors)}"
    return figures.learning(results, colors, title)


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


@of_arms(joined(CLIPPING), beside=COLORS)
def clipping(results: Results, colors: Colors) -> plots.Sheet:
    task = env_name(results, colors)
    title = f"Reward scaling, with the actor's and critic's gradients clipped two ways: {task}"
    return figures.side_by_side(results, CLIPPING, title, one_scale=True)


@of_arms(joined(CAUSES), beside=COLORS)
def causes(results: Results, colors: Colors) -> plots.Sheet:
    task = env_name(results, colors)
    title = f"Reward scaling beside a fixed divisor, and under a value clip: {task}"
    return figures.side_by_side(results, CAUSES, title, one_scale=True)


@of_arms(joined(ELSEWHERE))
def elsewhere(results: Results, colors: Colors) -> plots.Sheet:
    title = "Reward scaling with another learner, and on other tasks"
    return figures.side_by_side(results, ELSEWHERE, title, one_scale=False)


def interaction(results: Results) -> prose.Text:
    """Whether scaling gains more under a shared gradient clip than under two."""
    scores = pd.DataFrame({arm: results.scores(arm) for arm in joined(CLIPPING)}).dropna()
    if len(scores) < 2:
        return prose.Text("")
    together, apart = scores.per_step - scores.none, scores.per_step_apart - scores.none_apart
    gap = pd.Series(vars(stats.paired_difference(together, apart)))
    return prose.Text(
        f"On the {len(scores)} seeds that all four arms share, scaling gains "
        f"{prose.number(together.mean(), '+')} with one clip and "
        f"{prose.number(apart.mean(), '+')} with two. The gains differ by **{prose.gap(gap)}** "
        "(95% interval, exploratory)."
    )


def attach(arm: str, runs: list[Run], folder: Path) -> None:
    """A walk to animate, and the policies from which Decision Transformer's data is made."""
    if arm in VARIANTS:
        animation.record(runs, folder / "walks" / f"{arm}.csv")
    if arm == "per_step":
        shutil.rmtree(folder / "snapshots", ignore_errors=True)
        (folder / "snapshots").mkdir()
        for run in runs[:SNAPSHOT_SEEDS]:
            for policy in ppo.snapshots(run.result):
                policy.save(folder / "snapshots" / f"seed{run.result.seed}_{policy.step:07}.npz")


NONE, PER_STEP = walker.arm(40, reward_scaling="none"), walker.arm(40)
RLPYT = PER_STEP.but(**walker.RLPYT)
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
    "rlpyt_before": RLPYT.but(seeds=20),
    "rlpyt_rewards": RLPYT.but(seeds=20, reward_scaling="batch_past"),
    "rlpyt_observations": RLPYT.but(seeds=20, normalize_observations=True),
    "rlpyt_after": RLPYT.but(seeds=20, reward_scaling="batch_past", normalize_observations=True),
}
MAIN = [
    ("per_step", "none"),
    ("batch_past", "none"),
    ("none_apart", "none"),
    ("per_step_apart", "none_apart"),
    ("rlpyt_after", "rlpyt_before"),
    ("rlpyt_rewards", "rlpyt_before"),
    ("rlpyt_observations", "rlpyt_before"),
]
EXPLORATORY = [
    ("per_step", "batch_past"),
    ("per_step", "batch_future"),
    ("per_step", "gymnasium"),
    ("batch_past", "batch_future"),
    ("per_step_apart", "per_step"),
    ("constant", "none"),
    ("per_step", "constant"),
    ("per_step_value_clip", "none_value_clip"),
    ("none", "none_value_clip"),
    ("per_step", "per_step_value_clip"),
    ("a2c_per_step", "a2c_none"),
    ("hopper_per_step", "hopper_none"),
    ("cheetah_per_step", "cheetah_none"),
]

STUDY = Study(
    name="reward_scaling",
    arms=ARMS,
    comparisons=[
        Comparison(*pair, metric, walker.MARGIN, main=pair in MAIN and metric == "score")
        for pair in MAIN + EXPLORATORY
        for metric in ["score", "curve_mean"]
    ],
    quick_arms=list(COLORS),
    figures={
        "learning": learning,
        "critic": critic,
        "variants": variants,
        "clipping": clipping,
        "causes": causes,
        "elsewhere": elsewhere,
    },
    attach=attach,
)
