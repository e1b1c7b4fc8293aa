"""Executed notebooks as one page that needs no network and no scripts."""

import base64
import re
from collections.abc import Sequence
from html import escape
from importlib.resources import files
from pathlib import Path
from typing import Any

import nbformat

from rl_details.present import prose
from rl_details.publishing.markup import MARKDOWN, code_colors, highlighted
from rl_details.runs.paths import published_data

LEFT_OUT = {"notebook-only", "injected-parameters"}  # tags of cells
# Where a notebook's name does not spell its topic.
TOPICS = {
    "returns_to_go": "Returns-to-go",
    "off_policy": "Off-policy",
    "audit_your_code": "Audit",
    "ppo_details": "PPO's details",
    "ppo_in_one_page": "PPO in one page",
}
# A click checks the box, and the style sheet then fills the screen with the image.
ENLARGEABLE = r'<label class=figure><input type=checkbox aria-label="Enlarge">\g<0></label>'


def _output(output: Any) -> str:
    if output.output_type == "stream":
        return f"<pre>{escape(output.text)}</pre>" if output.name == "stdout" else ""
    data = output.get("data", {})
    text = escape(data.get("text/plain", ""))
    if "image/png" in data:
        return f'<img alt="{text}" src="data:image/png;base64,{escape(data["image/png"])}">'
    if "text/markdown" not in data:
        return f"<pre>{text}</pre>"
    if data["text/markdown"].startswith(f"*{prose.DID_NOT_RUN}"):  # the rest is for a notebook
        return f"<p><em>{prose.DID_NOT_RUN}</em></p>"
    return MARKDOWN.render(data["text/markdown"])


def _cell(cell: Any) -> str:
    if LEFT_OUT.intersection(cell.metadata.get("tags", [])):
        return ""
    if cell.cell_type == "markdown":
        return MARKDOWN.render(cell.source)
    code = f"<pre class=code><code>{highlighted(cell.source)}</code></pre>"
    if not cell.outputs:  # the code is all that it has to show
        return code
    return f"<details><summary>Code</summary>{code}</details>{''.join(map(_output, cell.outputs))}"


def _embedded(match: re.Match[str]) -> str:
    image = (published_data().parent / match[1]).read_bytes()
    return f'src="data:image/gif;base64,{base64.b64encode(image).decode()}"'


def _style() -> str:
    layout = files(__package__).joinpath("report.css").read_text()
    light = f"@media not (prefers-color-scheme: dark) {{{code_colors('default')}}}"
    return f"{layout}{light}@media (prefers-color-scheme: dark) {{{code_colors('github-dark')}}}"


def write(notebooks: Sequence[Path], target: Path) -> Path:
    links, sections = [], []
    for path in notebooks:
        cells, name = nbformat.read(path, as_version=4).cells, path.stem[3:]
        topic = TOPICS.get(name, name.replace("_", " ").capitalize())
        links.append(f'<a href="#{escape(path.stem)}">{escape(topic)}</a>')
        sections.append(f'<section id="{escape(path.stem)}">{"".join(map(_cell, cells))}</section>')
    body = re.sub(r'href="(\d\d_\w+)\.ipynb"', r'href="#\1"', "\n".join(sections))
    body = re.sub(r'src="\.\./figures/([\w.]+\.gif)"', _embedded, body)
    body = re.sub(r'<a href="(?:\.\./|#[A-Z])[^"]*">(.*?)</a>', r"\1", body)  # only good in Jupyter
    body = re.sub("<img [^>]*>", ENLARGEABLE, body)
    target.write_text(
        '<!doctype html><html lang="en"><meta charset="utf-8"><title>rl-details</title>'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"<style>{_style()}</style><nav>{''.join(links)}</nav><main>{body}</main></html>",
        encoding="utf-8",
    )
    return target
