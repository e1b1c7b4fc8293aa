"""`rl-details runs`."""

from typing import Annotated

import typer
from typer import Option

Runs = Annotated[str, Option(help="The run cache.", show_default="runs")]
Prune = Annotated[
    bool, Option("--prune", help="List what this installation cannot use, and offer to delete it.")
]
Yes = Annotated[bool, Option("--yes", help="With --prune: delete it without asking.")]


def list_runs(prune: Prune = False, yes: Yes = False, runs: Runs = "") -> None:
    """List what the run cache holds."""
    import pandas as pd

    from rl_details.runs import listing
    from rl_details.runs.paths import cache_folder

    if yes and not prune:
        raise ValueError("--yes answers the question of --prune: give both")
    root = cache_folder(runs)
    rows = [row for row in listing.survey(root) if not prune or listing.is_unusable(row)]
    if not rows:
        print(f"Nothing to delete in {root}." if prune else f"Nothing is cached in {root}.")
        return
    print(pd.DataFrame(rows).to_string(index=False))
    if not prune:
        return
    print(f"This installation cannot use these. Another that shares {root} may.")
    try:
        agreed = yes or typer.confirm(f"Delete these {len(rows)} entries?")
    except typer.Abort:  # nobody is there to answer
        agreed = False
    if agreed:
        deleted = sum(listing.delete(root / row["key"]) for row in rows)
        print(f"Deleted {deleted}." + (" The rest are in use." if deleted < len(rows) else ""))
    else:
        print("Nothing was deleted. --yes deletes them without asking.")
