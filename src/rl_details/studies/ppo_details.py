"""Which of PPO's other details matter? Eight of them, in one factorial."""

from dataclasses import replace

import numpy as np
import pandas as pd

from rl_details import stats
from rl_details.experiments.experiment import load_published
from rl_details.experiments.study import Study
from rl_details.experiments.tabulate import MARGIN_SHARE, interim_note
from rl_details.present import figures, plots, prose
from rl_details.results import Results, metrics
from rl_details.results.comparisons import Comparison, compare_arms
from rl_details.results.effects import cells, design, effect_tables
from rl_details.results.store import Series
from rl_details.studies import reward_scaling, walker
from rl_details.studies.ppo_details_plan import ARMS, FACTORS, FAVOURED

CELLS = dict.fromkeys(cells(FACTORS), plots.RIGHT)

# What other libraries report for PPO on Walker2d after 1M steps: task, mean, seeds, and of what.
LIBRARIES = {
    "[CleanRL](https://docs.cleanrl.dev/rl-algorithms/ppo/#ppo_continuous_actionpy)": [
        "Walker2d-v4", 2288, 3, "training episodes",
    ],
    "[RL Baselines3 Zoo](https://github.com/DLR-RM/rl-baselines3-zoo/blob/master/benchmark.md)": [
        "Walker2d-v3", 3479, 1, "a tuned agent's mean actions, after training",
    ],
    "[Tianshou](https://github.com/thu-ml/tianshou/blob/f2402056/examples/mujoco/README.md)": [
        "Walker2d-v3", 3589, 10, "test episodes, at the best point of the mean curve",
    ],
}  # fmt: skip


def log_kl(results: Results) -> pd.Series:
    """How far an update moves the policy, over a run: in logarithms, as it varies by factors."""
    curves = results.curves
    logs = np.log(curves.approx_kl.where(curves.approx_kl > 0))
    return curves.assign(logs=logs).groupby(metrics.RUN).logs.mean()


def kl_ratios(results: Results) -> pd.DataFrame:
    """Each factor's KL at its first level, over that at its second, as ``difference``."""
    rows = effect_tables(results.summary, FACTORS, metric="log_kl")["effects"]
    ends = ["difference", "low", "high"]
    rows[ends] = np.exp(rows[ends].astype(float))
    return rows


def lacking(results: Results) -> prose.Text:
    """Why no effect can be given, or nothing if every cell is here."""
    if (held := len(set(CELLS) & set(results.arms))) == len(CELLS):
        return prose.Text("")
    return prose.Text(
        f"*An effect needs all {len(CELLS)} cells, and {held or 'none'} of them "
        f"{'is' if held < 2 else 'are'} here. To train them, set `arms = None` and "
        '`profile = "quick"` or `"full"`.*'
    )


def effects(results: Results) -> plots.Sheet | prose.Text:
    if why := lacking(results):
        return why
    rows, ratios = results.tables["effects"], kl_ratios(results)
    title = f"What eight of PPO's details do on {figures.env_name(results, CELLS)}"
    note = (
        f"{rows.runs.iloc[0]} runs of {results.summary.steps.max():,} steps; each effect sets half "
        "of them against the other half. Bars: 95% intervals. Left: blue favours the first level, "
        "orange the second, grey neither; green is the margin; a star does not survive Holm's "
        "correction. Right: exploratory, and not judged."
    )
    with plots.style():
        figure, (left, right) = plots.sheet(title, note, (1, 2), height=4, sharey=True)
        for y, (_, row) in enumerate(rows.iterrows()):
            color = plots.verdict_bar(left, y, row)
            if prose.verdict(row) != row.verdict:
                left.text(row.high, y, " *", color=color, va="center", size="x-large")
        right.hlines(range(len(rows)), ratios.low, ratios.high, color=plots.INK)
        right.plot(ratios.difference, range(len(rows)), "o", color=plots.INK, mfc="white")
        for ax, nothing in [(left, 0), (right, 1)]:
            ax.axvline(nothing, color=plots.INK, linewidth=0.8, linestyle="--", zorder=1)
        left.set_yticks(range(len(rows)), [f"{n}: {a} or {b}" for n, (a, b) in FACTORS.items()])
        left.set(ylim=(len(rows) - 0.5, -0.5), xlabel="Score: first level minus second")
        left.set_title("On the return in the last tenth")
        right.set_title("On how far an update moves the policy")
        right.set_xlabel("KL divergence: first level divided by second")
    return figure


def every_run(results: Results) -> plots.Sheet | prose.Text:
    """Each cell's scores, over a chart of its settings."""
    if why := lacking(results):
        return why
    title = f"Every run of the factorial on {figures.env_name(results, CELLS)}"
    note = f"{figures.seed_count(results, CELLS)} {figures.DOTS} Squares: what is not the default."
    with plots.style():
        figure, (scores, chart) = plots.sheet(
            title, note, (2, 1), height=2.7, sharex=True, height_ratios=[1.7, 1]
        )
        figures.scores_panel(scores, results, CELLS, figures.SCORE)
        chart.plot(*np.nonzero(design(FACTORS).to_numpy()), "s", color=plots.INK)
        chart.set_yticks(range(len(FACTORS)), [f"{n} = {own[1]}" for n, own in FACTORS.items()])
        chart.set_xticks(range(len(CELLS)), [cell.removeprefix("cell_") for cell in CELLS])
        chart.set(ylim=(len(FACTORS) - 0.5, -0.5), xlabel="Cell")
    return figure


