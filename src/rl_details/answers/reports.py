"""The answer to a user's own question: in sentences, as a table and as a figure.

Only the figure needs matplotlib.
"""

import json
from abc import ABC, abstractmethod
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from rl_details import stats
from rl_details.answers import sentences, tables
from rl_details.answers.text import literal, number, paragraphs
from rl_details.results import Results, tasks

if TYPE_CHECKING:
    from rl_details.sheet import Sheet

COMMON = "each as a share of its mean absolute score"
UNRANKED = "the arms ran on different tasks, so they are not ranked"
COLUMN = 3.25  # inches


def check_out(folder: Path) -> None:
    """Refuse a folder in which `Report.save` would write over anything but an earlier answer."""
    if folder.exists() and not folder.is_dir():
        raise ValueError(f"{folder} is a file, not a folder")
    manifest = folder / "manifest.json"
    if manifest.exists() and '"study": "own"' in manifest.read_text(errors="replace"):
        return
    ours = "manifest summary curves comparisons effects interactions table figure figure_column"
    if taken := [path for name in ours.split() for path in folder.glob(f"{name}.*")]:
        raise ValueError(f"{taken[0]} is not from an earlier answer. Choose another folder.")


@dataclass(frozen=True, repr=False)
class Report(ABC):
    results: Results

    def __repr__(self) -> str:
        return "\n".join(self._lines(markdown=False))

    def _repr_markdown_(self) -> str:
        return paragraphs(*self._lines(markdown=True))

    @property
    def curves(self) -> pd.DataFrame:
        return self.results.curves

    @abstractmethod
    def _lines(self, markdown: bool) -> list[str]: ...

    @property
    @abstractmethod
    def table(self) -> tables.Table: ...

    @property
    @abstractmethod
    def figure(self) -> "Sheet": ...

    def save(self, folder: str | Path) -> bool:
        """Write the data, the table and the figure in every format. False if no figure can be."""
        check_out(folder := Path(folder))
        self.results.save(folder, force=True)
        for suffix in ["md", "csv", "tex"]:
            self.table.save(folder / f"table.{suffix}")
        if not find_spec("matplotlib"):
            return False
        figure = self.figure
        for suffix in ["png", "pdf", "svg"]:
            figure.save(folder / f"figure.{suffix}")
        figure.save(folder / "figure_column.pdf", width=COLUMN)
        return True


