"""Weighted importance sampling: should ended episodes stay in its normaliser?"""

from typing import Any

import numpy as np
import pandas as pd

from rl_details.envs.mdp import ridge, ridge_policy
from rl_details.experiments.study import Advice, Arm, Size, Study
from rl_details.learners import off_policy
from rl_details.learners.off_policy import Estimator
from rl_details.present import figures, plots, prose
from rl_details.present.figures import Colors, env_name, of_arms
from rl_details.results import Results
from rl_details.results.comparisons import Comparison
from rl_details.results.store import Series

ESTIMATORS: dict[str, Estimator] = {"ordinary": "ordinary", "wis": "keep", "wis_rllib": "drop"}
SMOKE = Size(2, {"total_steps": 2560, "logged_episodes": 20, "eval_episodes": 20})
ARMS = {
    name: Arm(off_policy.Config(estimator=kind), 20, Size(4), SMOKE)
    for name, kind in ESTIMATORS.items()
}
# Paired, as a seed's arms differ only in how they read the same log.
COMPARISONS = [
    Comparison(
        "wis", baseline, "score", 1.0, main, higher_is_better=False, paired=True,
        label=label, unit="error of the estimate",
    )
    for baseline, main, label in [
        ("wis_rllib", True, "Keeping ended episodes in WIS"),
        ("ordinary", False, "WIS over ordinary sampling"),
    ]
]  # fmt: skip
ADVICE = Advice(
    "Off-policy estimates",
    "Episode length depends on the actions",
    "Keep an ended episode's last weight in the normaliser",
    headlines=["Keeping ended episodes in WIS"],
)

COLORS = {"ordinary": plots.GREEN, "wis": plots.RIGHT, "wis_rllib": plots.FAULTY}

GAMMA = 0.99
CENTRE = {"episodes": 300, "horizon": 20, "distance": 0.3}
SWEEPS: dict[str, list[Any]] = {
    "episodes": [10, 30, 100, 300, 1000, 3000],
    "horizon": [2, 5, 10, 20, 40],
    "distance": [0.0, 0.15, 0.3, 0.5, 0.7, 0.9],
}
AXES = {"episodes": "Episodes in the log", "horizon": "Horizon (steps)"}
AXES["distance"] = "Distance between the policies"
ERRORS = {"bias": "Bias", "spread": "Standard deviation", "error": "Root mean square error"}


def simulate(profile: str) -> pd.DataFrame:
    """Each estimator on many logs of the ridge task, moving one quantity at a time."""
    logs, rows = {"smoke": 5, "quick": 100}.get(profile, 1000), []
    for swept, values in SWEEPS.items():
        for value in values:
            setting: dict[str, Any] = CENTRE | {swept: value}
            task, target = ridge(setting["horizon"]), ridge_policy(setting["distance"])
            truth = task.value(target, gamma=GAMMA)
            samples = (
                task.sample(ridge_policy(0), target, setting["episodes"], seed=seed)
                for seed in range(logs)
            )
            estimates = [
                [off_policy.estimate(kind, *sample, GAMMA)[0] for kind in ESTIMATORS.values()]
                for sample in samples
            ]
            for name, errors in zip(ESTIMATORS, np.transpose(estimates) - truth, strict=True):
                about = {"swept": swept, **setting, "estimator": name, "logs": logs, "truth": truth}
                spread, error = errors.std(ddof=1), np.sqrt(np.mean(errors**2))
                rows.append(about | {"bias": errors.mean(), "spread": spread, "error": error})
    return pd.DataFrame(rows)