def effects_table(results: Results) -> prose.Text:
    rows, lines = results.tables["effects"], []
    for (_, row), (_, ratio) in zip(rows.iterrows(), kl_ratios(results).iterrows(), strict=True):
        kl = prose.gap(ratio).removeprefix("+")
        levels = f"`{row.factor}`: `{row['first']}` or `{row.second}`"
        lines.append([levels, prose.gap(row), prose.verdict(row), kl])
    header = ["Factor", "Score, first minus second [95%]", "Verdict", "KL, first ÷ second"]
    first = rows.iloc[0]
    about = f"From {first.runs} runs, with a margin of ±{prose.number(first.margin)}."
    return prose.paragraphs(
        prose.table(header, lines), about + f" Note: {first.note}." * bool(first.note)
    )


def interactions_table(results: Results) -> prose.Text:
    return prose.table(
        ["One or more of these pairs", "Change in the effect [95%]", "Verdict"],
        (
            [f"{row.factor}; {row.confused_with}", prose.gap(row), prose.verdict(row)]
            for _, row in results.tables["interactions"].iterrows()
        ),
    )


def favoured(results: Results) -> prose.Text:
    """Each factor at the level whose runs scored more, however slightly."""
    rows = results.tables["effects"]
    if results.config(next(iter(CELLS)))["stop_after"]:
        return prose.Text("*No settings are favoured: these runs stopped early in their schedule.*")
    if rows.difference.isna().any():
        return prose.Text(f"*No settings are favoured: {rows.note.iloc[0]}.*")
    lines = []
    for _, row in rows.iterrows():
        first, second = FACTORS[row.factor]
        level = second if row.difference < 0 else first
        clear = row.p_corrected < stats.ALPHA  # the best of eight leads is often luck
        lines.append([f"`{row.factor} = {level!r}`", "clear" if clear else "may be luck"])
    return prose.table(["Favoured", "Its lead"], lines)


def published(study: Study | None = None) -> Results:
    results = load_published(study or STUDY)
    assert results is not None
    return results


def confirmation(results: Results) -> prose.Text:
    """`favoured` against the defaults: `per_step`, or cell 00 where the settings are not ours."""
    defaults, runs = published(reward_scaling.STUDY).only(["per_step"]), results.summary
    tested = "favoured" in results.arms
    if tested and results.config("favoured") == defaults.config("per_step") | FAVOURED:
        question = Comparison("favoured", "per_step", main=True)
        runs = pd.concat([runs, defaults.summary])
        about = "`per_step` is the published arm with every default, and had no part in that."
    elif tested and "cell_00" in results.arms:
        question, about = Comparison("favoured", "cell_00"), "`cell_00` has every default."
    else:
        return prose.how_to_run(results, ["cell_00", "favoured"])

    question = replace(question, note=interim_note(STUDY, results, ["favoured"]))
    if (margin := results.manifest["changes"].get("margin")) is None:
        question = replace(question, margin=np.inf, margin_share=MARGIN_SHARE)
    else:
        question = replace(question, margin=margin)
    settings = ", ".join(f"`{name} = {level!r}`" for name, level in FAVOURED.items())
    return prose.paragraphs(
        f"The arm `favoured` has {settings}, as the published cells chose. {about}",
        prose.sentence(compare_arms(runs, [question]).iloc[0]),
    )


def in_brief(results: Results) -> prose.Text:
    """A line for each interval that excludes zero, the largest first, and a bound on the rest."""
    rows, lines = results.tables["effects"], []
    one_sided = rows[(rows.low > 0) | (rows.high < 0)]
    for _, row in one_sided.sort_values("difference", key=abs, ascending=False).iterrows():
        better, worse = row["first"], row.second
        if row.difference < 0:
            better, worse = worse, better
            row["difference"], row["low"], row["high"] = -row.difference, -row.high, -row.low
            row["verdict"] = row.verdict.replace("worse", "better")
        levels = f"`{row.factor}`: `{better}` rather than `{worse}`"
        lines.append(f"- {levels} is **{prose.verdict(row)}**, {prose.gap(row)}.")
    if len(rest := rows.drop(one_sided.index)):
        names = ", ".join(f"`{name}`" for name in rest.factor)
        bound = np.ceil(rest[["low", "high"]].abs().max(axis=None))
        lines.append(f"- {names}: each interval spans zero, and lies within ±{bound:.0f}.")
    about = (
        f"From {rows.runs.iloc[0]} runs on {prose.task(results)}, whose mean return is "
        f"{prose.number(results.only(list(CELLS)).summary.score.mean())}:"
    )
    return prose.paragraphs(about, "\n".join(lines))


def libraries() -> prose.Text:
    """Our published runs, beside what other libraries report."""
    ours = {
        "[at its defaults](01_reward_scaling.ipynb)": (reward_scaling.STUDY, "per_step"),
        "at the favoured settings": (STUDY, "favoured"),
    }
    rows = []
    for label, (study, arm) in ours.items():
        if len(scores := published(study).scores(arm).dropna()):
            measured = [prose.number(scores.mean()), len(scores), "late training episodes"]
            rows.append([f"This one, {label}", walker.BASE.env_id, *measured])
    rows += [[name, *row] for name, row in LIBRARIES.items()]
    return prose.table(["PPO", "Task", "Mean return", "Seeds", "Measured on"], rows)


# The main results are the eight effects on the score, with the error taken from within the cells,
# and a tenth of the mean score as their margin.
STUDY = Study(
    name="ppo_details",
    arms=ARMS,
    comparisons=[],
    quick_arms=list(CELLS),
    factors=FACTORS,
    figures={"effects": effects, "every_run": every_run},
    metrics={
        "log_kl": log_kl,
        "episode_length": metrics.episode_length,
        "reward_per_step": metrics.reward_per_step,
    },
    telling=[Series("approx_kl")],
    series=["episode_return", "episode_length", "approx_kl"],
)
