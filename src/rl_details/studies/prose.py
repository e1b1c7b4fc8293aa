"""Sentences and tables written from the data, so that they stay true under other parameters."""

import ast
import inspect
import math
import re
import textwrap
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from rl_details import stats
from rl_details.studies.results import Results

METRICS = {"score": "score", "curve_mean": "mean over the whole curve", "final_loss": "final loss"}


class Text(str):
    """Markdown that a notebook renders."""

    def _repr_markdown_(self) -> str:
        return str(self)

    def __repr__(self) -> str:
        return str(self)


def literal(value: Any) -> str:
    """A user's text, safe to put in Markdown."""
    return re.sub(r"[^A-Za-z0-9 .,=-]", lambda match: f"&#{ord(match[0])};", str(value))


def number(value: float, sign: str = "") -> str:
    """Three significant digits, or more where the whole part has more."""
    if not math.isfinite(value):
        return "none"
    decimals = min(5, max(0, 2 - math.floor(math.log10(abs(value))))) if value else 0
    return f"{value:{sign}z.{decimals}f}".replace("-", "−")


def table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> Text:
    lines = [header, ["---"] * len(header), *rows]
    return Text("\n".join(f"| {' | '.join(map(str, line))} |" for line in lines))


def paragraphs(*parts: str) -> Text:
    return Text("\n\n".join(part for part in parts if part))


def source(function: Callable[..., Any]) -> Text:
    """A function's code, without its docstring."""
    code = textwrap.dedent(inspect.getsource(function))
    lines, definition = code.splitlines(), ast.parse(code).body[0]
    assert isinstance(definition, ast.FunctionDef)
    if ast.get_docstring(definition):
        del lines[definition.body[0].lineno - 1 : definition.body[0].end_lineno]
    return Text("\n".join(["```python", *lines, "```"]))


def metric_name(metric: str) -> str:
    return METRICS.get(metric) or re.sub(r"eval_(\d+)", r"return on \1-step episodes", metric)


def gap(row: pd.Series) -> str:
    """A difference with its interval."""
    interval = f" [{number(row.low)}, {number(row.high)}]" if np.isfinite(row.low) else ""
    return number(row.difference, "+") + interval


def finding(results: Results, arm: str, baseline: str, metric: str = "score") -> Text:
    """What one comparison's interval supports, and no more."""
    row = results.comparison(arm, baseline, metric)
    names = f"`{arm}` against `{baseline}`, {metric_name(metric)}"
    if row is None:
        return Text(f"{names}: not part of this run.")
    if np.isnan(row.difference):
        return Text(f"{names}: {row.note}, so there is no interval.")
    opening = (
        f"{names}: {number(row.arm_mean)} against {number(row.baseline_mean)}, "
        f"a difference of **{number(row.difference, '+')}**"
    )
    if np.isnan(row.low):
        return Text(f"{opening}; {row.note}.")
    interval = f"95% interval {number(row.low)} to {number(row.high)}, {row.seeds} paired seeds"
    if row.verdict == "equivalent":
        verdict = f"They are **equivalent**, to within the margin of ±{row.margin:g}."
    elif row.verdict != "inconclusive":
        verdict = f"`{arm}` is **{row.verdict}**."
    elif row.low > 0 or row.high < 0:
        verdict = "That is **inconclusive** once corrected for the study's other main comparisons."
    else:
        verdict = "That is **inconclusive**: it rules out only differences outside the interval."
    return Text(f"{opening} ({interval}). {verdict}" + f" Note: {row.note}." * bool(row.note))


def findings(results: Results, *comparisons: Sequence[str]) -> Text:
    """`finding` for each of those comparisons that this run holds."""
    held = [finding(results, *c) for c in comparisons if results.comparison(*c) is not None]
    return paragraphs(*held) or Text("*These results lack the arms for these comparisons.*")


def arms_table(results: Results, arms: Collection[str] = (), metric: str = "score") -> Text:
    rows = []
    for arm in [arm for arm in arms or results.arms if arm in results.arms]:
        scores = results.scores(arm, metric)
        real = scores.dropna()
        spread = [real.mean(), real.std(), stats.iqm(real) if len(real) else np.nan]
        rows.append([f"`{arm}`", len(scores), *map(number, [*spread, real.min(), real.max()])])
    header = ["Arm", "Seeds", f"Mean {metric_name(metric)}", "SD", "IQM", "Lowest", "Highest"]
    return table(header, rows)


