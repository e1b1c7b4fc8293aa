"""The drawings with which the notebooks introduce their subjects. None of them shows a result."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba

from rl_details import plots
from rl_details.plots import FAULTY, GREEN, GREY, INK, RIGHT
from rl_details.results.effects import design
from rl_details.sheet import Sheet

Point = tuple[float, float]


def value_sizes() -> Sheet:
    """Show how far a fresh critic's outputs are from a walker's values, raw and scaled."""
    figure, (ax,) = plots.sheet("What the critic has to predict", "Rough sizes.", height=1.9)
    sizes = {
        "A fresh network's outputs": (1, GREY),
        "A walker's values, in raw reward": (300, FAULTY),
        "The same values, divided by 100": (3, RIGHT),
    }
    for name, (size, color) in sizes.items():
        ax.bar_label(ax.barh(name, size, color=color), [f"about {size}"], padding=5, fontsize=12)
    ax.invert_yaxis()
    ax.tick_params(axis="y", labelsize=12)
    ax.set(xlabel="Size", xlim=(0, 345))
    ax.grid(visible=False)
    return figure


def two_endings() -> Sheet:
    """Show an episode that terminates, beside one that is cut off with a future still ahead."""
    figure, ax = _board("Two ways for an episode to end", rows=2)
    _label(ax, (0, 1), "Termination")
    _chain(ax, [(2 + step, 1) for step in range(3)], ["+3"] * 3, INK)
    _arrow(ax, (4, 1), (5, 1))
    _box(ax, (5, 1), "falls", FAULTY)
    _label(ax, (5.7, 1), "No more reward can come: the future is worth 0.", FAULTY)

    _label(ax, (0, 0), "Timeout")
    _chain(ax, [(2 + step, 0) for step in range(4)], ["+3"] * 4, INK)
    _chain(ax, [(6 + step, 0) for step in range(2)], ["+3"] * 2, RIGHT)
    ax.vlines(5.5, -0.35, 0.35, color=INK, linestyle="--")
    ax.text(5.5, -0.5, "time limit", ha="center", va="center", fontsize=11)
    _label(ax, (7.5, 0), "Never played, but\nstill worth a lot.", RIGHT)
    return figure


def tokens() -> Sheet:
    """Show the sequence that Decision Transformer reads, and the action that it predicts."""
    figure, ax = _board("What Decision Transformer reads and predicts", rows=2)
    for step, to_go in enumerate([15, 14, 12]):
        x = 0.6 + 3.3 * step
        _box(ax, (x, 1), f"to go: {to_go}", RIGHT)
        _box(ax, (x + 1.05, 1), "state", INK)
        if step < 2:
            _box(ax, (x + 2, 1), "action", GREEN)
            _arrow(ax, (x + 2, 1), (x + 2, 0))
            _box(ax, (x + 2, 0), f"pays {step + 1}", GREY)
    _box(ax, (9.3, 1), "action?", FAULTY)
    _label(ax, (6.7, 0), "Which action earns\nthe 12 that are left?", FAULTY)
    return figure


def chunks() -> Sheet:
    """Show a recurrent state as it passes along an episode, and as training cuts that up."""
    figure, ax = _board("One episode, as it is played and as it is trained on", rows=2)
    steps = [f"step {number}" for number in range(1, 7)]
    places = [2.2, 3.4, 4.6, 6.9, 8.1, 9.3]
    _label(ax, (0, 1), "Acting")
    _chain(ax, [(x, 1) for x in places], steps, INK)
    _box(ax, (5.75, 1), "state", RIGHT)
    _label(ax, (0, 0), "Training")
    _chain(ax, [(x, 0) for x in places[:3]], steps[:3], INK)
    _chain(ax, [(x, 0) for x in places[3:]], steps[3:], INK)
    _arrow(ax, (5.75, 1), (5.75, 0), RIGHT)
    _arrow(ax, (5.75, 0), (6.9, 0), RIGHT)
    _box(ax, (5.75, 0), "stored", RIGHT)
    ax.text(3.4, -0.5, "first chunk", ha="center", va="center", fontsize=11)
    ax.text(8.1, -0.5, "second chunk", ha="center", va="center", fontsize=11)
    return figure


def reweighting() -> Sheet:
    """Show two logged episodes, and the weights that make them stand for another policy's."""
    figure, ax = _board("Weights make one policy's log speak for another", rows=2)
    rows = [(1, "stays, and earns 1", 0.9, RIGHT), (0, "quits, and earns 0", 0.1, FAULTY)]
    _box(ax, (0.5, 0.5), "start", INK)
    for y, outcome, chance, color in rows:
        _arrow(ax, (0.5, 0.5), (1.9, y))
        _box(ax, (2.5, y), outcome, color)
        _label(ax, (3.9, y), f"Logging policy: 50%\nTarget policy: {chance:.0%}")
        _label(ax, (6.6, y), f"Weight: {chance} / 0.5 = {chance / 0.5:g}", color)
    return figure


