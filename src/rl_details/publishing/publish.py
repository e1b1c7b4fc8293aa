"""Moving finished runs into `figures/`, and refreshing all that is made from them."""

import itertools
import shutil
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import nbformat
from nbclient import NotebookClient

from rl_details.experiments import experiment
from rl_details.experiments.study import Study
from rl_details.experiments.tabulate import analysed
from rl_details.publishing import kernel, pages, queue
from rl_details.results import Results
from rl_details.results.blocks import joined
from rl_details.results.store import FORMAT_VERSION
from rl_details.runs.cache import Entry
from rl_details.runs.paths import cache_folder, checkout, published_data
from rl_details.studies import overview
from rl_details.studies.catalog import STUDIES, notebooks


def merge(study: Study, runs: str | Path | None, data: Path) -> list[str]:
    """Add each finished block that follows on from its arm's published seeds, and name them.

    A block that holds all of an arm's seeds, or the first under new settings, replaces the arm.
    """
    cache, folder = cache_folder(runs), data / study.name
    results = Results.load(folder) if folder.exists() else Results({"arms": {}}, {})
    _store_cached_runs(study, results, cache)
    merged, used = [], []
    for path in queue.finished_blocks(study, cache):
        block = Results.load(path)
        (arm,) = block.arms
        if arm not in study.arms or not (seeds := queue.seeds_held(study, block, arm)):
            print(f"Left out {path}: the study no longer has that arm, with those settings.")
            continue
        planned, held = study.arms[arm].seed_range(), queue.seeds_held(study, results, arm)
        if seeds == set(planned):
            held = set()
        if seeds - held != set(planned[len(held) :][: len(seeds - held)]):
            print(f"Left out {path}: its seeds are not the next that {arm} needs.")
            continue
        used.append(path)
        if seeds <= held:
            continue
        if not held:
            results = results.only([other for other in results.arms if other != arm])
            tables = {n: t for n, t in results.tables.items() if n not in study.simulated_tables}
            results = replace(results, tables=tables)
            _copy_attachments(path, folder)
        tables = {name: table[~table.seed.isin(held)] for name, table in block.tables.items()}
        results = joined(results, replace(block, tables=tables), list(study.arms))
        merged.append(f"{arm} (seeds {min(seeds - held)} to {max(seeds)})")
    if results.arms:
        manifest = results.manifest | {"format_version": FORMAT_VERSION}
        analysed(study, replace(results, manifest=manifest)).save(folder)
    for path in used:
        shutil.rmtree(path)
    return merged


def _store_cached_runs(study: Study, published: Results, cache: Path) -> None:
    """Make blocks of what `make reproduce PROFILE=full` has trained with today's code."""
    requests = experiment.choose(study, profile="full", runs=cache).requests()
    entries = Entry.each(cache, [config for config, _ in requests])
    for arm, entry, (config, seeds) in zip(study.arms, entries, requests, strict=True):
        if not all(map(entry.holds, seeds)):
            seeds = seeds[len(queue.seeds_held(study, published, arm)) :]
        if found := list(itertools.takewhile(bool, map(entry.load, seeds))):
            queue.store(study, arm, config, list(filter(None, found)), cache)


def _copy_attachments(block: Path, folder: Path) -> None:
    for attached in block.glob("*/"):
        shutil.copytree(attached, folder / attached.name, dirs_exist_ok=True)


def draw_figures(folder: Path) -> None:
    """Every figure, from the published data."""
    folder.mkdir(parents=True, exist_ok=True)
    overview.figure(overview.gather()).save(folder / "overview.png")
    for study in STUDIES.values():
        if results := experiment.load_published(study):
            experiment.save_figures(study, results, folder)
            study.draw_attached(published_data() / study.name, folder)


def store_outputs(path: Path) -> None:
    """Run a notebook in place, keeping nothing that depends on the machine or the time."""
    notebook = nbformat.read(path, as_version=4)
    with kernel.client_options() as options:
        NotebookClient(notebook, record_timing=False, coalesce_streams=True, **options).execute()
    notebook.metadata = {
        "kernelspec": notebook.metadata.kernelspec,
        "language_info": {"name": "python"},
    }
    nbformat.write(notebook, path)


def publish(names: Iterable[str], runs: str | None) -> None:
    if not (root := checkout()):
        raise ValueError("Publishing needs a checkout of the repository, not an installed package")
    for name in names:
        merged = merge(STUDIES[name], runs, published_data())
        print(f"{name}: {', '.join(merged) or 'no new seeds are finished'}")
    draw_figures(published_data().parent)
    everything = overview.gather()
    for page in pages.paths(root):
        page.write_text(pages.refreshed(page, everything), encoding="utf-8")
    for path in notebooks().values():
        store_outputs(path)
