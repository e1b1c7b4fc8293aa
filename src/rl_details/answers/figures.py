"""The figures of a user's own question."""

import itertools
import math
import textwrap

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from rl_details import plots
from rl_details.answers import sentences
from rl_details.results import Results
from rl_details.results.scoring import SHORTENED
from rl_details.results.tasks import ALL
from rl_details.sheet import Sheet

COLORS = [plots.RIGHT, plots.GREEN, plots.PINK, plots.SKY, plots.INK, plots.GREY]
COMMON = "as a share of each task's mean absolute score"


def comparison(results: Results) -> Sheet:
    """The curves beside every run's score or, over tasks, each task's after the differences."""
    rows = results.comparisons
    baseline, metric = rows.baseline.iloc[0], rows.metric.iloc[0]
    others = [arm for arm in results.arms if arm != baseline]
    colors = dict(zip(others, itertools.cycle(COLORS))) | {baseline: plots.FAULTY}
    title = f"{', '.join(others)} against {baseline}"
    own = {results.config(arm).get("env_id", "") for arm in colors}
    if tasks := results.tasks or sorted(own - {""}):
        title += f" on {' and '.join(tasks) if len(tasks) < 3 else f'{len(tasks)} tasks'}"

    parts = [results.on(task) for task in results.tasks] or [results]
    counts = pd.concat([part.summary.groupby("arm")[metric].count() for part in parts])
    curved = [part for part in parts if _curves(part)]
    note = f"{' to '.join(map(str, sorted({counts.min(), counts.max()})))} runs an arm."
    note += f" {plots.BANDS} Hairlines: single seeds." * bool(curved)
    note += f" {plots.DOTS}" * (not results.tasks or len(curved) < len(parts))
    for said in dict.fromkeys(SHORTENED.findall("; ".join(rows.note))):
        note += f" {said.capitalize()}."
    panels = len(parts) + bool(results.tasks or curved)
    columns = min(3, panels)
    figure, axes = plots.sheet(
        textwrap.fill(title, 95), note, (math.ceil(panels / columns), columns)
    )
    for unused in axes[panels:]:
        unused.remove()

    if results.tasks:
        overall = rows[rows.task == ALL]
        _intervals(axes[0], overall, list(overall.arm), f"Difference, {COMMON}")
        axes[0].set_title("All tasks, with 95% intervals")
        for ax, task, part in zip(axes[1:], results.tasks, parts, strict=False):
            (_curves_panel if _curves(part) else _dots_panel)(ax, part, colors, metric)
            ax.set_title(task)
    else:
        _dots_panel(axes[-1], results, colors, metric)
        if curved:
            _curves_panel(axes[0], results, colors, metric)
    return figure


def effects(rows: pd.DataFrame) -> Sheet:
    note = f"{rows.runs.iloc[0]} runs, each of which informs every factor. Bars: 95% intervals."
    figure, (ax,) = plots.sheet("Each factor's effect", note, (1, 1), 1.5 + 0.35 * len(rows))
    names = [f"{row.factor}: {row['first']} − {row.second}" for _, row in rows.iterrows()]
    _intervals(ax, rows, names, f"Difference in {sentences.metric_name(rows.metric.iloc[0])}")
    return figure


def _curves(results: Results) -> dict[str, str]:
    """The column of each arm that has a curve. Curves without steps share no axis with others."""
    held = [name for name in ["score", "episode_return", "loss"] if name in results.curves]
    counts = results.curves.groupby("arm", sort=False)[held].count()
    series = {arm: own.idxmax() for arm, own in counts.iterrows() if own.any()}
    stepped = {a: s for a, s in series.items() if not results.manifest["arms"][a].get("numbered")}
    return stepped or series


def _curves_panel(ax: Axes, results: Results, colors: dict[str, str], metric: str) -> None:
    series = _curves(results)
    rows = pd.concat(
        results.curves[results.curves.arm == arm].assign(value=lambda own, name=name: own[name])
        for arm, name in series.items()
    )
    plots.curves(rows, "value", list(series), colors=[colors[arm] for arm in series], ax=ax)
    first, name = next(iter(series.items()))
    steps = "Points" if results.manifest["arms"][first].get("numbered") else "Steps"
    ax.set_xlabel({"episode_return": "Environment steps"}.get(name, steps))
    ax.set_ylabel(plots.LABELS.get(name, "Score"))


def _dots_panel(ax: Axes, results: Results, colors: dict[str, str], metric: str) -> None:
    for position, (arm, color) in enumerate(colors.items()):
        plots.dots(results.scores(arm, metric), position, color, ax)
    ax.set_xticks(range(len(colors)), list(colors))
    ax.tick_params(axis="x", labelrotation=90 * (len(colors) * max(map(len, colors)) > 50))
    name = sentences.metric_name(metric)
    ax.set(xlim=(-0.5, len(colors) - 0.4), ylabel=name[0].upper() + name[1:])
    ax.grid(axis="x", visible=False)


def _intervals(ax: Axes, rows: pd.DataFrame, names: list[str], label: str) -> None:
    places = np.arange(len(rows))
    ax.axvline(0, color=plots.GREY, linewidth=0.6)
    ax.hlines(places, rows.low, rows.high, color=plots.RIGHT, linewidth=2)
    ax.plot(rows.difference, places, "D", color=plots.RIGHT, markersize=5)
    ax.set_yticks(places, [""] * len(rows))
    for place, name in enumerate(names):  # above the bars, where a long name costs no width
        ax.text(0.02, place - 0.18, name, transform=ax.get_yaxis_transform())
    ax.set(ylim=(len(rows) - 0.5, -0.7), xlabel=textwrap.fill(label, 40))
