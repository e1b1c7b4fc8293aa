"""What does a return-to-go that is one step off cost Decision Transformer?"""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from rl_details.envs.tasks import CHAIN, LAKE
from rl_details.experiments.study import Advice, Arm, Size, Study
from rl_details.learners.decision_transformer import Config
from rl_details.learners.decision_transformer.config import RANDOM
from rl_details.present import figures, plots, prose
from rl_details.present.figures import Colors, env_name, of_arms
from rl_details.results import Results
from rl_details.results.comparisons import Comparison
from rl_details.results.metrics import RUN
from rl_details.results.store import Series
from rl_details.studies.counting import exact_chain, exact_lake
from rl_details.studies.snapshot_data import SNAPSHOT_DATASET, build_dataset

# Each chain pair's suffix, with its horizon and context.
CHAINS = {"": (4, 1), "_h1": (1, 1), "_h2": (2, 1), "_h8": (8, 1), "_h16": (16, 1)}
CHAINS |= {"_c2": (4, 2), "_c4": (4, 4)}
RETURNS = {"aligned": plots.RIGHT, "shifted": plots.FAULTY}
FRESH = 10  # the seeds before this one had been looked at when the main comparison was fixed
# What makes a small task what it is. A user's parameters leave these alone.
TASK = frozenset(
    {"env_id", "time_limit", "context", "return_scale", "targets", "dataset", "dataset_root"}
)


def _walker_arm(returns: Any, seeds: int) -> Arm:
    smoke = Size(2, {"total_steps": 8, "data_episodes": 1, "eval_episodes": 1})
    config = Config(returns=returns, dataset=SNAPSHOT_DATASET)
    return Arm(config, seeds, Size(2, {"stop_after": 1600}), smoke, stage=6)


def _chain_arm(returns: Any, horizon: int, context: int) -> Arm:
    reach = min(horizon / 2, max(2, horizon / 4))  # the targets that random data often hits
    targets = tuple(np.unique(np.linspace(horizon / 2 - reach, horizon / 2 + reach, 5).round()))
    config = Config(
        env_id=CHAIN, returns=returns, time_limit=horizon, context=context, return_scale=horizon,
        targets=targets, eval_episodes=100, data_episodes=2000, total_steps=400, width=32,
        learning_rate=5e-3,
    )  # fmt: skip
    smoke = Size(2, {"total_steps": 8, "data_episodes": 20, "eval_episodes": 2})
    return Arm(config, 10, Size(3), smoke, pinned=TASK)


def _lake_arm(returns: Any) -> Arm:
    """Only one step in fifty belongs to a win, so the batches are large."""
    config = Config(
        env_id=LAKE, returns=returns, context=1, return_scale=0.2, targets=(1,), eval_episodes=200,
        data_episodes=20_000, total_steps=1200, batch_size=4096, layers=1, width=32, heads=4,
        learning_rate=0.02, weight_decay=0,
    )  # fmt: skip
    smoke = Size(2, {"total_steps": 8, "batch_size": 64, "data_episodes": 20, "eval_episodes": 2})
    return Arm(config, 10, Size(2), smoke, pinned=TASK)


ARMS = {
    **{name: _walker_arm(name, 40) for name in RETURNS},
    "no_return": _walker_arm("none", 10),
    **{
        f"chain_{name}{suffix}": _chain_arm(name, *size)
        for suffix, size in CHAINS.items()
        for name in RETURNS
    },
    **{f"{name}_c20": _walker_arm(name, 10).but(stage=7, context=20) for name in RETURNS},
    **{f"lake_{name}": _lake_arm(name) for name in RETURNS},
}


def _miss(arm: str, baseline: str, metric: str, margin: float, **about: Any) -> Comparison:
    unit = "miss of the target"
    return Comparison(arm, baseline, metric, margin, higher_is_better=False, unit=unit, **about)


