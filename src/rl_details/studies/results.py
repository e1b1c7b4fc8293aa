"""A study's tables, and the plain files that hold them."""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from io import StringIO
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from rl_details.learners.base import Config, section
from rl_details.runs import identity
from rl_details.runs.cache import FORMAT_VERSION, Run, check_format
from rl_details.studies.comparisons import compare_arms
from rl_details.studies.study import Study


@dataclass(frozen=True, repr=False)
class Results:
    """``summary``, ``curves``, ``comparisons`` and any tables of the study's own."""

    manifest: dict[str, Any]
    tables: dict[str, pd.DataFrame]
    published: "Results | None" = None  # those published arms that these runs repeat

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

    def config(self, arm: str) -> dict[str, Any]:
        return self.manifest["arms"][arm]["config"]

    def scores(self, arm: str, metric: str = "score") -> pd.Series:
        """A value per seed."""
        return self.summary[self.summary.arm == arm].set_index("seed")[metric]

    def series(self, arm: str, name: str, table: str = "curves", by: str = "step") -> pd.DataFrame:
        """A row per step, a column per seed."""
        rows = self.tables[table]
        return rows[rows.arm == arm].pivot(index=by, columns="seed", values=name)

    def comparison(self, arm: str, baseline: str, metric: str = "score") -> pd.Series | None:
        rows = self.comparisons
        rows = rows[(rows.arm == arm) & (rows.baseline == baseline) & (rows.metric == metric)]
        return rows.iloc[0] if len(rows) else None

    def only(self, arms: Sequence[str]) -> Self:
        """These arms alone, as far as they are here."""
        tables = dict(self.tables)
        for column in ["arm", "baseline"]:
            tables |= {name: t[t[column].isin(arms)] for name, t in tables.items() if column in t}
        kept = {arm: self.manifest["arms"][arm] for arm in arms if arm in self.arms}
        return replace(self, manifest=self.manifest | {"arms": kept}, tables=tables)

    def beside(self, published: "Results") -> Self:
        """With the published arms whose settings are the same, however soon these stopped."""
        same = [
            arm
            for arm in self.arms
            if arm in published.arms
            and self.config(arm) | {"stop_after": None} == published.config(arm)
        ]
        return replace(self, published=published.only(same) if same else None)

    def merged(self, newer: "Results", study: Study) -> Self:
        """With ``newer``'s arms in place of their namesakes, in the study's order."""
        sources = {arm: newer if arm in newer.arms else self for arm in study.arms}
        parts = [source.only([arm]) for arm, source in sources.items() if arm in source.arms]
        tables = dict(newer.tables)
        for name in ["summary", "curves", *study.run_tables]:
            tables[name] = pd.concat([part.tables[name] for part in parts], ignore_index=True)
        compared = compare_arms(tables["summary"], study.comparisons)
        tables["comparisons"] = _as_stored("comparisons", compared)
        arms = {arm: about for part in parts for arm, about in part.manifest["arms"].items()}
        return replace(self, manifest=newer.manifest | {"arms": arms}, tables=tables)

    @classmethod
    def from_runs(
        cls,
        study: Study,
        profile: str,
        arms: Mapping[str, tuple[Config, list[Run]]],
        changes: Mapping[str, Any],
    ) -> Self:
        labelled = [
            ({"arm": arm, "seed": run.result.seed}, run.result)
            for arm, (_, runs) in arms.items()
            for run in runs
        ]
        rows, curves = [], []
        for label, result in labelled:
            row = {"steps": result.steps, "score": result.score, "diverged": result.diverged}
            if "episode_return" in result.curve:
                returns = result.curve.episode_return
                row["curve_mean"] = np.nan if result.diverged else returns.mean()
            rows.append(label | row | result.metrics)
            curves.append(pd.DataFrame(label | dict(result.curve)))

        summary = pd.DataFrame(rows)
        tables = {
            "summary": summary,
            "curves": pd.concat(curves),
            "comparisons": compare_arms(summary, study.comparisons),
        }
        for name in study.run_tables:
            own = [(label, section(name, result.arrays)) for label, result in labelled]
            parts = [pd.DataFrame(label | columns) for label, columns in own if columns]
            tables[name] = pd.concat(parts) if parts else pd.DataFrame(columns=["arm", "seed"])
        tables |= {name: simulate(profile) for name, simulate in study.simulated_tables.items()}
        manifest = {
            "format_version": FORMAT_VERSION,
            "study": study.name,
            "profile": profile,
            "changes": json.loads(json.dumps(dict(changes))),
            "arms": {arm: _about(config, runs) for arm, (config, runs) in arms.items()},
        }
        return cls(manifest, {name: _as_stored(name, table) for name, table in tables.items()})

    def save(self, folder: str | Path) -> None:
        folder = Path(folder)
        folder.mkdir(parents=True, exist_ok=True)
        for name, table in self.tables.items():
            table.to_csv(folder / f"{name}.csv", index=False)
        (folder / "manifest.json").write_text(json.dumps(self.manifest, indent=1) + "\n")

    @classmethod
    def load(cls, folder: str | Path) -> Self:
        path = Path(folder) / "manifest.json"
        if not path.exists():
            raise ValueError(f"No results are stored in {folder}: it has no manifest.json")
        manifest = json.loads(path.read_text())
        check_format(manifest, path)
        return cls(manifest, {file.stem: _read(file) for file in sorted(path.parent.glob("*.csv"))})


def _read(source: Path | StringIO) -> pd.DataFrame:
    text = dict.fromkeys(["arm", "baseline", "note"], str)
    table = pd.read_csv(source, dtype=text, keep_default_na=False, na_values=[""])
    return table.fillna({"note": ""})


def _as_stored(name: str, table: pd.DataFrame) -> pd.DataFrame:
    """The table as it reads back. Five digits suit the long tables, at a third of the size."""
    digits = {"summary": None, "comparisons": "%.9g"}.get(name, "%.5g")
    return _read(StringIO(table.to_csv(index=False, float_format=digits)))


def _about(config: Config, runs: list[Run]) -> dict[str, Any]:
    seeds_by_commit = defaultdict(list)
    for run in runs:
        seeds_by_commit[run.origin["commit"]].append(run.result.seed)
    commit = runs[-1].origin["commit"]
    del seeds_by_commit[commit]
    return {
        "config": identity.describe(config),
        "seeds": len(runs),
        "commit": commit,
        **({"other_commits": dict(seeds_by_commit)} if seeds_by_commit else {}),
        "versions": runs[0].origin["versions"],
        "cpu": ", ".join(dict.fromkeys(run.origin["cpu"] for run in runs)),
        "cpu_seconds": round(sum(run.origin["cpu_seconds"] for run in runs), 1),
    }