@dataclass(frozen=True, repr=False)
class Answer(Report):
    """Each arm against the baseline."""

    @property
    def comparisons(self) -> pd.DataFrame:
        return self.results.comparisons

    @property
    def difference(self) -> pd.Series:
        """The first row of comparisons.csv: ``.difference``, ``.low``, ``.high``, ``.verdict``."""
        return self.comparisons.iloc[0]

    @property
    def table(self) -> tables.Table:
        titles = {"task": "Task", "arm": "Arm", "baseline": "Baseline"}
        return tables.for_paper(
            self.comparisons, titles | {"seeds": "Runs", "baseline_seeds": "Baseline runs"}
        )

    @property
    def figure(self) -> "Sheet":
        from rl_details import sheet
        from rl_details.answers import figures

        with sheet.style():
            return figures.comparison(self.results)

    def seeds_needed(self, gap: float, *, power: float = 0.8, arm: str | None = None) -> int:
        """How many seeds an arm would detect a true ``gap``: over tasks, on the common scale."""
        rows = self.comparisons if arm is None else self.comparisons[self.comparisons.arm == arm]
        if rows.empty:
            raise ValueError(f"{arm!r} is not among the arms that are compared with the baseline")
        row = rows.iloc[0]
        paired, found = row.method == "paired", []
        for part in [self.results.on(task) for task in self.results.tasks] or [self.results]:
            both = pd.concat([part.scores(a, row.metric) for a in (row.arm, row.baseline)], axis=1)
            both = both.dropna() if paired else both
            if both.count().all():
                scores = [own.dropna().reset_index(drop=True) for _, own in both.items()]
                found.append(tasks.on_common_scale(scores) if self.results.tasks else scores)
        x, y = (pd.concat([own[i] for own in found], axis=1).dropna().mean(axis=1) for i in (0, 1))
        return stats.seeds_needed(x.to_numpy(), y.to_numpy(), gap, power=power, paired=paired)

    def to_json(self) -> str:
        """The rows of comparisons.csv, as a list."""
        rows = self.comparisons.astype(object).where(self.comparisons.notna(), None)
        return json.dumps(rows.to_dict("records"), indent=2)

    def runs(self) -> str:
        """For runs read from files: what was taken as a run, its length and its score."""
        summary, lines = self.results.summary, []
        width = summary.run.str.len().max()
        by = ["arm", "task"] if self.results.tasks else ["arm"]
        for key, own in summary.groupby(by, sort=False):
            sources = " or ".join(own.source.dropna().unique())
            lines.append(f"{' on '.join(key)}: {len(own)} run{'s' * (len(own) > 1)}, {sources}")
            for run in own.itertuples():
                unit = "points" if self.results.manifest["arms"][run.arm]["numbered"] else "steps"
                length = f"{run.steps:>12,.12g} {unit}" * bool(summary.points.max() > 1)
                score = "LEFT OUT" if pd.isna(run.score) else f"score {run.score:.6g}"
                note = f"  ({run.note})" * bool(run.note)
                lines.append(f"  {run.run:<{width}}{length}  {score}{note}")
        return "\n".join(lines)

    def _lines(self, markdown: bool) -> list[str]:
        lines, text = [], literal if markdown else str
        for _, row in self.comparisons.iterrows():
            shown = row.copy()
            shown["note"], task = text(row.note), row.get("task")
            line: str = sentences.sentence(shown, markdown)
            if row.note.startswith(UNRANKED):
                line = f"{line.partition(', a difference of')[0]}; {shown.note}."
            elif row.verdict == "inconclusive" and row.kind == "main" and row.low < row.high:
                line += f" {self._to_settle(row)}"
            where = f"Over all tasks, {COMMON}: " if task == tasks.ALL else f"On {text(task)}: "
            lines.append(where * bool(task) + line)
        return lines

    def _to_settle(self, row: pd.Series) -> str:
        gap = max(abs(row.difference), row.margin) or (row.high - row.low) / 4
        return (
            f"About {self.seeds_needed(gap, arm=row.arm):,} fresh runs an arm would detect a true "
            f"difference of {number(gap)} four times in five."
        )


@dataclass(frozen=True, repr=False)
class Effects(Report):
    """What a factorial found."""

    @property
    def effects(self) -> pd.DataFrame:
        return self.results.tables["effects"]

    @property
    def interactions(self) -> pd.DataFrame:
        return self.results.tables["interactions"]

    @property
    def table(self) -> tables.Table:
        titles = {"factor": "Factor", "first": "First", "second": "Second"}
        return tables.for_paper(self.effects, titles)

    @property
    def figure(self) -> "Sheet":
        from rl_details import sheet
        from rl_details.answers import figures

        with sheet.style():
            return figures.effects(self.effects)

    def _lines(self, markdown: bool) -> list[str]:
        text, first = literal if markdown else str, self.effects.iloc[0]
        metric = text(sentences.metric_name(first.metric))
        about = f"Each factor's first level minus its second, in {metric}, from {first.runs} runs"
        about += f" over all tasks, {COMMON}" * bool(self.results.tasks)
        lines = [f"{about}." + f" Note: {text(first.note)}." * bool(first.note)]
        lines.append(self.table.markdown() if markdown else repr(self.table))
        pairs = self.interactions.fillna({"confused_with": ""})
        for _, row in pairs.iterrows():
            others = f", which cannot be told from {text(row.confused_with)}"
            result = f"{sentences.gap(row)}, {sentences.verdict(row)}"
            lines.append(f"{text(row.factor)}{others * bool(row.confused_with)}: {result}.")
        if len(pairs):
            lines.insert(2, "Interactions, as the change in one factor's effect with the other:")
        return lines
