"""Where a page's runs came from, and how far they can be trusted."""

import numpy as np
import pandas as pd

from rl_details.answers.text import Text, literal, paragraphs
from rl_details.results import Results
from rl_details.results.agreement import INSIDE, Agreement, agreement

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
