"""The look, and a few kinds of plot. Each takes a tidy DataFrame, and returns the Axes.

An *arm* is a group of runs that share their settings. The argument ``arms`` picks those to draw,
in order: a list, or a dict that also gives each its name for the reader. The first is blue and the
second orange, so list the right variant before the faulty one. With no ``ax``, a plot makes a
figure of its own.
"""

import itertools
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import matplotlib.style
import numpy as np
import pandas as pd
import scipy
from matplotlib.axes import Axes
from matplotlib.ticker import EngFormatter

from rl_details import stats
from rl_details.errors import InputError
from rl_details.results import Results
from rl_details.results.names import known
from rl_details.sheet import STYLE, Sheet, style, turn_crowded_names

# Okabe and Ito's palette, which colour-blind readers can tell apart.
RIGHT = "#0072B2"
FAULTY = "#D55E00"
GREEN = "#009E73"
PINK = "#CC79A7"
SKY = "#56B4E9"
AMBER = "#E69F00"
GREY = "#777777"
INK = "#222222"
COLORS = [RIGHT, FAULTY, GREEN, PINK, SKY, AMBER, INK, GREY]

BANDS = "Lines: means over seeds. Bands: 95% intervals of the mean."
DOTS = "Dots: single seeds. Diamonds: means, with 95% intervals."
MARKS = f"{BANDS} Hairlines: single seeds. {DOTS}"
LABELS = {
    "episode_return": "Episode return (raw reward)",
    "episode_length": "Episode length (steps)",
    "reward_scale": "Rewards divided by",
    "timeout_share": "Share of episodes that time out",
    "explained_variance": "Variance explained by the critic",
    "value_loss": "Value loss (squared scaled reward)",
    "actor_grad_norm": "Actor's gradient norm",
    "critic_grad_norm": "Critic's gradient norm",
    "approx_kl": "KL divergence per update",
    "value_mean": "Critic's mean value (raw reward)",
    "timeout_advantage": "Advantage at a timeout (raw reward)",
    "loss": "Training loss",
    "score": "Score",
}
METRICS = {
    "score": "Return in the last tenth",
    "early_return": "Return by 300k steps",
    "eval_200": "Return over up to 200 steps",
    "eval_1000": "Return over up to 1000 steps",
}
Arms = Mapping[str, str] | Sequence[str] | None


class _Group(NamedTuple):
    name: str  # of the arm, for the reader
    rows: pd.DataFrame
    color: str


def use_style() -> None:
    """Give all further figures our look."""
    matplotlib.style.use(["default", STYLE | {"text.parse_math": True}])


def title(results: Results, subject: str, arms: Iterable[str] = ()) -> str:
    """Write a title on ``subject``, with whose ``results`` these are and where ``arms`` ran."""
    whose = "Your runs"
    if results.manifest["profile"] == "published":
        whose = "Published runs"
    tasks = []
    for arm in arms:
        task = results.config(arm)["env_id"].removeprefix("rl_details/")
        if task not in tasks:
            tasks.append(task)
    if not tasks:
        return f"{whose}: {subject}"
    return f"{whose} on {' and '.join(tasks)}: {subject}"


def note(results: Results, arms: Iterable[str]) -> str:
    """Say what the marks of `curves` mean, and how many seeds ``arms`` have in ``results``."""
    counts = [len(results.scores(arm)) for arm in arms]
    seeds = str(min(counts))
    if max(counts) > min(counts):
        seeds += f" to {max(counts)}"
    return f"Seeds in each arm: {seeds}. {BANDS}"


def sheet(
    title: str, note: str = "", shape: tuple[int, int] = (1, 1), height: float = 3.7, **grid: Any
) -> tuple[Sheet, list[Axes]]:
    """Make an empty figure, and give it with the list of its panels.

    Args:
        title: What stands over the panels.
        note: What stands under them, and says what the marks mean.
        shape: How many rows and columns of panels there are.
        height: The height of each row, in inches.
        grid: Further arguments for matplotlib's ``subplots``, such as ``sharey=True``.
    """
    rows, columns = shape
    figure = Sheet(figsize=(10.5, height * rows + 0.6), layout="constrained")
    figure.suptitle(textwrap.fill(title, 95), x=0.005, ha="left", fontsize=13, fontweight="bold")
    figure.supxlabel(textwrap.fill(note, 150), x=0.005, ha="left", fontsize=8.5, color="#555555")
    panels = figure.subplots(rows, columns, squeeze=False, **grid)
    return figure, list(panels.flat)