def comparisons_table(results: Results, arms: Sequence[str] = ()) -> Text:
    rows = results.comparisons
    return table(
        ["Comparison", "Metric", "Seeds", "Difference [95%]", "P(better)", "Kind", "Verdict"],
        (
            [
                f"`{row.arm}` − `{row.baseline}`",
                *[metric_name(row.metric), row.seeds, gap(row)],
                f"{row.probability_of_improvement:.2f}".replace("nan", "none"),
                row.kind,
                row.verdict + f" ({row.note})" * bool(row.note),
            ]
            for _, row in (rows[rows.arm.isin(arms)] if arms else rows).iterrows()
        ),
    )


def late_means(results: Results, series: dict[str, str], arms: Sequence[str] = ()) -> Text:
    """Logged series, averaged over the seeds and the last tenth of the run."""
    rows = []
    for arm in [arm for arm in arms or results.arms if arm in results.arms]:
        curves = results.curves[results.curves.arm == arm]
        late = curves[curves.step > 0.9 * curves.step.max()]
        rows.append([f"`{arm}`", *(number(late[name].mean()) for name in series)])
    return table(["Last tenth of the run", *series.values()], rows)


def provenance(results: Results) -> Text:
    """What these runs are, how many failed, and whether they agree with the published ones."""
    profile, summary = results.manifest["profile"], results.summary
    what = {
        "published": "These are the published runs.",
        "full": "These runs were trained here at full size.",
        "quick": "These runs were trained here at `quick` size: too few and short to settle it.",
        "smoke": "These `smoke` runs only exercise the code. Read nothing into their numbers.",
    }[profile]
    if changes := results.manifest["changes"]:
        listed = ", ".join(literal(f"{name}={value}") for name, value in changes.items())
        what += f" Your parameters: {listed}."
    counts = f"{int(summary.diverged.sum())} of {len(summary)} runs diverged."
    if unscored := int((summary.score.isna() & ~summary.diverged).sum()):
        counts += f" {unscored} more have no score, because no episode ended in their last tenth."
    if summary.groupby("arm").size().max() == 1:
        counts += " With a single seed, no interval is possible."
    repeated = results.published.arms if results.published else []
    return paragraphs(
        f"{what} {counts}", "\n".join(f"- {_agreement(results, a)}" for a in repeated)
    )


def published_range(results: Results, arm: str, series: str) -> pd.DataFrame:
    """Where 95% of means of this many published seeds fall, at each step that was rerun."""
    assert results.published is not None
    fresh = results.series(arm, series)
    stored = results.published.series(arm, series).reindex(fresh.index).dropna(how="all")
    draws = np.random.default_rng(0).integers(stored.shape[1], size=(2000, fresh.shape[1]))
    means = np.ma.masked_invalid(stored.to_numpy()[:, draws]).mean(axis=2).filled(np.nan)
    spread = pd.DataFrame(means, stored.index)
    return pd.DataFrame(
        {"low": spread.quantile(0.025, axis=1), "high": spread.quantile(0.975, axis=1)}
    )


def _agreement(results: Results, arm: str) -> str:
    assert results.published is not None
    series = "episode_return" if "episode_return" in results.curves else "loss"
    fresh, band = results.series(arm, series), published_range(results, arm, series)
    if band.empty:
        return f"`{arm}` stopped before the first published point."
    fresh = fresh.loc[band.index]
    if fresh.equals(results.published.series(arm, series).reindex_like(fresh)):
        return f"`{arm}` **agrees** with the published runs of the same seeds, digit for digit."
    mean = fresh.mean(axis=1)
    inside = mean.between(band.low, band.high)[mean.notna()].mean()
    return (
        f"`{arm}` **{'agrees' if inside >= 0.7 else 'does not agree'}** with the published runs: "
        f"{inside:.0%} of its mean curve is inside their range, and 70% counts as agreement."
    )
