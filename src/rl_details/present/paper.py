"""Fitting a figure to a paper's column, and putting its fonts in an SVG file."""

import base64
import copy
import io
import math
import textwrap

from fontTools import subset
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont
from matplotlib.text import Text
from matplotlib.ticker import FixedLocator

POINTS = 8  # the size of text; a note is one smaller, and the title one larger
PANEL = 2.6  # inches that a panel needs, at least
LETTER = 0.58 / 72  # inches that an average letter takes, per point of its size


def narrowed(figure: Figure, width: float) -> Figure:
    """A copy this many inches wide, with its panels in more rows and its text at print size."""
    if not PANEL <= width <= 20:
        raise ValueError(f"width must be from {PANEL} to 20 inches, not {width!r}")
    figure = copy.deepcopy(figure)
    places = {ax: spec for ax in figure.axes if (spec := ax.get_subplotspec())}
    columns = min(next(iter(places.values())).get_geometry()[1], int(width / PANEL))
    rows = math.ceil(len(places) / columns)
    grid = figure.add_gridspec(rows, columns)
    for text in figure.findobj(Text):
        text.set_fontsize(POINTS)
    for i, ax in enumerate(places):
        ax.set_subplotspec(grid[i])
        ax.tick_params(labelsize=POINTS, labelleft=True)
        _wrap(ax.xaxis.label, width / columns - 0.5)
        _wrap(ax.yaxis.label, 1.8)
        heading = _filled(ax.get_title("left"), width / columns - 0.6, POINTS)
        ax.set_title(heading, loc="left", fontsize=POINTS)
        names = [label.get_text() for label in ax.get_xticklabels()]
        longest = max((len(line) for name in names for line in name.splitlines()), default=0)
        crowded = len(names) * longest * POINTS * LETTER > width / columns - 0.6
        if crowded and isinstance(ax.xaxis.get_major_locator(), FixedLocator):
            ax.tick_params(axis="x", labelrotation=90)

    title, note = figure.texts[:2]
    title.set_fontsize(POINTS + 1)
    note.set_fontsize(POINTS - 1)
    lines = _wrap(title, 0.92 * width) + _wrap(note, width)  # bold letters are wider
    listed = [ax.get_yticks() for ax in places if ax.yaxis_inverted()]  # a row for each item
    panel = max([2.2, *(0.6 + 0.3 * len(items) for items in listed)])
    figure.set_size_inches(width, panel * rows + 0.14 * lines)
    return figure


def _filled(text: str, inches: float, points: float) -> str:
    return textwrap.fill(text, int(inches / (points * LETTER)))


def _wrap(text: Text, inches: float) -> int:
    text.set_text(_filled(text.get_text(), inches, float(text.get_fontsize())))
    return text.get_text().count("\n") + 1


def with_fonts(svg: str) -> str:
    """With the letters that it uses embedded as TrueType, so that it looks the same anywhere."""
    faces = []
    for weight in ["normal", "bold"]:
        options = subset.Options(drop_tables=["FFTM", "MATH", "GSUB", "GPOS"])
        path = findfont(FontProperties(family="DejaVu Sans", weight=weight))
        font = subset.load_font(str(path), options)
        subsetter = subset.Subsetter(options)
        subsetter.populate(text=svg)
        subsetter.subset(font)
        subset.save_font(font, file := io.BytesIO(), options)
        source = f"url(data:font/ttf;base64,{base64.b64encode(file.getvalue()).decode()})"
        faces.append(f"@font-face{{font-family:'DejaVu Sans';font-weight:{weight};src:{source}}}")
    return svg.replace("</style>", "".join(faces) + "</style>", 1)
