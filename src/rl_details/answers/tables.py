"""A table for a paper, as Markdown, CSV or LaTeX. Whatever a label holds stays text."""

import re
import unicodedata
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from rl_details.answers import sentences
from rl_details.answers.text import code, number
from rl_details.answers.text import table as markdown_table
from rl_details.results.store import without_formulas

LABELS = ("Task", "Arm", "Baseline", "Factor", "First", "Second")  # the user's own words
LATEX = {
    **{sign: "\\" + sign for sign in "&%$#_{}"},
    **{sign: "{" + sign + "}" for sign in "[]*-`'"},  # no options of \\, and no ligatures
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "−": "$-$",
    "×": r"$\times$",
    **{
        letter: "$\\" + unicodedata.name(letter).split()[-1].lower().replace("amd", "ambd") + "$"
        for letter in "αβγδεζηθικλμνξπρστυφχψω"
    },
}


@dataclass(frozen=True, repr=False)
class Table:
    frame: pd.DataFrame

    def __repr__(self) -> str:
        return self._shown().to_string(index=False)

    def _repr_markdown_(self) -> str:
        return self.markdown()

    def markdown(self) -> str:
        rows = self._shown()
        for name in rows.columns.intersection(LABELS):
            rows[name] = [code(label).replace("|", r"\|") for label in rows[name]]
        return f"{markdown_table(list(rows), rows.to_numpy())}\n"

    def csv(self) -> str:
        """With the interval's ends as two columns, and every digit."""
        return without_formulas(self.frame).to_csv(index=False, lineterminator="\n")

    def latex(self) -> str:
        """A ``tabular``, which needs the package booktabs."""
        rows = self._shown()
        header, *body = (
            " & ".join(re.sub(r"\s+", " ", cell).translate(str.maketrans(LATEX)) for cell in row)
            + r" \\"
            for row in [list(rows), *rows.to_numpy()]
        )
        align = "".join("l" if name in (*LABELS, "Verdict") else "r" for name in rows)
        lines = [rf"\begin{{tabular}}{{{align}}}", r"\toprule", header, r"\midrule", *body]
        return "\n".join([*lines, r"\bottomrule", r"\end{tabular}", ""])

    def save(self, path: str | Path) -> None:
        """In the format of the suffix: ``.md``, ``.csv`` or ``.tex``."""
        formats = {".md": self.markdown, ".csv": self.csv, ".tex": self.latex}
        if (suffix := Path(path).suffix.lower()) not in formats:
            raise ValueError(f"A table is saved as {', '.join(formats)}, not as {str(path)!r}")
        Path(path).write_text(formats[suffix](), encoding="utf-8")

    def _shown(self) -> pd.DataFrame:
        gaps = self.frame.rename(columns=str.lower).apply(sentences.gap, axis=1)
        rows = self.frame.assign(Difference=gaps)
        rows = rows.drop(columns=["Low", "High"]).rename(columns={"Difference": "Difference [95%]"})
        return rows.map(lambda cell: number(cell) if isinstance(cell, float) else str(cell))


def for_paper(rows: pd.DataFrame, titles: dict[str, str]) -> Table:
    """These columns of comparisons.csv or effects.csv, and then the result."""
    titles = titles | {"difference": "Difference", "low": "Low", "high": "High"}
    if (rows.p_corrected > rows.p_value).any():
        titles["p_corrected"] = "p (Holm)"
    titles["verdict"] = "Verdict"
    return Table(rows[[name for name in titles if name in rows]].rename(columns=titles))