ON_LAKE = "Aligned returns-to-go, FrozenLake"
ON_CHAIN = "Aligned returns-to-go, 4-step chain"
ON_WALKER = "Aligned returns-to-go, Walker2d"
ON_WALKER_FRESH = f"{ON_WALKER}'s lower targets, on fresh seeds"
COMPARISONS = [
    _miss(
        "aligned", "shifted", "low_miss", 100.0, main=True, first_seed=FRESH, label=ON_WALKER_FRESH
    ),
    _miss("aligned", "shifted", "score", 100.0, label=ON_WALKER),
    _miss("aligned", "shifted", "final_loss", 0.0),
    _miss("aligned", "no_return", "score", 100.0),
    _miss("aligned_c20", "shifted_c20", "score", 100.0),
    _miss("aligned_c20", "shifted_c20", "low_miss", 100.0),
    _miss("aligned_c20", "shifted_c20", "final_loss", 0.0),
    _miss("chain_aligned", "chain_shifted", "score", 0.1, main=True, label=ON_CHAIN),
    *(_miss(f"chain_aligned{s}", f"chain_shifted{s}", "score", 0.1) for s in CHAINS if s),
    _miss("chain_aligned_c4", "chain_shifted_c4", "final_loss", 0.0),
    _miss("lake_aligned", "lake_shifted", "score", 0.1, main=True, label=ON_LAKE),
    _miss("lake_aligned", "lake_shifted", "final_loss", 0.0),
]
ADVICE = Advice(
    "Returns-to-go",
    "One reward is a large part of the return; above all, a reward for winning",
    "Count the current reward, in training and in acting",
    headlines=[ON_LAKE, ON_WALKER_FRESH],
    stand_ins={ON_LAKE: ON_CHAIN, ON_WALKER_FRESH: ON_WALKER},
)

WALKER = RETURNS | {"no_return": plots.GREY}
LAKE_COLORS = {f"lake_{name}": color for name, color in RETURNS.items()}
CHAIN_COLORS = {f"chain_{name}{suffix}": c for suffix in CHAINS for name, c in RETURNS.items()}


def _lower_half(targets: pd.DataFrame) -> pd.DataFrame:
    return targets[targets.target <= targets.groupby(RUN).target.transform("median")]


def low_miss(results: Results) -> pd.Series:
    """The mean miss on the lower half of the targets. The highest are out of reach, and noisy."""
    return _lower_half(results.tables["targets"]).groupby(RUN).miss.mean()


def costs(results: Results) -> prose.Text:
    """What the shift adds to the miss on each task, and the most that its interval allows."""
    lines = []
    for prefix, metric, first_seed in [
        ("lake_", "score", 0),
        ("chain_", "score", 0),
        ("", "score", 0),
        ("", "low_miss", FRESH),
    ]:
        row = results.comparison(f"{prefix}aligned", f"{prefix}shifted", metric, first_seed)
        if row is None or np.isnan(row.low):
            continue
        targets = results.tables["targets"].query("arm == @row.arm")
        task = {"lake_": "The lake", "chain_": "The chain"}.get(prefix)
        task = task or prose.task(results, [row.arm])
        if metric == "low_miss":
            targets, task = _lower_half(targets), f"{task}, lower targets, on fresh seeds"
        cost = pd.Series({"difference": -row.difference, "low": -row.high, "high": -row.low})
        size = targets.target.abs().mean() or np.nan
        shares = [f"{prose.number(100 * value / size)}%" for value in (cost.difference, cost.high)]
        lines.append([task, prose.seed_counts(row), prose.gap(cost), *shares])
    if not lines:
        return prose.Text("*These runs hold no pair of arms with an interval.*")
    header = ["Task", "Seeds", "The shift adds to the miss [95%]", "As a share of the mean target"]
    return prose.table([*header, "Ruled out: more than"], lines)


def achieved(results: Results, arm: str) -> pd.DataFrame:
    return results.series(arm, "achieved", "targets", by="target")