def curves(
    data: pd.DataFrame,
    series: str,
    arms: Arms = None,
    *,
    x: str = "step",
    seeds: bool = True,
    colors: Sequence[str] = COLORS,
    ax: Axes | None = None,
) -> Axes:
    """Draw each arm's mean curve, with its 95% interval.

    Args:
        data: A row for each point of each run, with the columns ``arm`` and ``seed``.
        series: The column that goes up the side.
        arms: The arms to draw. By default, all of them.
        x: The column that goes along the bottom.
        seeds: Whether each single run is drawn too, as a hairline.
        colors: A colour for each arm in turn.
        ax: The panel to draw in.
    """
    known("series", series, list(data.columns))
    groups = _groups(data, arms, colors)
    runs = sum(group.rows.seed.nunique() for group in groups)
    if ax is None:
        ax = _new_axes()
        ax.set_title("One seed of each arm" if runs == len(groups) else f"{runs} runs. {BANDS}")

    mean_lines = []
    points = 0
    for _, rows, color in groups:
        table = rows.pivot(index=x, columns="seed", values=series).astype(float)
        if seeds:
            opacity = 13 / max(60, runs)  # so that many hairlines do not bury the means
            for _, run in table.items():
                ax.plot(run.dropna(), color=color, alpha=opacity, linewidth=0.5)
        band = _mean_and_band(table)
        ax.fill_between(band.index, band.low, band.high, color=color, alpha=0.2, linewidth=0)
        marker = "o" if len(band) < 12 else ""
        mean_lines += ax.plot(band["mean"], color=color, zorder=3, marker=marker, markersize=4)
        points += len(band)

    legend = ax.legend(mean_lines, ["mean"] * len(mean_lines))
    for text, group in zip(legend.get_texts(), groups, strict=True):
        text.set_text(group.name)  # given as a label, one that begins with "_" would be left out
    if not points:
        ax.text(0.5, 0.5, "No run logged this", transform=ax.transAxes, ha="center", color=GREY)
    ax.set(xlabel=x, ylabel=LABELS.get(series, series))
    if x == "step":
        ax.xaxis.set_major_formatter(EngFormatter(sep=""))
        ax.set_xlabel("Gradient steps" if series == "loss" else "Environment steps")
    return ax


def scores(
    data: pd.DataFrame,
    metric: str = "score",
    arms: Arms = None,
    *,
    colors: Sequence[str] = COLORS,
    ax: Axes | None = None,
) -> Axes:
    """Draw a dot for each run, beside its arm's mean and 95% interval.

    Args:
        data: A row for each run, with the column ``arm``.
        metric: The column that goes up the side.
        arms: The arms to draw. By default, all of them.
        colors: A colour for each arm in turn.
        ax: The panel to draw in.
    """
    known("metric", metric, list(data.columns))
    groups = _groups(data, arms, colors)
    ax = ax or _new_axes()
    names = []
    for position, (name, rows, color) in enumerate(groups):
        dots(rows[metric], position, color, ax)
        count = rows[metric].count()
        noun = "run" if count == 1 else "runs"
        names.append(f"{textwrap.fill(name, 14)}\n{count} {noun}")
    name_columns(ax, names)
    # A score is a return in one study and an error in another, so it gets no closer name.
    label = "Score" if metric == "score" else METRICS.get(metric, metric)
    ax.set(xlim=(-0.5, len(names) - 0.4), ylabel=label)
    ax.grid(axis="x", visible=False)
    return ax


def name_columns(ax: Axes, names: Sequence[str]) -> None:
    """Write one of ``names`` under each column of `dots` in ``ax``."""
    ax.set_xticks(range(len(names)), names)
    inches = 1.2 * ax.bbox.width / ax.figure.dpi  # as the layout will widen the panel
    turn_crowded_names(ax, inches, STYLE["font.size"])


