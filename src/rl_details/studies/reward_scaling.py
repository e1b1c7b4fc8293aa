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


STUDY = Study(
    name="reward_scaling",
    arms={variant: walker.arm(20, reward_scaling=variant) for variant in COLORS},
    comparisons=[
        Comparison(arm, baseline, metric, walker.MARGIN, main=main and metric == "score")
        for arm, baseline, main in [
            ("per_step", "none", True),
            ("batch_past", "none", True),
            ("per_step", "batch_past", False),
        ]
        for metric in ["score", "curve_mean"]
    ],
    quick_arms=list(COLORS),
    figures={"learning": learning, "critic": critic},
    attach=attach,
)
