"""`rl-details runs`."""

from typing import Annotated

from typer import Option

Runs = Annotated[str, Option(help="The run cache.", show_default="runs")]


def list_runs(
    prune: Annotated[bool, Option("--prune", help="Delete what is stale.")] = False, runs: Runs = ""
) -> None:
    """List what the run cache holds."""
    import pandas as pd

    from rl_details.runs import listing
    from rl_details.runs.paths import cache_folder

    root = cache_folder(runs)
    if prune:
        print(f"Removed {len(listing.prune(root))} stale entries.")
    rows = listing.survey(root)
    print(pd.DataFrame(rows).to_string(index=False) if rows else f"Nothing is cached in {root}.")
