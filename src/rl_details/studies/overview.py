"""Every finding on one page."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from rl_details import stats
from rl_details.experiments import experiment, notebook, parameters
from rl_details.experiments.study import Advice
from rl_details.present import plots, prose
from rl_details.results import Results
from rl_details.results.comparisons import Comparison
from rl_details.studies.catalog import STUDIES, notebooks

PARAMETERS = ("profile", "workers", "scheduler", "runs", "out")
Everything = Mapping[str, Results]


def gather(**given: Any) -> dict[str, Results]:
    """The results of each study that has advice. With ``out``, the figure is saved there."""
    for name in given:
        parameters.known("parameter", name, PARAMETERS)
    out = experiment.checked_out(given.pop("out", None))
    chosen = {
        name: experiment.choose(replace(study, simulated_tables={}), **given)
        for name, study in STUDIES.items()
        if study.advice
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


def headlines(everything: Everything) -> list[tuple[str, Comparison, pd.Series]]:
    """Those of `rows` that each study's advice rests on, in its order."""
    held = {(study, detail.label): (study, detail, row) for study, detail, row in rows(everything)}
    shown = []
    for study in everything:
        advice = _advice(study)
        for headline in advice.headlines:
            label = headline if (study, headline) in held else advice.stand_ins.get(headline, "")
            if (study, label) in held:
                shown.append(held[study, label])
    return shown


def _advice(study: str) -> Advice:
    advice = STUDIES[study].advice
    assert advice is not None
    return advice


def provenance(everything: Everything) -> prose.Text:
    """What all these runs are, in a line. Each study's own page says more."""
    (profile,) = {results.manifest["profile"] for results in everything.values()}
    counts = prose.diverged(pd.concat(results.summary for results in everything.values()))
    return prose.Text(f"{prose.PROFILES[profile]}{prose.TOO_FEW * (profile == 'quick')} {counts}")


def figure(everything: Everything) -> plots.Sheet:
    note = (
        "Bars: the 95% intervals that decide the verdicts. Green: the margin. Filled: a main "
        "comparison, fixed before its runs. Hollow: exploratory. A star: it does not survive "
        "Holm's correction. For a miss or an error, the gain is how much smaller it is."
    )
    shown = headlines(everything)
    with plots.style():
        title = "What does each detail gain?"
        sheet, (ax,) = plots.sheet(title, note, (1, 1), height=1.2 + 0.3 * len(shown))
        ax.set_xscale("symlog", linthresh=30)
        for y, (study, detail, row) in enumerate(shown):
            if list(everything).index(study) % 2:
                ax.axhspan(y - 0.5, y + 0.5, color="#F3F3F3", linewidth=0, zorder=0)
            sign = 1 if detail.higher_is_better else -1
            color = plots.verdict_bar(ax, y, row, 100 * sign / (abs(row.baseline_mean) or np.nan))
            verdict = row.verdict if np.isfinite(row.low) else "no interval"
            star = "*" if prose.verdict(row) != row.verdict else ""
            text = f"{verdict}{star}, {prose.seed_counts(row, 'seeds')}"
            ax.text(1.02, y, text, va="center", color=color, transform=ax.get_yaxis_transform())
        ax.axvline(0, color=plots.INK, linewidth=0.8, linestyle="--", zorder=1)
        ax.set_yticks(range(len(shown)), [detail.label for _, detail, _ in shown])
        limits = ax.get_xlim()
        ticks = [-1000, -100, -20, 0, 20, 100, 1000, 10_000]
        ax.set_xticks(ticks, [f"{tick}%".replace("-", "−") for tick in ticks])
        ax.set(xlim=limits, ylim=(len(shown) - 0.5, -0.5))
        ax.minorticks_off()
        ax.set_xlabel("Gain over the mean without it (logarithmic beyond ±30%)")
    return sheet


def effect(detail: Comparison, row: pd.Series) -> str:
    return f"{prose.gap(row)} {detail.unit}" if np.isfinite(row.difference) else row.note


def table(everything: Everything, folder: str = "") -> prose.Text:
    """A row per study: what to do, when, and what it is worth. Links lead into ``folder``."""
    lines, shown = [], headlines(everything)
    for study in everything:
        advice = _advice(study)
        link = f"[{advice.title}]({folder}{notebooks()[study].name})"
        worth = [_worth(detail, row) for name, detail, row in shown if name == study]
        del worth[1:-1]
        lines.append([link, advice.what_to_do, advice.when_it_matters, " ".join(worth)])
    return prose.table(["Detail", "What to do", "When it matters", "What it is worth"], lines)


def _worth(detail: Comparison, row: pd.Series) -> str:
    about = prose.seed_counts(row, "seeds") + ("" if detail.main else ", exploratory")
    return f"{detail.label}: **{prose.verdict(row)}**, {effect(detail, row)} ({about})."


def effects(everything: Everything) -> prose.Text:
    """Every main comparison, and the exploratory ones that have a label, in their own units."""
    return prose.table(
        ["Comparison", "Effect [95%]", "Seeds", "Kind", "Verdict"],
        (
            [
                detail.label,
                effect(detail, row),
                prose.seed_counts(row),
                row.kind,
                prose.verdict(row),
            ]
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
