"""The shared look, and the shared kinds of panel."""

import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import EngFormatter

from rl_details import stats
from rl_details.sheet import Sheet as Sheet
from rl_details.sheet import style as style

# Okabe and Ito's palette, which colour-blind readers can tell apart.
RIGHT, FAULTY = "#0072B2", "#D55E00"
GREEN, PINK, SKY, GREY, INK = "#009E73", "#CC79A7", "#56B4E9", "#777777", "#222222"


def sheet(
    title: str, note: str, shape: tuple[int, int], height: float = 3.7, **grid: Any
) -> tuple[Sheet, list[Axes]]:
    """A titled row or grid of panels, over a note that says what the marks mean."""
    figure = Sheet(figsize=(10.5, height * shape[0] + 0.6), layout="constrained")
    figure.suptitle(title, x=0.005, ha="left", fontsize=13, fontweight="bold")
    figure.supxlabel(textwrap.fill(note, 150), x=0.005, ha="left", fontsize=8.5, color="#555555")
    return figure, list(figure.subplots(*shape, squeeze=False, **grid).flat)


def mean_and_band(table: pd.DataFrame) -> pd.DataFrame:
    """Each row's ``mean`` over its columns, with Student's 95% interval."""
    rows = [row[np.isfinite(row)] for row in table.to_numpy(dtype=float)]
    bands = [(row.mean(), *stats.mean_interval(row)) if len(row) else [np.nan] * 3 for row in rows]
    return pd.DataFrame(bands, table.index, ["mean", "low", "high"], float).dropna(subset="mean")


def curves(
    ax: Axes,
    table: pd.DataFrame,
    color: str,
    label: str,
    *,
    seeds: bool = True,
    among: int = 0,
    **line: Any,
) -> None:
    """A column per seed: each as a hairline, under their mean and its interval.

    Hairlines fade if they are ``among`` so many in the panel that they would bury the means.
    """
    if seeds:
        alpha = 0.22 * 60 / max(60, among)
        for _, column in table.items():
            ax.plot(column.dropna(), color=color, alpha=alpha, linewidth=0.5)
    band = mean_and_band(table)
    # Where only two of many seeds have a value, their interval would dwarf the panel.
    shown = band[["low", "high"]].where(table.count(axis=1) >= min(3, table.shape[1]), axis=0)
    ax.fill_between(band.index, shown.low, shown.high, color=color, alpha=0.2, linewidth=0)
    marker: dict[str, Any] = {"marker": "o", "markersize": 4} if len(band) < 12 else {}
    ax.plot(band["mean"], color=color, label=label, zorder=3, **(marker | line))


def offsets(seeds: int) -> np.ndarray:
    """Where `dots` puts each seed, relative to its position."""
    return np.linspace(-0.16, 0.16, seeds + 2)[1:-1]


def dots(ax: Axes, position: float, scores: pd.Series, color: str) -> None:
    """A dot per seed, beside their mean and its interval."""
    ax.scatter(position + offsets(len(scores)), scores, s=16, color=color, alpha=0.6, linewidth=0)
    if len(values := scores.dropna()):
        beside = position + 0.25
        ax.plot([beside] * 2, stats.mean_interval(values), color=color, linewidth=2)
        ax.plot(beside, values.mean(), "D", color=color, markersize=5)


def verdict_bar(ax: Axes, y: float, row: pd.Series, scale: float = 1.0) -> str:
    """A judged difference times ``scale``, with its interval and margin. Returns its colour.

    An exploratory one is hollow.
    """
    color = {"better": RIGHT, "worse": FAULTY}.get(row.verdict, GREY)
    margin = row.margin * scale
    ax.fill_betweenx([y - 0.5, y + 0.5], -margin, margin, color=GREEN, alpha=0.15, linewidth=0)
    ax.plot([row.low * scale, row.high * scale], [y, y], color=color)
    face = "white" if row.get("kind") == "exploratory" else color
    ax.plot(row.difference * scale, y, "o", color=color, markerfacecolor=face, markersize=6)
    return color


def step_axis(ax: Axes, label: str) -> None:
    ax.set_xlabel(label)
    ax.xaxis.set_major_formatter(EngFormatter(sep=""))


def log_axis(ax: Axes, which: str, ticks: Sequence[float] | None = None) -> None:
    """A logarithmic ``"x"`` or ``"y"`` axis with plain numbers."""
    ax.set(**{f"{which}scale": "log"})
    axis = ax.xaxis if which == "x" else ax.yaxis
    if ticks is not None:
        axis.set_ticks(ticks)
    axis.set_major_formatter("{x:g}")
    axis.set_minor_formatter("")


def say_if_empty(ax: Axes, text: str) -> None:
    if not any(np.isfinite(np.asarray(line.get_ydata(), float)).any() for line in ax.lines):
        ax.text(0.5, 0.5, text, transform=ax.transAxes, ha="center", color=GREY)
