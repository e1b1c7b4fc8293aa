"""Markdown from text, numbers and code."""

import ast
import inspect
import math
import re
import textwrap
from collections.abc import Callable, Iterable, Sequence
from typing import Any


class Text(str):
    """Markdown that a notebook renders."""

    def _repr_markdown_(self) -> str:
        return str(self)

    def __repr__(self) -> str:
        return str(self)


def literal(value: Any) -> str:
    """A user's text, safe to put in Markdown."""
    return re.sub(r"[^A-Za-z0-9 .,=-]", lambda match: f"&#{ord(match[0])};", str(value))


def code(label: str) -> str:
    """A user's label as a Markdown code span, whatever it holds."""
    fence = "`" * (max(map(len, re.findall("`+", label)), default=0) + 1)
    space = " " * ("`" in label)
    return f"{fence}{space}{' '.join(label.splitlines())}{space}{fence}"


def number(value: float, sign: str = "") -> str:
    """Three significant digits, or more where the whole part has more."""
    if not math.isfinite(value):
        return "none"
    if 0 < abs(value) < 1e-4:
        return f"{value:{sign}.3g}".replace("-", "−")
    decimals = min(5, max(0, 2 - math.floor(math.log10(abs(value))))) if value else 0
    return f"{value:{sign}z.{decimals}f}".replace("-", "−")


def table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> Text:
    lines = [header, ["---"] * len(header), *rows]
    return Text("\n".join(f"| {' | '.join(map(str, line))} |" for line in lines))


def paragraphs(*parts: str) -> Text:
    return Text("\n\n".join(part for part in parts if part))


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