def factorial() -> Sheet:
    """Show which settings differ from the default, when tried singly and when tried together."""
    title = "Two ways to test eight details"
    note = "Squares: the details that are not at their default."
    figure, axes = plots.sheet(title, note, (1, 2), height=2.6, width_ratios=[9, 16], sharey=True)
    names = list("abcdefgh")
    plans = {
        "One at a time": np.eye(9, 8, k=-1),
        "A factorial": design(dict.fromkeys(names, (0, 1))).to_numpy(),
    }
    for ax, (name, plan) in zip(axes, plans.items(), strict=True):
        ax.plot(*np.nonzero(plan), "s", color=RIGHT, markersize=9)
        ax.set(title=name, xlabel="Group of runs", xticks=range(len(plan)), ylim=(7.5, -0.5))
        ax.set_xlim(-0.5, len(plan) - 0.5)
    axes[0].set_yticks(range(8), names)
    axes[0].set_ylabel("Detail")
    return figure


def last_layer() -> Sheet:
    """Show how a critic's value is made of units that each lie between -1 and 1."""
    figure, ax = _board("How a critic makes a value", rows=3)
    for y, number in [(2, "1"), (1, "2"), (0, "64")]:
        _arrow(ax, (0.5, 1), (2.2, y))
        _arrow(ax, (5.9, y), (7.3, 1))
        _arrow(ax, (3.4, y), (5.3, y))
        _box(ax, (2.9, y), f"unit {number}: from −1 to 1", INK)
        _box(ax, (5.5, y), f"× weight {number}", GREY)
    ax.text(2.9, 0.5, "⋮", ha="center", va="center", fontsize=14)
    _box(ax, (0.5, 1), "state", INK)
    _box(ax, (7.4, 1), "sum", RIGHT)
    _label(ax, (7.9, 1), "The value can be no\nlarger than the weights\nadd up to.", RIGHT)
    return figure


def way_to_the_actor() -> Sheet:
    """Show the two ways by which the size of the rewards can reach the actor."""
    figure, ax = _board("How the size of the rewards can reach the actor", rows=2)
    for y, way in [(1, "its values, in the advantages"), (0, "its gradient, in the shared clip")]:
        _arrow(ax, (2.9, 0.5), (4.9, y))
        _arrow(ax, (7.2, y), (9.2, 0.5))
        _box(ax, (6.05, y), way, GREY)
    _arrow(ax, (0.7, 0.5), (2.9, 0.5))
    _box(ax, (0.7, 0.5), "rewards", FAULTY)
    _box(ax, (2.9, 0.5), "critic", INK)
    _box(ax, (9.2, 0.5), "actor", RIGHT)
    return figure


def same_gain() -> Sheet:
    """Show one gain on two made-up tasks, whose runs differ little and much."""
    title = "The same gain of 10, on two made-up tasks"
    figure, axes = plots.sheet(title, "Dots: single runs.", (1, 2), height=2.2, sharex=True)
    luck = np.linspace(-1.5, 1.5, 12)
    for ax, (name, spread) in zip(axes, {"little": 2, "much": 20}.items(), strict=True):
        ax.plot(100 + spread * luck, ["without"] * 12, "o", color=FAULTY, alpha=0.6)
        ax.plot(110 + spread * luck, ["with the detail"] * 12, "o", color=RIGHT, alpha=0.6)
        ax.set(title=f"Runs differ {name}", xlabel="Score", ylim=(-0.6, 1.6))
    return figure


def _board(title: str, rows: int) -> tuple[Sheet, Axes]:
    figure, (ax,) = plots.sheet(title, height=0.9 * rows)
    ax.set(xlim=(-0.1, 10), ylim=(-0.65, rows - 0.6))
    ax.set_axis_off()
    return figure, ax


def _box(ax: Axes, place: Point, words: str, color: str) -> None:
    tint = 0.88 + 0.12 * np.array(to_rgba(color))
    outline = {"boxstyle": "round,pad=0.45", "facecolor": tint, "edgecolor": color}
    ax.text(*place, words, ha="center", va="center", fontsize=12, bbox=outline, zorder=4)


def _label(ax: Axes, place: Point, words: str, color: str = INK) -> None:
    ax.text(*place, words, va="center", fontsize=12, color=color)


def _arrow(ax: Axes, start: Point, end: Point, color: str = GREY) -> None:
    """Draw a line between two boxes' centres, with an arrowhead half way."""
    middle = (np.add(start, end) / 2).tolist()
    beyond = (0.56 * np.array(end) + 0.44 * np.array(start)).tolist()
    ax.plot(*zip(start, end, strict=True), color=color, linewidth=1.2)
    head = {"arrowstyle": "-|>", "color": color, "shrinkA": 0, "shrinkB": 0, "mutation_scale": 14}
    ax.annotate("", xy=beyond, xytext=middle, arrowprops=head)


def _chain(ax: Axes, places: Sequence[Point], words: Sequence[str], color: str) -> None:
    for start, end in pairwise(places):
        _arrow(ax, start, end)
    for place, text in zip(places, words, strict=True):
        _box(ax, place, text, color)
