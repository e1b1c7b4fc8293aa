"""The look, and a few kinds of plot. Each takes a tidy DataFrame, and returns the Axes.

``arms`` picks the arms to draw, in order: a list, or a dict that also gives each its name in the
legend. The first is blue and the second orange, so list the right variant before the faulty one.
"""

import itertools
import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import matplotlib.style
import numpy as np
import pandas as pd
import scipy
from matplotlib.axes import Axes
from matplotlib.ticker import EngFormatter

from rl_details import stats
from rl_details.results import Results
from rl_details.results.names import known
from rl_details.sheet import STYLE, Sheet, style, turn_crowded_names

# Okabe and Ito's palette, which colour-blind readers can tell apart.
RIGHT, FAULTY = "#0072B2", "#D55E00"
GREEN, PINK, SKY, AMBER = "#009E73", "#CC79A7", "#56B4E9", "#E69F00"
GREY, INK = "#777777", "#222222"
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


def use_style() -> None:
    """Give all further figures our look."""
    matplotlib.style.use(["default", STYLE | {"text.parse_math": True}])


def title(results: Results, subject: str, arms: Iterable[str] = ()) -> str:
    """A title that says whose runs a figure shows, and on which task these ``arms`` ran."""
    whose = "Published runs" if results.manifest["profile"] == "published" else "Your runs"
    tasks = dict.fromkeys(results.config(known("arm", arm, results.arms))["env_id"] for arm in arms)
    if not tasks:
        return f"{whose}: {subject}"
    return (
        f"{whose} on {' and '.join(task.removeprefix('rl_details/') for task in tasks)}: {subject}"
    )


def note(results: Results, arms: Iterable[str]) -> str:
    """What the marks of `curves` mean, and how many seeds they stand for."""
    counts = sorted({len(results.scores(arm)) for arm in arms})
    seeds = f"{counts[0]} to {counts[-1]}" if len(counts) > 1 else counts[0]
    return f"Seeds in each arm: {seeds}. {BANDS}"


def sheet(
    title: str, note: str = "", shape: tuple[int, int] = (1, 1), height: float = 3.7, **grid: Any
) -> tuple[Sheet, list[Axes]]:
    """A titled row or grid of panels, over a note that says what the marks mean."""
    figure = Sheet(figsize=(10.5, height * shape[0] + 0.6), layout="constrained")
    figure.suptitle(textwrap.fill(title, 95), x=0.005, ha="left", fontsize=13, fontweight="bold")
    figure.supxlabel(textwrap.fill(note, 150), x=0.005, ha="left", fontsize=8.5, color="#555555")
    return figure, list(figure.subplots(*shape, squeeze=False, **grid).flat)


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
    """Each arm's mean of ``series`` with its 95% interval, over a hairline for each seed.

    ``data`` has the columns ``arm``, ``seed``, ``x`` and ``series``.
    """
    known("series", series, list(data.columns))
    groups = list(_groups(data, arms, colors))
    runs, means = sum(rows.seed.nunique() for _, rows, _ in groups), []
    if ax is None:
        ax = _new_axes()
        ax.set_title("One seed of each arm" if runs == len(groups) else f"{runs} runs. {BANDS}")
    for _, rows, color in groups:
        table = rows.pivot(index=x, columns="seed", values=series).astype(float)
        if seeds:  # faint enough that many do not bury the means
            for _, run in table.items():
                ax.plot(run.dropna(), color=color, alpha=13 / max(60, runs), linewidth=0.5)
        band = _mean_and_band(table)
        ax.fill_between(band.index, band.low, band.high, color=color, alpha=0.2, linewidth=0)
        marker = "o" if len(band) < 12 else ""
        means += ax.plot(band["mean"], color=color, zorder=3, marker=marker, markersize=4)
    legend = ax.legend(means, ["mean"] * len(means))
    for text, (name, _, _) in zip(legend.get_texts(), groups, strict=True):
        text.set_text(name)  # given as a label, one that begins with "_" would be left out
    if not any(len(line.get_xdata()) for line in means):  # type: ignore[arg-type]
        ax.text(0.5, 0.5, "No run logged this", transform=ax.transAxes, ha="center", color=GREY)
    if x == "step":
        ax.xaxis.set_major_formatter(EngFormatter(sep=""))
    steps = "Gradient steps" if series == "loss" else "Environment steps"
    ax.set(xlabel=steps if x == "step" else x, ylabel=LABELS.get(series, series))
    return ax


