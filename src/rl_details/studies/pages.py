"""The tables of the README and the docs that are written from `figures/data/`."""

import re
from collections.abc import Callable

import pandas as pd

from rl_details.runs.paths import published_data
from rl_details.studies import overview, prose
from rl_details.studies.catalog import STUDIES, notebooks
from rl_details.studies.overview import Everything

GENERATED = re.compile(r"(?<=<!-- generated -->\n).*(?=<!-- end -->)", re.S)


def headlines(everything: Everything) -> prose.Text:
    """The main comparisons."""
    rows = []
    for study, detail, row in overview.rows(everything):
        if row.kind == "main":
            link = f"[{detail.label}](notebooks/{notebooks()[study].name})"
            rows.append([link, overview.effect(detail, row), row.seeds, row.verdict])
    header = ["Detail", "With it, minus without [95% interval]", "Seeds", "Verdict"]
    return prose.table(header, rows)


def costs(everything: Everything) -> prose.Text:
    """What each study's runs took. A run that two studies share counts in both."""
    rows, missing = [], []
    for name, results in everything.items():
        arms = results.manifest["arms"].values()
        minutes = sum(arm["cpu_seconds"] for arm in arms) / 60
        each = (cpu for arm in arms for cpu in re.split(r"(?<=\)), ", arm["cpu"]))
        cpus = "; ".join(dict.fromkeys(each))
        rows.append([f"`{name}`", len(arms), len(results.summary), f"{minutes:.0f}", cpus])
        missing += [f"`{arm}`" for arm in STUDIES[name].arms if arm not in results.arms]
    return prose.paragraphs(
        prose.table(["Study", "Arms", "Runs", "CPU minutes", "Processor"], rows),
        f"Defined, but without published runs: {', '.join(missing)}." * bool(missing),
    )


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
    "README.md": headlines,
    "docs/method.md": costs,
    "docs/audit.md": scoreboard,
}
