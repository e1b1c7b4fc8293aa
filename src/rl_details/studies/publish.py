"""Moving finished runs into `figures/`, and refreshing all that is made from them."""

import re
from collections.abc import Iterable
from pathlib import Path

import nbformat
from nbclient import NotebookClient

from rl_details.runs.cache import Entry
from rl_details.runs.paths import cache_folder, checkout, published_data
from rl_details.studies import animation, experiment, kernel, overview, pages, reward_scaling
from rl_details.studies.catalog import STUDIES, notebooks
from rl_details.studies.results import Results
from rl_details.studies.study import Study


def merge(study: Study, runs: str | Path | None, data: Path) -> list[str]:
    """Store the arms that are cached at full size with every seed, and return their names."""
    finished = {}
    requests = experiment.choose(study, profile="full", runs=runs).requests()
    for arm, (config, seeds) in zip(study.arms, requests, strict=True):
        entry = Entry(cache_folder(runs), config)
        found = [run for seed in seeds if (run := entry.load(seed))]
        if len(found) == len(seeds):
            if not all(re.fullmatch("[0-9a-f]{40}", run.origin["commit"]) for run in found):
                raise ValueError(
                    f"{study.name}: {arm} was trained from code that was not committed. Commit, "
                    f"delete {entry.folder}, and train it again."
                )
            finished[arm] = config, found
    if finished:
        folder, results = data / study.name, Results.from_runs(study, "published", finished, {})
        if folder.exists():
            results = Results.load(folder).merged(results, study)
        results.save(folder)
        for arm, (_, found) in finished.items():
            study.attach(arm, found, folder)
    return list(finished)


def draw_figures(folder: Path) -> None:
    """Every figure, from the published data."""
    folder.mkdir(parents=True, exist_ok=True)
    everything = overview.gather(out=folder)
    for name, results in everything.items():
        experiment.save_figures(STUDIES[name], results, folder)
    walks = published_data() / "reward_scaling" / "walks"
    published = everything["reward_scaling"].arms
    colors = {arm: color for arm, color in reward_scaling.VARIANTS.items() if arm in published}
    animation.draw(walks, colors, folder / "reward_scaling_walkers.gif")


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
        print(f"{name}: {', '.join(merged) or 'no arm is finished at full size'}")
    draw_figures(published_data().parent)
    everything = overview.gather()
    for name, block in pages.BLOCKS.items():
        before, after = pages.GENERATED.split((root / name).read_text(encoding="utf-8"))
        (root / name).write_text(f"{before}{block(everything)}\n{after}", encoding="utf-8")
    for path in notebooks().values():
        store_outputs(path)
