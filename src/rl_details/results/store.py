"""A study's tables, and the plain files that hold them."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from io import StringIO
from pathlib import Path
from typing import Any, NamedTuple, Self

import pandas as pd

from rl_details.results import folders
from rl_details.results.names import known

FORMAT_VERSION = 2
TEXT = ["arm", "baseline", "task", "run", "source", "factor", "first", "second", "confused_with"]
FORMULA = r"'*[=+\-@\t\r]"  # how a cell begins that a spreadsheet would compute
# From 3.1 on, pandas reads every digit unasked, and warns of this option.
OLDER_PANDAS = [int(part) for part in pd.__version__.split(".")[:2]] < [3, 1]
EVERY_DIGIT = {"float_precision": "round_trip"} if OLDER_PANDAS else {}


class NewerFormatError(ValueError):
    """Stored results that only a later release can read."""


def check_format(about: dict[str, Any], path: Path, newest: int = FORMAT_VERSION) -> None:
    if about["format_version"] > newest:
        raise NewerFormatError(
            f"{path} has format_version {about['format_version']}, and this release reads up to "
            f"{newest}. Upgrade rl-details to open it."
        )


def own_manifest(arms: dict[str, Any]) -> dict[str, Any]:
    """That of a user's own question."""
    about = {"format_version": FORMAT_VERSION, "study": "own", "profile": "full", "changes": {}}
    return about | {"arms": arms}


class Series(NamedTuple):
    """A column of a table with several rows a run, and the column that orders those."""

    name: str
    table: str = "curves"
    by: str = "step"


@dataclass(frozen=True, repr=False)
class Results:
    """``summary``, ``curves``, ``comparisons`` and any tables of the study's own."""

    manifest: dict[str, Any]
    tables: dict[str, pd.DataFrame]

    def __repr__(self) -> str:
        return f"<Results: {len(self.summary)} runs of {', '.join(self.arms)}>"

    @property
    def summary(self) -> pd.DataFrame:
        return self.tables["summary"]

    @property
    def curves(self) -> pd.DataFrame:
        return self.tables["curves"]

    @property
    def comparisons(self) -> pd.DataFrame:
        return self.tables["comparisons"]

    @property
    def arms(self) -> list[str]:
        return list(self.manifest["arms"])

    @property
    def tasks(self) -> list[str]:
        """Empty unless the runs are on several."""
        return list(self.summary.task.unique()) if "task" in self.summary else []

    def on(self, task: str) -> Self:
        """One task's rows."""
        known("task", task, self.tasks)
        own = {name: t[t.task == task] for name, t in self.tables.items() if "task" in t}
        own = {name: table.drop(columns="task") for name, table in own.items()}
        return replace(self, tables=self.tables | own)

    def config(self, arm: str) -> dict[str, Any]:
        return self.manifest["arms"][known("arm", arm, self.arms)]["config"]

    def scores(self, arm: str, metric: str = "score") -> pd.Series:
        """A value per seed."""
        known("arm", arm, self.arms)
        known("metric", metric, list(self.summary))
        return self.summary[self.summary.arm == arm].set_index("seed")[metric]

    def processors(self, arm: str) -> list[str]:
        return re.split(r", (?![^()]*\))", self.manifest["arms"][arm]["cpu"])

    def series(self, arm: str, name: str, table: str = "curves", by: str = "step") -> pd.DataFrame:
        """A row per step, a column per seed."""
        rows = self.tables[known("table", table, self.tables)]
        known("arm", arm, self.arms)
        known("series", name, list(rows))
        rows = rows if len(rows) else rows.astype({by: float})  # every run diverged
        return rows[rows.arm == arm].pivot(index=by, columns="seed", values=name).astype(float)

    def comparison(
        self, arm: str, baseline: str, metric: str = "score", first_seed: int = 0
    ) -> pd.Series | None:
        rows = self.comparisons
        rows = rows[(rows.arm == arm) & (rows.baseline == baseline) & (rows.metric == metric)]
        rows = rows[rows.first_seed == first_seed]
        return rows.iloc[0] if len(rows) else None

    def only(self, arms: Sequence[str]) -> Self:
        """These arms alone."""
        kept = {arm: self.manifest["arms"][known("arm", arm, self.arms)] for arm in arms}
        tables = dict(self.tables)
        for column in ["arm", "baseline"]:
            tables |= {name: t[t[column].isin(arms)] for name, t in tables.items() if column in t}
        return replace(self, manifest=self.manifest | {"arms": kept}, tables=tables)

    @property
    def question(self) -> Any:
        """What was asked, without what may change when it is asked again."""
        if "question" in self.manifest:
            return self.manifest["question"]
        about = {name: self.manifest.get(name) for name in ["study", "profile", "changes"]}
        arms = {arm: entry or {} for arm, entry in self.manifest["arms"].items()}
        return about | {"arms": {a: [e.get("config"), e.get("seeds")] for a, e in arms.items()}}

    def save(self, folder: str | Path, force: bool = False) -> None:
        """Without ``force``, only our own unchanged files from the same question are replaced."""
        with folders.writing(folder, self.question, force) as new:
            self.write(new)

    def write(self, folder: Path) -> None:
        """Into a folder that `folders.writing` has given."""
        for name, table in self.tables.items():
            without_formulas(table).to_csv(folder / f"{name}.csv", index=False, lineterminator="\n")
        (folder / "manifest.json").write_bytes(json.dumps(self.manifest, indent=1).encode() + b"\n")

    @classmethod
    def load(cls, folder: str | Path) -> Self:
        path = Path(folder) / "manifest.json"
        if not path.exists():
            raise ValueError(f"No results are stored in {folder}: it has no manifest.json")
        manifest = json.loads(path.read_text(encoding="utf-8"))
        check_format(manifest, path)
        tables = {file.stem: _read(file) for file in sorted(path.parent.glob("*.csv"))}
        if manifest["format_version"] == 1:  # every comparison was paired, and on every seed
            old = tables["comparisons"]
            tables["comparisons"] = old.assign(
                method="paired", first_seed=0, baseline_seeds=old.seeds
            )
        return cls(manifest, tables)


def without_formulas(table: pd.DataFrame) -> pd.DataFrame:
    """With an apostrophe before any text that a spreadsheet would take for a formula."""
    return _with_text_changed(table, f"^({FORMULA})", r"'\1")


def _with_text_changed(table: pd.DataFrame, pattern: str, new: str) -> pd.DataFrame:
    table = table.copy()
    for name in table.select_dtypes(exclude=["number", "bool"]):
        texts = [text for text in table[name].unique() if isinstance(text, str)]
        if changed := {t: re.sub(pattern, new, t) for t in texts if re.match(pattern, t)}:
            table[name] = table[name].replace(changed)
    return table


def _read(source: Path | StringIO) -> pd.DataFrame:
    text = dict.fromkeys([*TEXT, "note"], str)
    table = pd.read_csv(source, dtype=text, keep_default_na=False, na_values=[""], **EVERY_DIGIT)
    return _with_text_changed(table.fillna({"note": ""}), f"^'({FORMULA})", r"\1")


def as_stored(name: str, table: pd.DataFrame) -> pd.DataFrame:
    """The table as it reads back. Five digits suit the long tables, at a third of the size."""
    nine = name.endswith(("comparisons", "effects", "interactions", "tasks"))
    digits = None if name in ("summary", "aggregates") else "%.9g" if nine else "%.5g"
    return _read(StringIO(without_formulas(table).to_csv(index=False, float_format=digits)))