def sweeps(results: Results) -> plots.Sheet:
    table = results.tables["sweeps"]
    centre = ", ".join(f"{name} {value}" for name, value in CENTRE.items())
    note = (
        f"Each point is {table.logs.iloc[0]} simulated logs, in units of discounted return. Bands: "
        f"95% intervals of the bias. Each column moves one quantity away from {centre}."
    )
    with plots.style():
        title = "Three estimators on a task whose true value is known"
        figure, axes = plots.sheet(title, note, (3, 3), height=2.4, sharex="col")
        panels = [(error, swept) for error in ERRORS for swept in SWEEPS]
        for ax, (error, swept) in zip(axes, panels, strict=True):
            for name, color in COLORS.items():
                rows = table[(table.swept == swept) & (table.estimator == name)]
                ax.plot(rows[swept], rows[error], "o-", color=color, label=name, markersize=4)
                if error == "bias":
                    half = 1.96 * rows.spread / np.sqrt(rows.logs)
                    band = rows.bias - half, rows.bias + half
                    ax.fill_between(rows[swept], *band, color=color, alpha=0.2, linewidth=0)
            if swept != "distance":
                plots.log_axis(ax, "x", SWEEPS[swept])
            elif error != "bias":
                plots.log_axis(ax, "y")
            ax.set(
                xlabel=AXES[swept] * (error == "error"),
                ylabel=ERRORS[error] * (swept == "episodes"),
            )
        axes[3].legend()
    return figure


def sweep_table(results: Results, swept: str) -> prose.Text:
    table = results.tables["sweeps"]
    rows = [
        [f"{value:g}", prose.number(own.truth.iloc[0])]
        + [
            f"{prose.number(row.bias, '+')} ± {prose.number(row.spread)}"
            for row in own.itertuples()
        ]
        for value, own in table[table.swept == swept].groupby(swept)
    ]
    return prose.table(
        [AXES[swept], "Truth", *(f"`{name}`: bias ± SD" for name in ESTIMATORS)], rows
    )


def estimates_table(results: Results) -> prose.Text:
    """Means over seeds, a row per estimated snapshot."""
    table, first = results.tables["estimates"], results.arms[0]
    names = {"behavior_value": "Logging policy", "truth": "By running it"}
    own = table[table.arm == first].groupby("snapshots_later")
    means = own[list(names)].mean().rename(columns=names)
    for arm in results.arms:
        means[f"`{arm}`"] = results.series(arm, "estimate", "estimates", "snapshots_later").mean(
            axis=1
        )
    means["Effective episodes"] = own.effective_episodes.mean()
    rows = ([f"{later:g}", *map(prose.number, row)] for later, row in means.iterrows())
    return prose.table(["Snapshots later", *means.columns], rows)


@of_arms(COLORS)
def snapshots(results: Results, colors: Colors) -> plots.Sheet:
    first = next(iter(colors))
    title = f"Later PPO snapshots estimated from an earlier one's logs: {env_name(results, colors)}"
    note = (
        f"{figures.seed_count(results, colors)} Each log has "
        f"{results.config(first)['logged_episodes']} episodes. {figures.BANDS} {figures.DOTS}"
    )
    figure, (values, weights, errors) = plots.sheet(title, note, (1, 3), width_ratios=[1.5, 1, 1])

    def series(arm: str, name: str) -> pd.DataFrame:
        return results.series(arm, name, "estimates", by="snapshots_later")

    plots.curves(values, series(first, "truth"), plots.INK, "by running it", seeds=False, ls="--")
    for arm, color in colors.items():
        plots.curves(values, series(arm, "estimate"), color, arm, seeds=False)
    plots.curves(weights, series(first, "effective_episodes"), plots.GREY, "")
    for ax, label in [(values, "Discounted return"), (weights, "Effective number of episodes")]:
        ax.set(xlabel="Snapshots after the logging one", ylabel=label)
        ax.set_xticks(series(first, "truth").index)
    values.legend()
    figures.scores_panel(errors, results, colors, "Score: mean absolute error")
    return figure


STUDY = Study(
    name="off_policy",
    arms=ARMS,
    comparisons=COMPARISONS,
    advice=ADVICE,
    telling=[Series("estimate", "estimates", "snapshots_later")],
    quick_arms=list(ESTIMATORS),
    figures={"sweeps": sweeps, "snapshots": snapshots},
    run_tables={"estimates": off_policy.COLUMNS},
    simulated_tables={"sweeps": simulate},
)
