"""A figure that shows itself in a notebook, and saves at the width of a paper's column."""

import base64
import copy
import io
import itertools
import math
import textwrap
from pathlib import Path
from typing import Any

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont
from matplotlib.text import Text
from matplotlib.ticker import FixedLocator
from PIL import Image

POINTS = 8  # the size of text; a note is one smaller, and the title one larger
PANEL = 2.6  # inches that a panel needs, at least
LETTER = 0.58 / 72  # inches that an average letter takes, per point of its size
STYLE: dict[str, Any] = {
    "font.size": 10,
    "axes.titlesize": 10.5,
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#EBEBEB",
    "legend.frameon": False,
    "legend.fontsize": 9,
    "lines.linewidth": 1.8,
    "text.parse_math": False,  # a user's "$" is a dollar sign
    "axes.formatter.use_mathtext": False,
    "pdf.fonttype": 42,  # TrueType, as publishers refuse Type 3
    "svg.fonttype": "none",  # text stays text
    "svg.hashsalt": "rl-details",  # so that a file's bytes repeat
}
UNDATED = {"pdf": {"CreationDate": None}, "svg": {"Date": None}}


def style() -> Any:
    """A context in which a user's own matplotlib settings do not change the figures."""
    return matplotlib.style.context(["default", STYLE])


class Sheet(Figure):
    """A figure that shows itself in a notebook, without pyplot's global state."""

    panel_height: float | None = None  # in inches, when it is laid out for a paper

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._parses_math = matplotlib.rcParams["text.parse_math"]

    def own_style(self) -> Any:
        """Our style, for the ticks that are made as it is drawn. Math stays as it was set."""
        return matplotlib.style.context(["default", STYLE, {"text.parse_math": self._parses_math}])

    def png(self, dpi: int) -> bytes:
        """In 256 colours, which look the same at a third of the size."""
        canvas = FigureCanvasAgg(self)
        own_dpi = self.dpi
        self.set_dpi(dpi)
        with self.own_style():
            pixels, size = canvas.print_to_buffer()  # `savefig` would draw it twice
        self.set_dpi(own_dpi)
        image = Image.frombytes("RGBA", size, pixels).convert("RGB")
        small = io.BytesIO()
        image.quantize(method=Image.Quantize.MAXCOVERAGE).save(small, "png")
        return small.getvalue()

    def save(self, path: str | Path, width: float | None = None) -> None:
        """Write a PNG, PDF or SVG, by the suffix.

        With ``width``, it is laid out anew for a column of that many inches. A PDF or SVG is 5.5
        inches wide unless you say otherwise.
        """
        path = Path(path).expanduser()
        kind = path.suffix.lower().removeprefix(".") or "png"
        if kind == "png" and width is None:
            path.write_bytes(self.png(dpi=130))
            return
        buffer = io.BytesIO()
        with self.own_style():
            figure = narrowed(self, 5.5 if width is None else width)
            figure.savefig(buffer, format=kind, dpi=300, metadata=UNDATED.get(kind))
        data = buffer.getvalue()
        path.write_bytes(with_fonts(data.decode()).encode() if kind == "svg" else data)

    def _repr_png_(self) -> bytes:
        return self.png(dpi=90)

    def _repr_html_(self) -> None:
        return None

    def __repr__(self) -> str:
        return f"<Figure: {self.get_suptitle()}>"


def narrowed(figure: Sheet, width: float) -> Sheet:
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
        if isinstance(ax.xaxis.get_major_locator(), FixedLocator):
            turn_crowded_names(ax, width / columns - 0.6, POINTS)

    title, note = figure.texts[:2]
    title.set_fontsize(POINTS + 1)
    note.set_fontsize(POINTS - 1)
    lines = _wrap(title, 0.92 * width) + _wrap(note, width)  # bold letters are wider
    listed = [ax.get_yticks() for ax in places if ax.yaxis_inverted()]  # a row for each item
    panel = figure.panel_height or max([2.2, *(0.6 + 0.3 * len(items) for items in listed)])
    figure.set_size_inches(width, panel * rows + 0.14 * lines)
    return figure


def turn_crowded_names(ax: Axes, inches: float, points: float) -> None:
    """Stand the names under a panel upright, if neighbours would touch in these ``inches``."""
    names = [label.get_text() for label in ax.get_xticklabels()]
    letters = [max(map(len, name.split("\n"))) for name in names]
    needed = max(((left + right) / 2 for left, right in itertools.pairwise(letters)), default=0)
    if len(names) * needed * points * LETTER > inches:
        ax.tick_params(axis="x", labelrotation=90)


def _filled(text: str, inches: float, points: float) -> str:
    return textwrap.fill(text, int(inches / (points * LETTER)))


def _wrap(text: Text, inches: float) -> int:
    text.set_text(_filled(text.get_text(), inches, float(text.get_fontsize())))
    return text.get_text().count("\n") + 1


def with_fonts(svg: str) -> str:
    """With the letters that it uses embedded as TrueType, so that it looks the same anywhere."""
    from fontTools import subset  # here, as it is slow to load and seldom needed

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
