"""What does a return-to-go that is one step off cost Decision Transformer?"""

import itertools
from collections import defaultdict
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from rl_details import plots
from rl_details.core.returns_to_go import remaining_return, returns_to_go
from rl_details.envs.tasks import CHAIN
from rl_details.learners.decision_transformer import Config
from rl_details.studies import figures, prose
from rl_details.studies.figures import Colors, env_name, of_arms
from rl_details.studies.results import Results
from rl_details.studies.snapshot_data import SNAPSHOT_DATASET, build_dataset
from rl_details.studies.study import Arm, Comparison, Size, Study

RETURNS = {"aligned": plots.RIGHT, "shifted": plots.FAULTY}
WALKER = RETURNS | {"no_return": plots.GREY}
# Each chain pair's suffix, with its horizon and context.
CHAINS = {"": (4, 1), "_h1": (1, 1), "_h2": (2, 1), "_h8": (8, 1), "_h16": (16, 1)}
CHAINS |= {"_c2": (4, 2), "_c4": (4, 4)}
CHAIN_COLORS = {f"chain_{name}{suffix}": c for suffix in CHAINS for name, c in RETURNS.items()}


def exact_chain(horizon: int, targets: list[float], include_current: bool) -> pd.DataFrame:
    """The mean achieved return and miss of a perfect model of random data, at context 1.

    It counts how often each action follows each step and return-to-go over all possible
    episodes. Where it has seen nothing, it tosses a coin.
    """
    episodes = np.array(list(itertools.product([0, 1], repeat=horizon)))
    seen: dict[tuple[int, float], list[int]] = defaultdict(list)
    for actions in episodes:
        for t, promised in enumerate(returns_to_go(actions, include_current=include_current)):
            seen[t, promised].append(actions[t])
    rows = []
    for target in targets:
        chances = np.ones(len(episodes))
        for i, actions in enumerate(episodes):
            for t, counter in enumerate(remaining_return(target, actions)[:-1]):
                chances[i] *= np.mean(np.equal(seen.get((t, counter), [0, 1]), actions[t]))
        achieved = episodes.sum(axis=1)
        rows.append((chances @ achieved, chances @ np.abs(achieved - target)))
    return pd.DataFrame(rows, pd.Index(targets, name="target"), ["achieved", "miss"])


def achieved(results: Results, arm: str) -> pd.DataFrame:
    return results.series(arm, "achieved", "targets", by="target")


def obedience(results: Results) -> prose.Text:
    """How closely each Walker2d arm's mean achieved return follows the target."""
    rows = []
    for arm in [arm for arm in WALKER if arm in results.arms]:
        mean = achieved(results, arm).mean(axis=1)
        target = mean.index.to_series()
        rank, slope = mean.corr(target, "spearman"), mean.cov(target) / target.var()
        miss, loss = (results.scores(arm, metric).mean() for metric in ["score", "final_loss"])
        rows.append(
            [f"`{arm}`", f"{rank:z.2f}", f"{slope:z.2f}", prose.number(miss), f"{loss:.4f}"]
        )
    return prose.table(["Arm", "Rank correlation", "Slope", "Mean miss", "Final loss"], rows)


def _targets_panel(ax: Axes, results: Results, colors: Colors) -> None:
    for arm, color in colors.items():
        plots.curves(ax, table := achieved(results, arm), color, arm)
    ax.plot(table.index, table.index, color=plots.INK, linewidth=0.8, label="on target")
    ax.set(xlabel="Target return", ylabel="Achieved return")


@of_arms(WALKER)
def walker(results: Results, colors: Colors) -> plots.Sheet:
    title = f"Aligned and shifted returns-to-go on {env_name(results, colors)}"
    note = f"{figures.curves_note(results, colors)} {figures.DOTS} All seeds share one dataset."
    figure, (targets, losses, scores) = plots.sheet(title, note, (1, 3), width_ratios=[1.5, 1.2, 1])
    _targets_panel(targets, results, colors)
    targets.legend()
    figures.curves_panel(losses, results, colors, "loss")
    figures.scores_panel(scores, results, colors, "Score: mean |achieved − target|")
    return figure


