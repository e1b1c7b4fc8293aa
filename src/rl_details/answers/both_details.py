"""The figure that notebooks 01, 02 and 11 share: scaling and bootstrapping on Walker2d-v5."""

from rl_details import plots
from rl_details.answers import sentences
from rl_details.results import Results
from rl_details.sheet import Sheet

CELLS = [f"v5_cell_{number:02}" for number in range(8)]
# By whether a cell scales its rewards, and whether it bootstraps.
GROUPS = {
    (True, True): "both",
    (True, False): "scaling alone",
    (False, True): "bootstrapping alone",
    (False, False): "neither",
}
COLORS = [plots.RIGHT, plots.GREEN, plots.PINK, plots.FAULTY]


def walker_v5(results: Results) -> Sheet:
    """Draw the runs with both details, with either and with neither.

    ``results`` are those of the study ``other_tasks``.
    """
    group_of = {}
    for cell in CELLS:
        config = results.config(cell)
        group_of[cell] = GROUPS[config["reward_scaling"] != "none", config["bootstrap_timeouts"]]
    runs = results.only(CELLS)
    curves = runs.curves.assign(arm=runs.curves.arm.map(group_of))
    summary = runs.summary.assign(arm=runs.summary.arm.map(group_of))
    effects = results.tables["v5_effects"].set_index("factor")

    title = plots.title(results, "with and without each detail", CELLS)
    note = (
        f"{plots.BANDS} {plots.DOTS} Each group has runs with a constant learning rate, and with a "
        "falling one. A gain sets the two groups with that detail against the two without, with "
        "its 95% interval."
    )
    figure, (left, right) = plots.sheet(title, note, (1, 2))
    names = list(GROUPS.values())
    plots.curves(curves, "episode_return", names, seeds=False, colors=COLORS, ax=left)
    plots.scores(summary, "score", names, colors=COLORS, ax=right)
    scaling = sentences.gap(effects.loc["reward_scaling"])
    bootstrapping = sentences.gap(effects.loc["bootstrap_timeouts"])
    right.set_title(f"Gain from scaling: {scaling}\nGain from bootstrapping: {bootstrapping}")
    right.set_ylabel(plots.METRICS["score"])
    return figure
