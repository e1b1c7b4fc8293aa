"""Every finding on one page."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from rl_details import plots, stats
from rl_details.studies import experiment, parameters, prose
from rl_details.studies.catalog import STUDIES, notebooks
from rl_details.studies.results import Results

PARAMETERS = ("profile", "workers", "scheduler", "runs", "out")
Everything = Mapping[str, Results]


class Detail(NamedTuple):
    label: str
    study: str
    comparison: tuple[str, str, str]  # the right arm, the other, and the metric
    unit: str


DETAILS = [
    Detail(
        "Scaling rewards at every step",
        "reward_scaling",
        ("per_step", "none", "score"),
        "Walker2d return",
    ),
    Detail(
        "Scaling rewards once a batch",
        "reward_scaling",
        ("batch_past", "none", "score"),
        "Walker2d return",
    ),
    Detail(
        "Bootstrapping timeouts, limit 1000",
        "timeouts",
        ("bootstrap", "terminal", "score"),
        "Walker2d return",
    ),
    Detail(
        "Bootstrapping timeouts, limit 200",
        "timeouts",
        ("bootstrap_200", "terminal_200", "eval_1000"),
        "Walker2d return over 1000 steps",
    ),
    Detail(
        "Aligned returns-to-go, Walker2d",
        "returns_to_go",
        ("aligned", "shifted", "score"),
        "miss of the target",
    ),
    Detail(
        "Aligned returns-to-go, 4-step chain",
        "returns_to_go",
        ("chain_aligned", "chain_shifted", "score"),
        "miss of the target",
    ),
    *(
        Detail(
            f"Stored LSTM state, chunks of {n}",
            "recurrent_state",
            (f"stored_{n}", f"zeroed_{n}", "score"),
            "CartPole return",
        )
        for n in (2, 4, 8, 20)
    ),
    Detail(
        "Keeping ended episodes in WIS",
        "off_policy",
        ("wis", "wis_rllib", "score"),
        "error of the estimate",
    ),
    Detail(
        "WIS over ordinary sampling",
        "off_policy",
        ("wis", "ordinary", "score"),
        "error of the estimate",
    ),
]
# When each detail matters, and what to do.
ADVICE = {
    "reward_scaling": (
        "Perhaps where returns are large, and actor and critic share a gradient clip",
        "Divide by the running deviation of the past discounted sum",
    ),
    "timeouts": (
        "Many episodes end at a limit that is not part of the task",
        "Bootstrap from the true last observation",
    ),
    "returns_to_go": (
        "One reward is a large part of the return",
        "Count the current reward, in training and in acting",
    ),
    "recurrent_state": (
        "Chunks are short beside the memory that the task needs",
        "Start each chunk from its stored state, and test that the first ratio is 1",
    ),
    "off_policy": (
        "Episode length depends on the actions",
        "Keep an ended episode's last weight in the normaliser",
    ),
}


def gather(**given: Any) -> dict[str, Results]:
    """Every study's results under one profile. With ``out``, the figure is saved there."""
    for name in given:
        parameters.known("parameter", name, PARAMETERS)
    out = given.pop("out", None)
    chosen = {
        name: experiment.choose(replace(study, simulated_tables={}), **given)
        for name, study in STUDIES.items()
    }
    everything = {name: one.results() for name, one in chosen.items()}
    if out:
        Path(out).mkdir(parents=True, exist_ok=True)
        figure(everything).save(Path(out) / "overview.png")
    return everything


def from_notebook(namespace: Mapping[str, Any]) -> dict[str, Results]:
    return gather(**parameters.from_notebook(namespace, PARAMETERS))


def _rows(everything: Everything) -> Iterator[tuple[Detail, pd.Series]]:
    for detail in DETAILS:
        if (row := everything[detail.study].comparison(*detail.comparison)) is not None:
            yield detail, row