def scores(
    data: pd.DataFrame,
    metric: str = "score",
    arms: Arms = None,
    *,
    colors: Sequence[str] = COLORS,
    ax: Axes | None = None,
) -> Axes:
    """A dot for each run, beside its arm's mean and 95% interval. ``data`` has a row a run."""
    known("metric", metric, list(data.columns))
    groups = list(_groups(data, arms, colors))
    ax, names = ax or _new_axes(), []
    for position, (name, rows, color) in enumerate(groups):
        dots(rows[metric], position, color, ax)
        count = rows[metric].count()
        names.append(f"{textwrap.fill(name, 14)}\n{count} {'run' if count == 1 else 'runs'}")
    name_columns(ax, names)
    ax.set(xlim=(-0.5, len(names) - 0.4), ylabel=METRICS.get(metric, metric))
    ax.grid(axis="x", visible=False)
    return ax


def name_columns(ax: Axes, names: Sequence[str]) -> None:
    """Write a name under each column of `dots`."""
    ax.set_xticks(range(len(names)), names)
    inches = 1.2 * ax.bbox.width / ax.figure.dpi  # as the layout will widen the panel
    turn_crowded_names(ax, inches, STYLE["font.size"])


def dots(values: pd.Series, position: float, color: str, ax: Axes | None = None) -> Axes:
    """One column of `scores`."""
    ax = ax or _new_axes()
    spread = np.linspace(-0.16, 0.16, len(values) + 2)[1:-1]
    ax.scatter(position + spread, values, s=16, color=color, alpha=0.6, linewidth=0)
    if len(real := values.dropna()):
        ax.plot([position + 0.25] * 2, stats.mean_interval(real), color=color, linewidth=2)
        ax.plot(position + 0.25, real.mean(), "D", color=color, markersize=5)
    return ax


def differences(rows: pd.DataFrame, names: Sequence[str], *, ax: Axes | None = None) -> Axes:
    """A bar for each row's ``difference``, from ``low`` to ``high``, with the first at the top.

    A ``verdict`` of better is blue, worse orange, and any other grey. An exploratory row is hollow.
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
    """A logarithmic ``"x"`` or ``"y"`` axis with plain numbers."""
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


def _groups(
    data: pd.DataFrame, arms: Arms, colors: Sequence[str]
) -> Iterator[tuple[str, pd.DataFrame, str]]:
    """Each arm's name for the reader, its rows and its colour."""
    of_row = data.arm.astype(str)  # an arm may be a number, such as a learning rate
    held = list(of_row.unique())
    if not held:
        raise ValueError("The table has no rows. If you picked arms from it, check their spelling.")
    names = arms if isinstance(arms, Mapping) else {arm: arm for arm in arms or held}
    for (arm, name), color in zip(names.items(), itertools.cycle(colors)):
        yield str(name), data[of_row == known("arm", str(arm), held)], color


def _mean_and_band(table: pd.DataFrame) -> pd.DataFrame:
    """Each row's mean over its columns, with Student's 95% interval."""
    table = table.where(np.isfinite(table))
    mean, count = table.mean(axis=1), table.count(axis=1)
    half = scipy.stats.t.ppf(0.975, count - 1) * table.sem(axis=1)
    # Where only two of many seeds have a value, their interval would dwarf the panel.
    half = half.where(count >= min(3, table.shape[1]))
    band = pd.DataFrame({"mean": mean, "low": mean - half, "high": mean + half})
    return band.dropna(subset="mean")
