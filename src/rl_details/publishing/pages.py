"""The tables of the README and the docs that are written from `figures/data/`."""

import re
from collections.abc import Callable

import pandas as pd

from rl_details.experiments.experiment import load_published
from rl_details.present import prose
from rl_details.runs.paths import published_data
from rl_details.studies import overview
from rl_details.studies.catalog import STUDIES
from rl_details.studies.overview import Everything

GENERATED = re.compile(r"(?<=<!-- generated -->\n).*(?=<!-- end -->)", re.S)


def advice(everything: Everything) -> prose.Text:
    return overview.table(everything, folder="notebooks/")


def costs(_: Everything) -> prose.Text:
    """What each study's runs took. A run that two studies share counts in both."""
    rows = []
    for name, study in STUDIES.items():
        results = load_published(study)
        arms = results.manifest["arms"] if results else {}
        minutes = sum(arm["cpu_seconds"] for arm in arms.values()) / 60
        cpus = dict.fromkeys(cpu for arm in arms if results for cpu in results.processors(arm))
        runs = sum(arm["seeds"] for arm in arms.values())
        planned = sum(arm.seeds for arm in study.arms.values())
        counts = [f"{len(arms)} of {len(study.arms)}", f"{runs} of {planned}"]
        rows.append([f"`{name}`", *counts, f"{minutes:.0f}", "; ".join(cpus)])
    header = ["Study", "Arms published", "Runs published", "CPU minutes", "Processor"]
    return prose.table(header, rows)


def scoreboard(_: Everything) -> prose.Text:
    """Each audit of a real library."""
    board = pd.read_csv(published_data() / "audit" / "scoreboard.csv", dtype=str).fillna("")
    rows = []
    for row in board.itertuples():
        faults = ", ".join(f"`{fault}`" for fault in row.faults.split())
        verdict = f"{row.verdict}: {faults}" if faults else row.verdict
        rows.append([f"{row.library} {row.version}", row.subject, f"`{row.check}`", verdict])
    return prose.table(["Library", "Code", "Check", "Verdict"], rows)


BLOCKS: dict[str, Callable[[Everything], str]] = {
    "README.md": advice,
    "docs/method.md": costs,
    "docs/audit.md": scoreboard,
}
