"""`rl-details compare`."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option


def compare(
    arms: Annotated[
        list[str],
        Argument(help="name=folder or name=glob for each arm; or one table: arm, seed, score."),
    ],
    score: Annotated[
        list[str] | None, Option(help="Its column or tag. Repeat it if the arms' names differ.")
    ] = None,
    step: Annotated[list[str] | None, Option(help="A table's column of steps.")] = None,
    baseline: Annotated[str | None, Option(help="An arm.", show_default="the last")] = None,
    paired: Annotated[bool, Option("--paired", help="Pair runs by their seeds.")] = False,
    margin: Annotated[float, Option(help="A difference too small to care about.")] = 0.0,
    lower_is_better: Annotated[bool, Option("--lower-is-better", help="As for a cost.")] = False,
    as_json: Annotated[bool, Option("--json", help="Print the comparisons as a list.")] = False,
    out: Annotated[Path | None, Option(help="A folder for figures, tables and data.")] = None,
    decimal: Annotated[str | None, Option(help="A CSV's decimal mark.")] = None,
    encoding: Annotated[str, Option(help="A CSV's text encoding.")] = "utf-8",
) -> None:
    """Is the difference between your runs real, or is it the seeds?"""
    from rl_details.answers.reports import Answer, check_out
    from rl_details.results.files import compare_files, named_paths

    if out:
        check_out(out)
    results = compare_files(
        named_paths(arms), score=score or (), step=step or (), baseline=baseline, paired=paired,
        margin=margin, higher_is_better=not lower_is_better, decimal=decimal, encoding=encoding,
    )  # fmt: skip
    answer = Answer(results)
    print(answer.runs(), end="\n\n", file=sys.stderr if as_json else sys.stdout)
    print(answer.to_json() if as_json else repr(answer).replace("−", "-"))
    if out and not answer.save(out):
        print(
            f"Wrote the tables to {out}, but no figures: those need `pip install matplotlib`.",
            file=sys.stderr,
        )
