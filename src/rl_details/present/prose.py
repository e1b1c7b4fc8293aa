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
from rl_details.results import Results
from rl_details.results.agreement import INSIDE, Agreement, agreement
from rl_details.results.comparisons import INTERIM

METRICS = {
    "curve_mean": "mean over the whole curve",
    "final_loss": "final loss",
    "episode_length": "episode length",
    "reward_per_step": "reward per step",
    "last_third": "return in the last third",
    "low_miss": "miss of the lower targets",
    "timeout_surprise": "size of the advantage at a timeout",
}


class Text(str):
    """Markdown that a notebook renders."""

    def _repr_markdown_(self) -> str:
        return str(self)

    def __repr__(self) -> str:
        return str(self)


def literal(value: Any) -> str:
    """A user's text, safe to put in Markdown."""
    return re.sub(r"[^A-Za-z0-9 .,=-]", lambda match: f"&#{ord(match[0])};", str(value))


def code(label: str) -> str:
    """A user's label as a Markdown code span, whatever it holds."""
    fence = "`" * (max(map(len, re.findall("`+", label)), default=0) + 1)
    space = " " * ("`" in label)
    return f"{fence}{space}{' '.join(label.splitlines())}{space}{fence}"


def number(value: float, sign: str = "") -> str:
    """Three significant digits, or more where the whole part has more."""
    if not math.isfinite(value):
        return "none"
    if 0 < abs(value) < 1e-4:
        return f"{value:{sign}.3g}".replace("-", "−")
    decimals = min(5, max(0, 2 - math.floor(math.log10(abs(value))))) if value else 0
    return f"{value:{sign}z.{decimals}f}".replace("-", "−")


def table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> Text:
    lines = [header, ["---"] * len(header), *rows]
    return Text("\n".join(f"| {' | '.join(map(str, line))} |" for line in lines))


def paragraphs(*parts: str) -> Text:
    return Text("\n\n".join(part for part in parts if part))


def source(function: Callable[..., Any], start: str = "") -> Text:
    """A function's code, without its docstring, or from the line that begins with ``start``."""
    code = textwrap.dedent(inspect.getsource(function))
    lines, definition = code.splitlines(), ast.parse(code).body[0]
    assert isinstance(definition, ast.FunctionDef)
    body = definition.body[0].lineno - 1
    if start:
        first = [line.strip().startswith(start) for line in lines].index(True, body)
        lines[:first] = [f"def {definition.name}(...):", "    ...  # checks and set-up"]
    elif ast.get_docstring(definition):
        del lines[body : definition.body[0].end_lineno]
    return Text("\n".join(["```python", *lines, "```"]))


def metric_name(metric: str) -> str:
    name = re.sub(r"eval_(\d+)", r"return on \1-step episodes", METRICS.get(metric, metric))
    return re.sub(r"steps_to_(\d+)", r"steps to a return of \1", name)


def gap(row: pd.Series) -> str:
    """A difference with its interval."""
    interval = f" [{number(row.low)}, {number(row.high)}]" if np.isfinite(row.low) else ""
    return number(row.difference, "+") + interval


def seed_counts(row: pd.Series, unit: str = "") -> str:
    """The arm's seeds, and the baseline's if it has another number."""
    other = f"against {row.baseline_seeds}" if row.seeds != row.baseline_seeds else ""
    interim = "so far" if INTERIM in row.note else ""
    return " ".join(filter(None, [str(row.seeds), other, unit, interim]))


def _note(row: pd.Series) -> str:
    """Without what `seed_counts` has said."""
    return str(row.note).removesuffix(INTERIM).removesuffix("; ")


def verdict(row: pd.Series) -> str:
    """With Holm's p-value beside a main result that does not survive that correction."""
    if row.verdict in ("better", "worse", "interact") and row.p_corrected >= stats.ALPHA:
        return f"{row.verdict}, but not after Holm's correction (p = {row.p_corrected:.2f})"
    return str(row.verdict)


def _from_seed(row: pd.Series) -> str:
    return f", from seed {row.first_seed} on" if row.first_seed else ""


def finding(
    results: Results, arm: str, baseline: str, metric: str = "score", first_seed: int = 0
) -> Text:
    """What one comparison's interval supports, and no more."""
    row = results.comparison(arm, baseline, metric, first_seed)
    if row is None:
        return Text(f"`{arm}` against `{baseline}`, {metric_name(metric)}: not part of this run.")
    return sentence(row)


def sentence(row: pd.Series, markdown: bool = True) -> Text:
    """A row of comparisons.csv in words."""
    arm, baseline = (code(name) if markdown else name for name in (row.arm, row.baseline))
    names, bold = f"{arm} against {baseline}, {metric_name(row.metric)}", "**" * markdown
    if np.isnan(row.difference):
        return Text(f"{names}: {row.note}, so there is no interval.")
    opening = (
        f"{names}{_from_seed(row)}: {number(row.arm_mean)} against {number(row.baseline_mean)}, "
        f"a difference of {bold}{number(row.difference, '+')}{bold}"
    )
    if np.isnan(row.low):
        return Text(f"{opening}; {row.note}.")
    seeds = seed_counts(row, "paired seeds" if row.method == "paired" else "seeds")
    interval = f"95% interval {number(row.low)} to {number(row.high)}, {seeds}"
    if row.kind == "exploratory":
        interval += ", exploratory"
    still_open = f"That is {bold}inconclusive{bold}"
    if row.verdict == "equivalent":
        margin = float(f"{row.margin:.3g}")
        judged = f"They are {bold}equivalent{bold}, to within the margin of ±{margin:g}."
    elif row.verdict != "inconclusive":
        judged = f"{arm} is {verdict(row).replace(row.verdict, bold + row.verdict + bold, 1)}."
    elif row.low > 0 or row.high < 0:  # format 1 judged by the corrected p-value
        judged = f"{still_open} once corrected for the study's other main comparisons."
    else:
        judged = f"{still_open}: it rules out only differences outside the interval."
    return Text(f"{opening} ({interval}). {judged}" + f" Note: {_note(row)}." * bool(_note(row)))


