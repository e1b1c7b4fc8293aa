"""`rl-details probe`."""

from typing import Annotated, Any

import typer
from typer import Argument, Option


def probe(
    command: Annotated[
        list[str], Argument(help="After --, what trains your agent, with {env} for the id.")
    ],
    actions: Annotated[str, Option(help="discrete or continuous.")] = "discrete",
    memory: Annotated[bool, Option("--memory", help="Also test a recurrent agent.")] = False,
    as_json: Annotated[bool, Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Name a training script's faults, from the actions that its agent learns.

    For example: rl-details probe -- python ppo.py --env-id {env}

    Exits 0 for a pass, 1 for a fault, 2 if the script failed, and 3 if it learned too little.
    """
    from rl_details.audit.probing.script import probe_script

    kind: Any = actions
    report = probe_script(command, kind, memory)
    print(report.to_json() if as_json else report)
    raise typer.Exit(3 if report.undecided else 0 if report.passed else 1)