def figure(everything: Everything) -> plots.Sheet:
    note = (
        "Bars: 95% intervals, which treat the arms' runs as unpaired. Verdicts: from the paired "
        "difference in score, Holm-corrected within a study. Filled: a main comparison, fixed "
        "before the runs. Hollow: exploratory."
    )
    rows = list(_rows(everything))
    with plots.style():
        title = "How often does a run with the detail beat a run without it?"
        sheet, (ax,) = plots.sheet(title, note, (1, 1), height=1 + 0.32 * len(rows))
        for y, (_, row) in enumerate(rows):
            color = {"better": plots.RIGHT, "worse": plots.FAULTY}.get(row.verdict, plots.GREY)
            ax.plot([row.probability_low, row.probability_high], [y, y], color=color, clip_on=False)
            face = color if row.kind == "main" else "white"
            ax.plot(
                row.probability_of_improvement, y, "o", color=color, mfc=face, ms=7, clip_on=False
            )
            verdict = row.verdict if np.isfinite(row.low) else "no interval"
            ax.text(1.03, y, f"{verdict}, {row.seeds} seeds", va="center", color=color)
        ax.axvline(0.5, color=plots.INK, linewidth=0.8, linestyle="--", zorder=1)
        ax.set_yticks(range(len(rows)), [detail.label for detail, _ in rows])
        ax.set(xlim=(0, 1), ylim=(len(rows) - 0.5, -0.5))
        ax.set_xlabel("Probability of improvement (0.5 is a coin toss)")
    return sheet


def _effect(detail: Detail, row: pd.Series) -> str:
    return f"{prose.gap(row)} {detail.unit}" if np.isfinite(row.difference) else row.note


def table(everything: Everything) -> prose.Text:
    """Each detail's effect, when it matters, and what to do."""
    rows, advised = [], set()
    for detail, row in _rows(everything):
        advice = ("", "") if detail.study in advised else ADVICE[detail.study]
        advised.add(detail.study)
        verdict = f"**{row.verdict}** ({row.kind}, {row.seeds} seeds)"
        rows.append([detail.label, _effect(detail, row), verdict, *advice])
    return prose.table(["Detail", "Effect [95%]", "Verdict", "When it matters", "What to do"], rows)


def headlines(everything: Everything) -> prose.Text:
    """The main comparisons, for the README."""
    rows = []
    for detail, row in _rows(everything):
        if row.kind == "main":
            link = f"[{detail.label}](notebooks/{notebooks()[detail.study].name})"
            rows.append([link, _effect(detail, row), row.seeds, row.verdict])
    return prose.table(
        ["Detail", "With it, minus without [95% interval]", "Seeds", "Verdict"], rows
    )


def control(everything: Everything, splits: int = 2000) -> prose.Text:
    """How often two random groups of one arm's seeds seem to differ."""
    scores, rows = everything["reward_scaling"].scores("per_step").dropna().to_numpy(), []
    shuffled = np.random.default_rng(0).permuted(np.tile(scores, (splits, 1)), axis=1)
    for n in [n for n in (3, 5, 10) if 2 * n <= len(scores)]:
        x, y = shuffled[:, :n], shuffled[:, n : 2 * n]
        means = np.sort([x.mean(axis=1), y.mean(axis=1)], axis=0)
        by_eye = np.mean(means[1] > 1.2 * means[0])
        verdicts = [stats.paired_difference(*pair).verdict for pair in zip(x, y, strict=True)]
        rows.append([n, f"{by_eye:.1%}", f"{np.mean(np.not_equal(verdicts, 'inconclusive')):.1%}"])
    if not rows:
        return prose.Text("This needs at least 6 seeds of `per_step`.")
    return prose.paragraphs(
        f"The {len(scores)} seeds of `per_step`, split at random {splits} times:",
        prose.table(["Seeds a side", "Found by eye", "Found by the 95% interval"], rows),
    )


def costs(everything: Everything) -> prose.Text:
    """What each study's runs took. A run that two studies share counts in both."""
    rows = []
    for name, results in everything.items():
        arms = results.manifest["arms"].values()
        minutes = sum(arm["cpu_seconds"] for arm in arms) / 60
        cpus = ", ".join(dict.fromkeys(arm["cpu"] for arm in arms))
        rows.append([f"`{name}`", len(arms), len(results.summary), f"{minutes:.0f}", cpus])
    return prose.table(["Study", "Arms", "Runs", "CPU minutes", "Processor"], rows)