def dots(values: pd.Series, position: float, color: str, ax: Axes | None = None) -> Axes:
    """Draw one column of `scores`: ``values`` in ``color``, at ``position`` along ``ax``."""
    ax = ax or _new_axes()
    offsets = np.linspace(-0.16, 0.16, len(values) + 2)[1:-1]
    ax.scatter(position + offsets, values, s=16, color=color, alpha=0.6, linewidth=0)
    scored = values.dropna()
    if len(scored):
        beside = position + 0.25
        ax.plot([beside, beside], stats.mean_interval(scored), color=color, linewidth=2)
        ax.plot(beside, scored.mean(), "D", color=color, markersize=5)
    return ax


def differences(rows: pd.DataFrame, names: Sequence[str], *, ax: Axes | None = None) -> Axes:
    """Draw a bar for each comparison, with the first at the top.

    Args:
        rows: Each has a ``difference``, and its interval from ``low`` to ``high``. A ``verdict``
            of better is blue, worse is orange, and any other is grey. An exploratory row is hollow.
        names: What stands beside each bar.
        ax: The panel to draw in.
    """
    ax = ax or _new_axes()
    for y, (_, row) in enumerate(rows.iterrows()):
        color = {"better": RIGHT, "worse": FAULTY}.get(row.get("verdict"), GREY)
        face = "white" if row.get("kind") == "exploratory" else color
        ax.plot([row.low, row.high], [y, y], color=color)
        ax.plot(row.difference, y, "o", color=color, markerfacecolor=face, markersize=6)
    ax.axvline(0, color=INK, linewidth=0.8, linestyle="--", zorder=1)
    ax.set_yticks(range(len(rows)), list(names))
    ax.set(ylim=(len(rows) - 0.5, -0.5), xlabel="Difference, with its 95% interval")
    return ax


def log_axis(ax: Axes, which: str, ticks: Sequence[float] | None = None) -> None:
    """Make an axis of ``ax`` logarithmic, with plain numbers at its ``ticks``.

    ``which`` is ``"x"`` or ``"y"``.
    """
    ax.set(**{f"{which}scale": "log"})
    axis = ax.xaxis if which == "x" else ax.yaxis
    if ticks is not None:
        axis.set_ticks(ticks)
    axis.set_major_formatter("{x:g}")
    axis.set_minor_formatter("")


def _new_axes() -> Axes:
    from matplotlib import pyplot  # only here, as it picks a backend

    # Made outside of `style`, whose end would undo what a notebook's backend sets as it loads.
    figure = pyplot.figure(figsize=(7.5, 3.8), layout="constrained")
    with style():
        return figure.subplots()


def _groups(data: pd.DataFrame, arms: Arms, colors: Sequence[str]) -> list[_Group]:
    if data.empty:
        raise InputError("The table has no rows. Check the seeds or arms that you picked from it.")
    arm_of_row = data.arm.astype(str)  # an arm may be a number, such as a learning rate
    present = list(arm_of_row.unique())
    if not isinstance(arms, Mapping):
        arms = {arm: arm for arm in arms or present}
    groups = []
    for (arm, name), color in zip(arms.items(), itertools.cycle(colors)):
        known("arm", str(arm), present)
        groups.append(_Group(str(name), data[arm_of_row == str(arm)], color))
    return groups


def _mean_and_band(table: pd.DataFrame) -> pd.DataFrame:
    """Give each row's mean over its columns, with Student's 95% interval."""
    table = table.where(np.isfinite(table))
    mean = table.mean(axis=1)
    count = table.count(axis=1)
    half_width = scipy.special.stdtrit(count - 1, 0.975) * table.sem(axis=1)
    # Where only two of many seeds have a value, their interval would dwarf the panel.
    half_width = half_width.where(count >= min(3, table.shape[1]))
    band = pd.DataFrame({"mean": mean, "low": mean - half_width, "high": mean + half_width})
    return band.dropna(subset="mean")
