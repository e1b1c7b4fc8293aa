"""Every finding on one page."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from rl_details import stats
from rl_details.experiments import experiment, notebook, parameters
from rl_details.experiments.tabulate import INTERIM
from rl_details.present import plots, prose
from rl_details.results import Results
from rl_details.results.comparisons import Comparison
from rl_details.studies.catalog import STUDIES, notebooks, presented

PARAMETERS = ("profile", "workers", "scheduler", "runs", "out")
Everything = Mapping[str, Results]


def gather(**given: Any) -> dict[str, Results]:
    """Every study's results under one profile. With ``out``, the figure is saved there."""
    for name in given:
        parameters.known("parameter", name, PARAMETERS)
    out = experiment.checked_out(given.pop("out", None))
    chosen = {
        name: experiment.choose(replace(STUDIES[name], simulated_tables={}), **given)
        for name in presented()
    }
    everything = {name: one.results() for name, one in chosen.items()}
    if out:
        out.mkdir(parents=True, exist_ok=True)
        figure(everything).save(out / "overview.png")
    return everything


def from_notebook(namespace: Mapping[str, Any]) -> dict[str, Results]:
    with notebook.brief_errors():
        return gather(**notebook.parameters(namespace, PARAMETERS))


def rows(everything: Everything) -> Iterator[tuple[str, Comparison, pd.Series]]:
    """Each labelled comparison that was run, with its study's name."""
    for study, results in everything.items():
        for detail in STUDIES[study].comparisons:
            row = results.comparison(detail.arm, detail.baseline, detail.metric, detail.first_seed)
            if detail.label and row is not None:
                yield study, detail, row


def figure(everything: Everything) -> plots.Sheet:
    note = (
        "Bars: 95% intervals. Verdicts: from the interval of the difference between the arms. "
        "Filled: a main comparison, fixed before its runs. Hollow: exploratory."
    )
    shown = list(rows(everything))
    with plots.style():
        title = "How often does a run with the detail beat a run without it?"
        sheet, (ax,) = plots.sheet(title, note, (1, 1), height=1 + 0.25 * len(shown))
        for y, (study, _, row) in enumerate(shown):
            if list(everything).index(study) % 2:
                ax.axhspan(y - 0.5, y + 0.5, color="#F3F3F3", linewidth=0, zorder=0)
            color = {"better": plots.RIGHT, "worse": plots.FAULTY}.get(row.verdict, plots.GREY)
            ax.plot([row.probability_low, row.probability_high], [y, y], color=color, clip_on=False)
            face = color if row.kind == "main" else "white"
            ax.plot(
                row.probability_of_improvement, y, "o", color=color, mfc=face, ms=7, clip_on=False
            )
            verdict = row.verdict if np.isfinite(row.low) else "no interval"
            ax.text(1.03, y, f"{verdict}; seeds: {seeds(row)}", va="center", color=color)
        ax.axvline(0.5, color=plots.INK, linewidth=0.8, linestyle="--", zorder=1)
        ax.set_yticks(range(len(shown)), [detail.label for _, detail, _ in shown])
        ax.set(xlim=(0, 1), ylim=(len(shown) - 0.5, -0.5))
        ax.set_xlabel("Probability of improvement (0.5 is a coin toss)")
    return sheet


def effect(detail: Comparison, row: pd.Series) -> str:
    return f"{prose.gap(row)} {detail.unit}" if np.isfinite(row.difference) else row.note


def seeds(row: pd.Series) -> str:
    return prose.seed_counts(row) + (" so far" if INTERIM in row.note else "")


def table(everything: Everything) -> prose.Text:
    """A row per study: its leading comparison, when the detail matters, and what to do."""
    lines: dict[str, list[str]] = {}
    for study, detail, row in rows(everything):
        topic = STUDIES[study].advice
        assert topic is not None
        link = f"[{topic.title}]({notebooks()[study].name})"
        found = f"{detail.label}: **{row.verdict}**, {effect(detail, row)}; seeds: {seeds(row)}"
        lines.setdefault(study, [link, found, topic.when_it_matters, topic.what_to_do])
    return prose.table(["Detail", "Effect [95%]", "When it matters", "What to do"], lines.values())


def effects(everything: Everything) -> prose.Text:
    """The figure's comparisons, in their own units."""
    return prose.table(
        ["Comparison", "Effect [95%]", "Seeds", "Kind", "Verdict"],
        (
            [detail.label, effect(detail, row), seeds(row), row.kind, prose.verdict(row)]
            for _, detail, row in rows(everything)
        ),
    )


def control(everything: Everything, splits: int = 2000) -> prose.Text:
    """How often two random groups of one arm's seeds seem to differ."""
    scores, rows = everything["reward_scaling"].scores("per_step").dropna().to_numpy(), []
    shuffled = np.random.default_rng(0).permuted(np.tile(scores, (splits, 1)), axis=1)
    for n in [n for n in (3, 5, 10) if 2 * n <= len(scores)]:
        x, y = shuffled[:, :n], shuffled[:, n : 2 * n]
        means = np.sort([x.mean(axis=1), y.mean(axis=1)], axis=0)
        by_eye = np.mean(means[1] > 1.2 * means[0])
        verdicts = [stats.unpaired_difference(*pair).verdict for pair in zip(x, y, strict=True)]
        rows.append([n, f"{by_eye:.1%}", f"{np.mean(np.not_equal(verdicts, 'inconclusive')):.1%}"])
    if not rows:
        return prose.Text("This needs at least 6 seeds of `per_step`.")
    return prose.paragraphs(
        f"The {len(scores)} seeds of `per_step`, split at random {splits} times:",
        prose.table(["Seeds a side", "Found by eye", "Found by the 95% interval"], rows),
    )
