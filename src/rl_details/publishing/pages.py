"""The tables of the README and the docs that are written from the studies and their data."""

import re
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

import pandas as pd

from rl_details.experiments.experiment import load_published
from rl_details.present import prose
from rl_details.runs import identity
from rl_details.runs.paths import published_data
from rl_details.studies import overview, ppo_details
from rl_details.studies.catalog import STUDIES
from rl_details.studies.overview import Everything

GENERATED = re.compile(r"(<!-- generated: (\w+) -->\n).*?(?=<!-- end -->)", re.S)


def advice(everything: Everything) -> prose.Text:
    return overview.table(everything, folder="notebooks/")


def factorial(_: Everything) -> prose.Text:
    return ppo_details.in_brief(ppo_details.published())


def settings(_: Everything) -> prose.Text:
    """A row for each learner, task and length of training, with what its arms have in common."""
    groups = defaultdict(list)
    for name, study in STUDIES.items():
        for arm in study.arms.values():
            groups[name, type(arm.config), arm.config.env_id, arm.config.total_steps].append(arm)
    rows = []
    for (name, kind, task, steps), arms in groups.items():
        first, *others = (identity.describe(arm.config) for arm in arms)
        usual = identity.describe(kind(env_id=task, total_steps=steps))
        shared = [
            f"`{field}={value}`"
            for field, value in first.items()
            if value != usual[field] and all(other[field] == value for other in others)
        ]
        rows.append([f"`{name}`", f"`{first['learner']}`", task, f"{steps:,}", ", ".join(shared)])
    return prose.table(["Study", "Learner", "Task", "Steps", "Not the default, in every arm"], rows)


def plan(_: Everything) -> prose.Text:
    """Every main comparison, whether or not it has been run."""
    rows = []
    for study in STUDIES.values():
        for main in [comparison for comparison in study.comparisons if comparison.main]:
            arms = [study.arms[main.arm], study.arms[main.baseline]]
            seeds = [[s for s in arm.seed_range() if s >= main.first_seed] for arm in arms]
            spans = " against ".join(dict.fromkeys(f"{own[0]} to {own[-1]}" for own in seeds))
            names = f"`{main.arm}` − `{main.baseline}`"
            margin = f"{main.margin:g}".replace("inf", "a tenth")
            rows.append([main.label, names, prose.metric_name(main.metric), spans, margin])
        if study.factors:
            seeds_in_all = [seed for arm in study.cells.values() for seed in arm.seed_range()]
            label = f"Each of the {len(study.factors)} factors of `{study.name}`"
            spans = f"{min(seeds_in_all)} to {max(seeds_in_all)}, in {len(study.cells)} cells"
            rows.append([label, "its first level − its second", "score", spans, "a tenth"])
    return prose.table(["Question", "Difference", "Metric", "Seeds", "Margin, at most"], rows)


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
        inputs = f"{int(row.inputs):,}" + " steps" * (row.check == "probe")
        library = f"{row.library} {row.version}"
        rows.append([library, row.subject, f"`{row.check}`", inputs, verdict])
    return prose.table(["Library", "Code", "Check", "Inputs", "Verdict"], rows)


TABLES: dict[str, Callable[[Everything], str]] = {
    table.__name__: table for table in [advice, factorial, settings, plan, costs, scoreboard]
}


def paths(root: Path) -> list[Path]:
    return [root / "README.md", *sorted((root / "docs").glob("*.md"))]


def refreshed(page: Path, everything: Everything) -> str:
    """A page's text, with each table written anew under its ``<!-- generated: name -->``."""
    text = page.read_text(encoding="utf-8")
    return GENERATED.sub(lambda match: f"{match[1]}{TABLES[match[2]](everything)}\n", text)