def findings(results: Results, *comparisons: Sequence[Any]) -> Text:
    """`finding` for each of those comparisons that this run holds."""
    held = [finding(results, *c) for c in comparisons if results.comparison(*c) is not None]
    return paragraphs(*held) or Text("*These runs hold no pair of arms to compare here.*")


DID_NOT_RUN = "These arms did not run."


def how_to_run(results: Results, arms: Collection[str]) -> Text:
    """The line that stands in for whatever needs arms that did not run."""
    names = ", ".join(f'"{arm}"' for arm in arms)
    profile = ' and `profile = "quick"`' if results.manifest.get("profile") == "published" else ""
    return Text(
        f"*{DID_NOT_RUN} To run them, set `arms = [{names}]`{profile} in the parameters, "
        "and unset any setting that they vary.*"
    )


class Section(list[Any]):
    """Texts and figures that a notebook shows one under another."""

    def _ipython_display_(self) -> None:
        from IPython.display import display

        display(*self)


def section(
    results: Results,
    arms: Collection[str],
    *parts: Any,
    beside: Collection[str] = (),
    reading: str = "",
) -> Section:
    """The parts or, if none of ``arms`` ran, one line that says how to run them.

    Arms that only stand ``beside`` the others do not count. A typed ``reading`` of the published
    runs is shown with those alone.
    """
    if not (set(arms) - set(beside)) & set(results.arms):
        return Section([how_to_run(results, list(dict.fromkeys([*beside, *arms])))])
    published = results.manifest["profile"] == "published" and set(arms) <= set(results.arms)
    shown = Section()
    for part in [*parts, reading if published else ""]:
        if not isinstance(part, str):
            shown.append(part)
        elif part:
            shown.append(part if isinstance(part, Text) else Text(inspect.cleandoc(part)))
    return shown


def task(results: Results, arms: Collection[str] = ()) -> str:
    """The environments of these arms, as far as they ran."""
    held = [arm for arm in arms or results.arms if arm in results.arms]
    return " and ".join(dict.fromkeys(literal(results.config(arm)["env_id"]) for arm in held))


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
    if (rows := rows[rows.arm.isin(arms)] if arms else rows).empty:
        return Text("*These runs hold no pair of arms to compare.*")
    return table(
        ["Comparison", "Metric", "Seeds", "Difference [95%]", "P(better)", "Kind", "Verdict"],
        (
            [
                f"`{row.arm}` − `{row.baseline}`",
                *[metric_name(row.metric) + _from_seed(row), seed_counts(row), gap(row)],
                f"{row.probability_of_improvement:.2f}".replace("nan", "none"),
                row.kind,
                verdict(row) + f" ({_note(row)})" * bool(_note(row)),
            ]
            for _, row in rows.iterrows()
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


PROFILES = {
    "published": "These are the published runs.",
    "full": "These runs were trained here, under the `full` profile.",
    "quick": "These runs were trained here, under the `quick` profile.",
    "smoke": "These `smoke` runs only exercise the code. Read nothing into their numbers.",
}
TOO_FEW = " They are too few and too short to settle a close question."


def diverged(summary: pd.DataFrame) -> str:
    return f"{int(summary.diverged.sum())} of {len(summary)} runs diverged."


def provenance(results: Results) -> Text:
    """What these runs are, how many failed, and whether they agree with the published ones."""
    if not results.arms:
        return Text("No runs of this study are published yet.")
    profile, summary = results.manifest["profile"], results.summary
    what = PROFILES[profile]
    if changes := results.manifest["changes"]:
        listed = ", ".join(literal(f"{name}={value}") for name, value in changes.items())
        what += f" Your parameters: {listed}."
    elif profile == "quick":
        what += TOO_FEW
    counts = diverged(summary)
    if unscored := int((summary.score.isna() & ~summary.diverged).sum()):
        counts += f" {unscored} more have no score, because no episode ended in their last tenth."
    if summary.groupby("arm").size().max() == 1:
        counts += " With a single seed, no interval is possible."
    repeated = results.published.arms if results.published else []
    found = {arm: agreement(results, arm) for arm in repeated}
    lines = [_likeness(arm, own) for arm, own in found.items() if not own.identical]
    if same := [f"`{arm}`" for arm, own in found.items() if own.identical]:
        names = f"{', '.join(same)} **{'agrees' if len(same) == 1 else 'agree'}**"
        lines.insert(0, f"{names} with the published runs of the same seeds, digit for digit.")
    return paragraphs(f"{what} {counts}", "\n".join(f"- {line}" for line in lines))


def _likeness(arm: str, found: Agreement) -> str:
    if np.isnan(found.inside):
        return f"`{arm}` has no point to compare with the published runs."
    line = (
        f"`{arm}` **{'agrees' if found.agrees else 'does not agree'}** with the published runs: "
        f"{found.inside:.0%} of its mean curve is inside their range ({INSIDE:.0%} is needed)"
    )
    if names := found.differing or found.judged:
        listed = " and ".join(f"`{name}`" for name in names)
        line += f", and it {'differs from' if found.differing else 'is like'} them in {listed}"
    return line + "."
