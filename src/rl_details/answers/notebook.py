"""What the notebooks' cells call on, other than plots: findings, source, sliders, exercises."""

import ast
import inspect
import textwrap
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import ipywidgets
import pandas as pd
from IPython import get_ipython
from IPython.display import Markdown, display

from rl_details import plots
from rl_details.answers import sentences
from rl_details.results import Results
from rl_details.results.names import known
from rl_details.sheet import Sheet

WIDGET = "application/vnd.jupyter.widget-view+json"


def set_up() -> None:
    """Our look for figures, and tables whose cells are not cut short."""
    plots.use_style()
    pd.set_option("display.max_colwidth", None, "display.max_rows", 100)
    pd.set_option("display.float_format", "{:g}".format)
    if shell := get_ipython():  # or pyplot, once it is loaded, would store them at thrice the size
        shell.display_formatter.formatters["image/png"].for_type(Sheet, Sheet._repr_png_)


def findings(results: Results, arms: Mapping[str, str], *metrics: str) -> pd.DataFrame:
    """The comparisons among ``arms``, under the reader's names for them. By default, of the score.

    ``results.comparisons`` has the same rows, with every digit and more columns.
    """
    for arm in arms:
        known("arm", arm, results.arms)
    rows = results.comparisons
    for metric in metrics:
        known("metric", metric, list(rows.metric.unique()))
    among = rows.arm.isin(arms) & rows.baseline.isin(arms)
    return readable(rows[among & rows.metric.isin(metrics or ["score"])], arms)


def readable(rows: pd.DataFrame, names: Mapping[str, str]) -> pd.DataFrame:
    """Rows of comparisons.csv, as a table to read."""
    lines = {}
    for i, (_, row) in enumerate(rows.iterrows()):
        arm, baseline = (names.get(name, name) for name in [row.arm, row.baseline])
        metric = sentences.metric_name(row.metric)
        verdict = sentences.verdict(row)
        lines[i] = {
            "Comparison": f"{arm} − {baseline}",
            "Metric": f"{metric}, on fresh seeds" if row.first_seed else metric,
            "Difference [95%]": sentences.gap(row),
            "Seeds": sentences.seed_counts(row, " and "),
            "Kind": row.kind,
            "Verdict": f"{verdict} ({row.note})" if row.note else verdict,
        }
    table = pd.DataFrame.from_dict(lines, orient="index")
    return table.set_index("Comparison").rename_axis(None) if lines else table


def source(function: Callable[..., Any], start: str = "") -> Markdown:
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
    return Markdown("\n".join(["```python", *lines, "```"]))


@contextmanager
def exercise() -> Iterator[None]:
    """Around the check of an exercise, so that Run All goes on while it is unsolved."""
    try:
        yield
    except NotImplementedError:
        print("NOT WRITTEN YET: fill in the function above, and run both cells again.")


def slider(draw: Callable[..., Sheet], **choices: Sequence[Any]) -> None:
    """Redraw a figure as its arguments move. Each starts at its default in ``draw``.

    The first figure goes along as a plain picture, for wherever there is no kernel.
    """
    defaults, controls = inspect.signature(draw).parameters, {}
    for name, options in choices.items():
        value = defaults[name].default
        if isinstance(value, str):
            controls[name] = ipywidgets.Dropdown(options=options, value=value)
        else:
            controls[name] = ipywidgets.SelectionSlider(
                options=sorted({*options, value}), value=value
            )
        controls[name].description = name.replace("_", " ")
        controls[name].style.description_width = "7em"
    first = draw()
    picture = ipywidgets.Image(value=first._repr_png_(), layout={"max_width": "100%"})

    def redraw(change: Any) -> None:
        picture.value = draw(**{name: one.value for name, one in controls.items()})._repr_png_()

    for control in controls.values():
        control.observe(redraw, "value")
    box = ipywidgets.VBox([*controls.values(), picture], layout={"align_items": "flex-start"})
    widget = {"model_id": box.model_id, "version_major": 2, "version_minor": 0}
    display(
        {WIDGET: widget, "image/png": bytes(picture.value), "text/plain": repr(first)}, raw=True
    )
