"""A part of a notebook that is shown only if its arms ran."""

import ast
import inspect
import textwrap
from collections.abc import Callable, Collection
from typing import Any

from rl_details.answers.text import Text
from rl_details.results import Results

DID_NOT_RUN = "These arms did not run."


def how_to_run(results: Results, arms: Collection[str]) -> Text:
    """The line that stands in for whatever needs arms that did not run."""
    names = ", ".join(f'"{arm}"' for arm in arms)
    profile = ' and `profile = "quick"`' if results.manifest.get("profile") == "published" else ""
    return Text(
        f"*{DID_NOT_RUN} To run them, set `arms = [{names}]`{profile} in the parameters, "
        "and unset any setting that they vary.*"
    )


class Section(list[Any]):
    """Texts and figures that a notebook shows one under another."""

    def _ipython_display_(self) -> None:
        from IPython.display import display

        display(*self)


def section(
    results: Results,
    arms: Collection[str],
    *parts: Any,
    beside: Collection[str] = (),
    reading: str = "",
) -> Section:
    """The parts or, if none of ``arms`` ran, one line that says how to run them.

    Arms that only stand ``beside`` the others do not count. A typed ``reading`` of the published
    runs is shown with those alone.
    """
    if not (set(arms) - set(beside)) & set(results.arms):
        return Section([how_to_run(results, list(dict.fromkeys([*beside, *arms])))])
    published = results.manifest["profile"] == "published" and set(arms) <= set(results.arms)
    shown = Section()
    for part in [*parts, reading if published else ""]:
        if not isinstance(part, str):
            shown.append(part)
        elif part:
            shown.append(part if isinstance(part, Text) else Text(inspect.cleandoc(part)))
    return shown


def source(function: Callable[..., Any], start: str = "") -> Text:
    """A function's code, without its docstring, or from the line that begins with ``start``."""
    code = textwrap.dedent(inspect.getsource(function))
    lines, definition = code.splitlines(), ast.parse(code).body[0]
    assert isinstance(definition, ast.FunctionDef)
    body = definition.body[0].lineno - 1
    if start:
        first = [line.strip().startswith(start) for line in lines].index(True, body)
        lines[:first] = [f"def {definition.name}(...):", "    ...  # checks and set-up"]
    elif ast.get_docstring(definition):
        del lines[body : definition.body[0].end_lineno]
    return Text("\n".join(["```python", *lines, "```"]))
