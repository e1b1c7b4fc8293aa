"""Does dividing rewards by the spread of a discounted sum help PPO?"""

import shutil
from pathlib import Path

from rl_details import plots
from rl_details.learners import ppo
from rl_details.runs.cache import Run
from rl_details.studies import animation, figures, walker
from rl_details.studies.figures import Colors, env_name, of_arms
from rl_details.studies.results import Results
from rl_details.studies.study import Comparison, Study

COLORS = {"none": plots.FAULTY, "per_step": plots.RIGHT, "batch_past": plots.GREEN}
SNAPSHOT_SEEDS = 3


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


def attach(arm: str, runs: list[Run], folder: Path) -> None:
    """A walk to animate, and the policies from which Decision Transformer's data is made."""
    animation.record(runs, folder / "walks" / f"{arm}.csv")
    if arm == "per_step":
        shutil.rmtree(folder / "snapshots", ignore_errors=True)
        (folder / "snapshots").mkdir()
        for run in runs[:SNAPSHOT_SEEDS]:
            for policy in ppo.snapshots(run.result):
                policy.save(folder / "snapshots" / f"seed{run.result.seed}_{policy.step:07}.npz")


NONE, PER_STEP = walker.arm(40, reward_scaling="none"), walker.arm(40)
ARMS = {
    "none": NONE,
    "per_step": PER_STEP,
    "batch_past": walker.arm(20, reward_scaling="batch_past"),
    "batch_future": PER_STEP.but(reward_scaling="batch_future"),
    "gymnasium": PER_STEP.but(reward_scaling="gymnasium"),
    "none_apart": NONE.but(clip_gradients="apart"),
    "per_step_apart": PER_STEP.but(clip_gradients="apart"),
    "constant": NONE.but(reward_divisor=100.0),  # the size of what `per_step` divides by
    "none_value_clip": NONE.but(value_clip=0.2),
    "per_step_value_clip": PER_STEP.but(value_clip=0.2),
    "a2c_none": walker.a2c_arm(reward_scaling="none"),
    "a2c_per_step": walker.a2c_arm(),
    "hopper_none": NONE.but(env_id="Hopper-v4"),
    "hopper_per_step": PER_STEP.but(env_id="Hopper-v4"),
    "cheetah_none": walker.cheetah_arm(reward_scaling="none"),
    "cheetah_per_step": walker.cheetah_arm(),
}
MAIN = [
    ("per_step", "none"),
    ("batch_past", "none"),
    ("none_apart", "none"),
    ("per_step_apart", "none_apart"),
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
    figures={"learning": learning, "critic": critic},
    attach=attach,
)
