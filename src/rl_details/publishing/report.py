"""Executed notebooks as one page that needs no network and no scripts."""

import base64
import re
from collections.abc import Sequence
from html import escape
from importlib.resources import files
from pathlib import Path
from typing import Any

import nbformat
import pygments
from latex2mathml.converter import convert
from markdown_it import MarkdownIt
from mdit_py_plugins.dollarmath import dollarmath_plugin
from pygments.formatters import HtmlFormatter
from pygments.lexers import PythonLexer

from rl_details.runs.paths import published_data


def _highlighted(code: str, language: str = "python", _: str = "") -> str:
    if language != "python":
        return escape(code)
    return pygments.highlight(code, PythonLexer(), HtmlFormatter(nowrap=True))


def _formula(latex: str, options: dict[str, Any]) -> str:
    return convert(latex, display="block" if options["display_mode"] else "inline")


# Raw HTML is off, so that markup in a parameter stays text.
MARKDOWN = MarkdownIt("commonmark", {"html": False, "highlight": _highlighted}).enable("table")
MARKDOWN.use(dollarmath_plugin, renderer=_formula, allow_digits=False)
# On a narrow screen a table scrolls in its own box.
MARKDOWN.add_render_rule("table_open", lambda *_: "<div class=scroll><table>")
MARKDOWN.add_render_rule("table_close", lambda *_: "</table></div>")


def _output(output: Any) -> str:
    if output.output_type == "stream":
        return f"<pre>{escape(output.text)}</pre>" if output.name == "stdout" else ""
    data = output.get("data", {})
    text = escape(data.get("text/plain", ""))
    if "image/png" in data:
        return f'<img alt="{text}" src="data:image/png;base64,{escape(data["image/png"])}">'
    if "text/markdown" in data:
        return MARKDOWN.render(data["text/markdown"])
    return f"<pre>{text}</pre>"


def _cell(cell: Any) -> str:
    if cell.cell_type == "markdown":
        return MARKDOWN.render(cell.source)
    code = f"<pre class=code><code>{_highlighted(cell.source)}</code></pre>"
    outputs = "".join(map(_output, cell.outputs))
    return f"<details><summary>Code</summary>{code}</details>{outputs}"


def _embedded(match: re.Match[str]) -> str:
    image = (published_data().parent / match[1]).read_bytes()
    return f'src="data:image/gif;base64,{base64.b64encode(image).decode()}"'


def write(notebooks: Sequence[Path], target: Path) -> Path:
    links, sections = [], []
    for path in notebooks:
        cells = nbformat.read(path, as_version=4).cells
        title = escape(cells[0].source.splitlines()[0].lstrip("# "))
        links.append(f'<li><a href="#{path.stem}">{title}</a></li>')
        sections.append(f'<section id="{path.stem}">{"".join(map(_cell, cells))}</section>')
    body = re.sub(r'href="(\d\d_\w+)\.ipynb"', r'href="#\1"', "\n".join(sections))
    body = re.sub(r'src="\.\./figures/([\w.]+\.gif)"', _embedded, body)
    body = re.sub(r'<a href="(?:\.\./|#[A-Z])[^"]*">(.*?)</a>', r"\1", body)  # only good in Jupyter
    style = files(__package__).joinpath("report.css").read_text()
    target.write_text(
        '<!doctype html><html lang="en"><meta charset="utf-8"><title>rl-details</title>'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"<style>{style}{HtmlFormatter().get_style_defs('code')}</style>"
        f"<nav><strong>rl-details</strong><ul>{''.join(links)}</ul></nav><main>{body}</main></html>",
        encoding="utf-8",
    )
    return target
