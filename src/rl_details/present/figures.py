"""The figures that several studies share."""

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import wraps

from matplotlib.axes import Axes

from rl_details.present import plots, prose
from rl_details.present.plots import Sheet
from rl_details.results import Results
from rl_details.results.agreement import published_range

Colors = Mapping[str, str]
Groups = Mapping[str, Colors]
Drawing = Callable[[Results], Sheet | prose.Text]

LABELS = {
    "episode_return": "Episode return (raw reward)",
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
}
LOGARITHMIC = {"value_loss", "actor_grad_norm", "critic_grad_norm"}  # if they span enough
SCORE = "Score: return in the last tenth"
BANDS = "Lines: means over seeds. Bands: 95% intervals of the mean."
DOTS = "Dots: single seeds. Diamonds: means, with 95% intervals."


def of_arms(
    colors: Colors, beside: Collection[str] = ()
) -> Callable[[Callable[[Results, Colors], Sheet]], Drawing]:
    """Make a figure of those of these arms that were run, or a sentence if none was.

    The arms that are only there to stand ``beside`` the others make no figure on their own.
    """
    own = [arm for arm in colors if arm not in beside]

    def decorate(draw: Callable[[Results, Colors], Sheet]) -> Drawing:
        @wraps(draw)
        def figure(results: Results) -> Sheet | prose.Text:
            if not set(own) & set(results.arms):
                return prose.how_to_run(results, colors)
            with plots.style():
                return draw(results, {arm: colors[arm] for arm in colors if arm in results.arms})

        return figure

    return decorate


def joined(groups: Groups) -> Colors:
    return {arm: color for group in groups.values() for arm, color in group.items()}


def env_name(results: Results, colors: Colors) -> str:
    return " and ".join(dict.fromkeys(results.config(arm)["env_id"] for arm in colors))


def seed_count(results: Results, colors: Colors) -> str:
    counts = sorted({len(results.scores(arm)) for arm in colors})
    if len(counts) > 1:
        return f"{counts[0]} to {counts[-1]} seeds an arm."
    return f"{counts[0]} seed{'s' * (counts != [1])} an arm."


def curves_note(results: Results, colors: Colors) -> str:
    note = f"{seed_count(results, colors)} {BANDS} Hairlines: single seeds."
    if results.published and set(colors) & set(results.published.arms):
        note += " Dotted: the range of 95% of means of as many published seeds."
    return note


def curves_panel(
    ax: Axes, results: Results, colors: Colors, series: str, *, seeds: bool = True
) -> None:
    runs = sum(len(results.scores(arm)) for arm in colors)
    for arm, color in colors.items():
        plots.curves(ax, results.series(arm, series), color, arm, seeds=seeds, among=runs)
        if seeds and results.published and arm in results.published.arms:
            ax.plot(published_range(results, arm, series), ":", color=color, linewidth=1.1)
    plots.step_axis(ax, "Gradient steps" if series == "loss" else "Environment steps")
    ax.set_ylabel(LABELS[series])
    plots.say_if_empty(ax, "No episode timed out" if "timeout" in series else "Nothing to show")
    logged = results.curves[series][results.curves.arm.isin(list(colors))]
    if series in LOGARITHMIC and 0 < 30 * logged.min() < logged.max():
        plots.log_axis(ax, "y")


def scores_panel(
    ax: Axes, results: Results, colors: Colors, label: str, metric: str = "score"
) -> None:
    if metric not in results.summary:
        plots.say_if_empty(ax, f"No {prose.metric_name(metric)} was measured")
        return
    scores = {arm: results.scores(arm, metric) for arm in colors}
    for position, (arm, color) in enumerate(colors.items()):
        plots.dots(ax, position, scores[arm], color)
    uneven = len(set(map(len, scores.values()))) > 1
    names = [arm + f"\n{len(own)} seeds" * uneven for arm, own in scores.items()]
    if len(colors) > 3 and max(map(len, colors)) > 12:  # long names take a line a word
        names = [name.replace("_", "\n") for name in names]
    ax.set_xticks(range(len(colors)), names)
    ax.set(xlim=(-0.5, len(colors) - 0.4), ylabel=label)
    ax.grid(axis="x", visible=False)


def learning(results: Results, colors: Colors, title: str, metric: str = "score") -> Sheet:
    """Learning curves beside every seed's score."""
    note = f"{curves_note(results, colors)} {DOTS}"
    names = min(1.6, max(1, len(colors) * max(map(len, colors)) / 30))  # room for the arms' names
    figure, (left, right) = plots.sheet(title, note, (1, 2), height=4, width_ratios=[2.2, names])
    offline = "loss" in results.curves
    curves_panel(left, results, colors, "loss" if offline else "episode_return")
    left.legend()
    label = "Score: mean miss of the target" if offline else SCORE
    if metric.startswith("eval_"):
        label = f"Final policy's {prose.metric_name(metric)}"
    elif metric != "score":
        label = prose.metric_name(metric).capitalize()
    scores_panel(right, results, colors, label, metric)
    return figure


def side_by_side(results: Results, groups: Groups, title: str, *, one_scale: bool) -> Sheet:
    """A column per group of arms that was run: its learning curves over every seed's score."""
    held = {name: {a: c for a, c in g.items() if a in results.arms} for name, g in groups.items()}
    groups = {name: colors for name, colors in held.items() if colors}
    note = f"{curves_note(results, joined(groups))} {DOTS}"
    shape, shared = (2, len(groups)), "row" if one_scale else False
    figure, axes = plots.sheet(title, note, shape, height=3.1, sharey=shared)
    for i, (name, colors) in enumerate(groups.items()):
        curves_panel(axes[i], results, colors, "episode_return")
        axes[i].set_title(name)
        axes[i].legend(loc="upper left")
        scores_panel(axes[len(groups) + i], results, colors, SCORE)
    return figure


def diagnostics(results: Results, colors: Colors, title: str, series: Sequence[str]) -> Sheet:
    """A panel per logged series, three to a row."""
    note = f"{seed_count(results, colors)} {BANDS}"
    figure, axes = plots.sheet(title, note, (len(series) // 3, 3), height=3.1)
    for ax, name in zip(axes, series, strict=True):
        curves_panel(ax, results, colors, name, seeds=False)
    axes[0].legend()
    return figure
