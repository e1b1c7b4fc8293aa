"""From per-seed scores to the rows of comparisons.csv."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd

from rl_details import stats
from rl_details.studies.study import Comparison

COLUMNS = [
    *["arm", "baseline", "metric", "seeds", "arm_mean", "baseline_mean"],
    *["difference", "low", "high"],
    *["probability_of_improvement", "probability_low", "probability_high"],
    *["p_value", "p_corrected", "margin", "kind", "verdict", "note"],
]
NEVER = "the detail never came into play"


def compare_arms(summary: pd.DataFrame, comparisons: Sequence[Comparison]) -> pd.DataFrame:
    """A row for each comparison whose arms and metric are there. Main ones are Holm-corrected."""
    present = [c for c in comparisons if {c.arm, c.baseline} <= set(summary.arm)]
    found = [_compare(summary, c) for c in present if c.metric in summary]
    tested = [(row, gap) for row, gap in found if gap and np.isfinite(gap.p_value)]
    main = [row for row, _ in tested if row["kind"] == "main"]
    for row, corrected in zip(main, stats.holm([row["p_value"] for row in main]), strict=True):
        row["p_corrected"] = corrected
    for row, gap in tested:
        row["verdict"] = gap.verdict_at(row.setdefault("p_corrected", gap.p_value))
    return pd.DataFrame([row for row, _ in found], columns=COLUMNS)


def _compare(
    summary: pd.DataFrame, comparison: Comparison
) -> tuple[dict[str, Any], stats.Difference | None]:
    both = summary[summary.arm.isin([comparison.arm, comparison.baseline])]
    shared = both[both.seed.duplicated(keep=False)]  # one arm may have more seeds by design
    table = both.pivot(index="seed", columns="arm", values=comparison.metric)
    pairs = table.dropna()
    x, y = pairs[comparison.arm], pairs[comparison.baseline]
    row = asdict(comparison) | {
        "seeds": len(pairs),
        "arm_mean": x.mean(),
        "baseline_mean": y.mean(),
        "kind": "main" if comparison.main else "exploratory",
        "verdict": "inconclusive",
        "note": "",
    }
    if comparison.needs and not both[comparison.needs].any():
        return row | {"note": f"{NEVER}: there were no {comparison.needs}"}, None
    if pairs.empty:
        return row | {"note": "no seed has a score in both arms"}, None

    higher = comparison.higher_is_better
    gap = stats.paired_difference(x, y, margin=comparison.margin, higher_is_better=higher)
    better, worse = (x, y) if higher else (y, x)
    row |= asdict(gap)
    row["probability_of_improvement"] = stats.probability_of_improvement(better, worse)
    notes = []
    if len(pairs) == 1:
        notes.append("no interval is possible with a single seed")
    else:
        row["probability_low"], row["probability_high"] = stats.probability_interval(better, worse)
    if unpaired := shared.seed.nunique() - len(pairs):
        notes.append(f"{unpaired} more seeds lack a score in one arm or both")
    return row | {"note": "; ".join(notes)}, gap