@of_arms({f"chain_{name}": color for name, color in RETURNS.items()})
def chain(results: Results, colors: Colors) -> plots.Sheet:
    note = f"{figures.seed_count(results, colors)} {figures.BANDS} Crosses: the exact answer."
    title = "Aligned and shifted returns-to-go on the chain: horizon 4, context 1"
    figure, (targets, scores) = plots.sheet(title, note, (1, 2), width_ratios=[1.6, 1])
    _targets_panel(targets, results, colors)
    for arm in colors:
        exact = exact_chain(4, [0, 1, 2, 3, 4], include_current=arm == "chain_aligned")
        targets.plot(exact.achieved, "x", color=plots.INK, markersize=9, zorder=4)
    targets.legend()
    figures.scores_panel(scores, results, colors, "Score: mean |achieved − target|")
    return figure


@of_arms(CHAIN_COLORS)
def sweeps(results: Results, colors: Colors) -> plots.Sheet:
    title = "When the shift matters on the chain, and why the loss hides it"
    note = f"{figures.seed_count(results, colors)} {figures.BANDS} Hairlines: single seeds."
    figure, (horizons, contexts, losses) = plots.sheet(title, note, (1, 3))
    for name, color in RETURNS.items():
        arms = {size: a for s, size in CHAINS.items() if (a := f"chain_{name}{s}") in colors}
        by_horizon = {h: results.scores(a) / h for (h, k), a in arms.items() if k == 1}
        by_context = {k: a for (h, k), a in arms.items() if h == 4}
        for ax, columns in [
            (horizons, by_horizon),
            (contexts, {k: results.scores(a) / 4 for k, a in by_context.items()}),
            (losses, {k: results.scores(a, "final_loss") for k, a in by_context.items()}),
        ]:
            plots.curves(ax, pd.DataFrame(columns).T.sort_index(), color, name)
    miss, context = "Mean miss, as a share of the horizon", "Context (steps), at horizon 4"
    horizons.set(xlabel="Horizon (steps), at context 1", ylabel=miss)
    contexts.set(xlabel=context, ylabel=miss)
    losses.set(xlabel=context, ylabel="Final training loss (nats)")
    for ax, ticks in [(horizons, [1, 2, 4, 8, 16]), (contexts, [1, 2, 4]), (losses, [1, 2, 4])]:
        plots.log_axis(ax, "x", ticks)
    horizons.legend()
    return figure


def _walker_arm(returns: Any) -> Arm:
    smoke = Size(2, {"total_steps": 8, "data_episodes": 1, "eval_episodes": 1})
    config = Config(returns=returns, dataset=SNAPSHOT_DATASET)
    return Arm(config, 10, Size(2, {"stop_after": 1600}), smoke)


def _chain_arm(returns: Any, horizon: int, context: int) -> Arm:
    reach = min(horizon / 2, max(2, horizon / 4))  # the targets that random data often hits
    targets = tuple(np.unique(np.linspace(horizon / 2 - reach, horizon / 2 + reach, 5).round()))
    config = Config(
        env_id=CHAIN, returns=returns, time_limit=horizon, context=context, return_scale=horizon,
        targets=targets, eval_episodes=100, data_episodes=2000, total_steps=400, width=32,
        learning_rate=5e-3,
    )  # fmt: skip
    smoke = Size(2, {"total_steps": 8, "data_episodes": 20, "eval_episodes": 2})
    task = {"env_id", "time_limit", "context", "return_scale", "targets", "dataset", "dataset_root"}
    return Arm(config, 10, Size(3), smoke, pinned=frozenset(task))


STUDY = Study(
    name="returns_to_go",
    arms={
        **{name: _walker_arm(name) for name in RETURNS},
        "no_return": _walker_arm("none"),
        **{
            f"chain_{name}{suffix}": _chain_arm(name, *size)
            for suffix, size in CHAINS.items()
            for name in RETURNS
        },
    },
    comparisons=[
        Comparison(arm, baseline, metric, margin, main, higher_is_better=False)
        for arm, baseline, metric, margin, main in [
            ("aligned", "shifted", "score", 100.0, True),
            ("aligned", "shifted", "final_loss", 0.0, False),
            ("aligned", "no_return", "score", 100.0, False),
            *((f"chain_aligned{s}", f"chain_shifted{s}", "score", 0.1, not s) for s in CHAINS),
            ("chain_aligned_c4", "chain_shifted_c4", "final_loss", 0.0, False),
        ]
    ],
    quick_arms=[*WALKER, "chain_aligned", "chain_shifted", "chain_aligned_c4", "chain_shifted_c4"],
    figures={"chain": chain, "sweeps": sweeps, "walker": walker},
    run_tables=["targets"],
    prepare=build_dataset,
)