def recipe(results: Results) -> prose.Text:
    """The data and the model of these runs, beside the paper's."""
    if not (arms := [arm for arm in WALKER if arm in results.arms]):
        return prose.Text("")
    config, steps = results.config(arms[0]), results.scores(arms[0], "steps").max()
    data = {
        SNAPSHOT_DATASET: "episodes of ten snapshots from each of three of [our own PPO runs]"
        "(01_reward_scaling.ipynb), from falling over to walking well",
        RANDOM: f"{config['data_episodes']} episodes of random actions",
    }.get(config["dataset"], prose.literal(config["dataset"]))
    rows: list[list[Any]] = [
        ["Data", f"{prose.task(results, arms)}: {data}", "D4RL"],
        ["Layers × width", f"{config['layers']} × {config['width']}", "3 × 128"],
        ["Context, in steps", config["context"], 20],
        ["Updates × windows", f"{steps:,} × {config['batch_size']}", "100,000 × 64"],
        ["Learning rate", f"one cycle, up to {config['learning_rate']:g}", "0.0001"],
        ["Timestep embedding", "a learned mix of 16 cosines", "a learned row per step"],
        ["Dropout", "none", 0.1],
    ]
    return prose.table(["", "Here", "[The paper](https://arxiv.org/abs/2106.01345)"], rows)


def obedience(results: Results) -> prose.Text:
    """How closely each arm's mean achieved return follows the target."""
    rows = []
    for arm in [arm for arm in WALKER if arm in results.arms]:
        mean = achieved(results, arm).mean(axis=1)
        target = mean.index.to_series()
        rank = slope = np.nan
        if mean.nunique() > 1:
            rank, slope = mean.corr(target, "spearman"), mean.cov(target) / target.var()
        miss, loss = (results.scores(arm, metric).mean() for metric in ["score", "final_loss"])
        cells = [f"{rank:z.2f}", f"{slope:z.2f}", prose.number(miss), f"{loss:.4f}"]
        rows.append([f"`{arm}`", *(cell.replace("nan", "none") for cell in cells)])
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


@of_arms(LAKE_COLORS)
def lake(results: Results, colors: Colors) -> plots.Sheet:
    title = "Aligned and shifted returns-to-go on FrozenLake, asked to reach the goal"
    note = f"{figures.curves_note(results, colors)} {figures.DOTS} Crosses: the exact model."
    figure, (wins, losses) = plots.sheet(title, note, (1, 2))
    for position, (arm, color) in enumerate(colors.items()):
        plots.dots(wins, position, 1 - results.scores(arm), color)
        exact = exact_lake(include_current=arm == "lake_aligned")
        wins.plot(position - 0.3, exact, "x", color=plots.INK, markersize=9)
    wins.set_xticks(range(len(colors)), list(colors))
    wins.set(xlim=(-0.5, len(colors) - 0.4), ylabel="Share of episodes that reach the goal")
    wins.grid(axis="x", visible=False)
    figures.curves_panel(losses, results, colors, "loss")
    losses.legend()
    return figure


def lake_wins(results: Results) -> prose.Text:
    """How often each transformer reaches the goal."""
    arms = [arm for arm in LAKE_COLORS if arm in results.arms]
    shares = [f"`{arm}` in {1 - results.scores(arm).mean():.0%} of its episodes" for arm in arms]
    return prose.Text(f"The goal is reached by {', and by '.join(shares)}.")


@of_arms(CHAIN_COLORS, beside=[f"chain_{name}{s}" for name in RETURNS for s in ["", "_c4"]])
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


STUDY = Study(
    name="returns_to_go",
    arms=ARMS,
    comparisons=COMPARISONS,
    advice=ADVICE,
    metrics={"low_miss": low_miss},
    telling=[Series("loss")],
    keeps_margins=True,
    quick_arms=[*WALKER, "chain_aligned", "chain_shifted", "chain_aligned_c4", "chain_shifted_c4"],
    figures={"chain": chain, "lake": lake, "sweeps": sweeps, "walker": walker},
    run_tables={"targets": ["target", "achieved", "miss"]},
    prepare=build_dataset,
)
