"""From a study and a user's parameters to the runs that they mean."""

import os
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any

import pandas as pd
import pydantic

from rl_details.experiments import notebook, parameters
from rl_details.experiments.study import PROFILES, Arm, Study
from rl_details.experiments.tabulate import analysed, tabulate
from rl_details.learners.base import Config, Count, NonNegative
from rl_details.present.plots import Sheet
from rl_details.results import Results
from rl_details.runs import identity
from rl_details.runs.execute import check, find_or_train
from rl_details.runs.paths import cache_folder, notebooks, published_data

OPTIONS: dict[str, Any] = {
    "seeds": Annotated[int, pydantic.Field(ge=1, le=10_000)] | None,
    "margin": NonNegative | None,
    "workers": Count | None,
    "scheduler": str | None,
    "runs": str | Path | None,
    "out": str | Path | None,
}
LENGTH = {"total_steps", "stop_after"}  # these may differ between arms, and still be set
UNSET_IF_NONE = {"env_id", "total_steps", "dataset"}  # the fields that notebooks declare


@dataclass(frozen=True)
class Experiment:
    """Checked parameters. Nothing trains before `results` is called."""

    study: Study
    profile: str
    arms: Mapping[str, tuple[Config, range]]  # with their seeds
    changes: Mapping[str, Any]
    margin: float | None = None
    workers: int | None = None
    scheduler: str | None = None
    runs: str | Path | None = None
    out: str | Path | None = None

    def __repr__(self) -> str:
        changes = "".join(f", {name}={value!r}" for name, value in self.changes.items())
        return f"{self.study.name}: profile={self.profile!r}{changes}"

    def requests(self) -> list[tuple[Config, range]]:
        """Each arm's config, with its data built, and its seeds."""
        cache = cache_folder(self.runs)
        return [(self.study.prepare(config, cache), seeds) for config, seeds in self.arms.values()]

    def check(self) -> None:
        """Raise whatever would stop `results` before it trains."""
        if self.profile == "published":
            self._published()
        else:
            for config, _ in self.requests():
                check(config)

    def results(self) -> Results:
        """Load or train. With ``out``, the tables and figures are also written there."""
        with notebook.brief_errors():
            results = self._published() if self.profile == "published" else self._trained()
            if results.arms and (out := checked_out(self.out)):
                results.save(out / "data" / self.study.name)
                save_figures(self.study, results, out)
        return results

    def _published(self) -> Results:
        if not (stored := load_published(self.study)):  # a plan is committed before its runs
            return Results({"profile": "published", "arms": {}}, {"summary": pd.DataFrame()})
        if not set(stored.arms) & set(self.arms):
            raise ValueError(
                f"No runs of {', '.join(self.arms)} are published. Train them with the "
                "profile 'quick' or 'full'."
            )
        chosen = stored.only(list(self.arms))
        if self.margin is not None:
            changes = {"changes": {"margin": self.margin}}
            chosen = replace(chosen, manifest=chosen.manifest | changes)
        if self.margin is not None or self.study.factors:  # an effect depends on every arm
            return analysed(self.study, chosen, self.margin)
        return chosen

    def _trained(self) -> Results:
        requests = self.requests()
        runs = find_or_train(
            requests, runs=self.runs, workers=self.workers, scheduler=self.scheduler
        )
        configs = (config for config, _ in requests)
        arms = dict(zip(self.arms, zip(configs, runs, strict=True), strict=True))
        results = tabulate(self.study, self.profile, arms, self.changes)
        results = analysed(self.study, results, self.margin)
        if self.profile != "smoke" and (stored := load_published(self.study)):
            return results.beside(stored, self.study.telling)
        return results


def load_published(study: Study) -> Results | None:
    """A study's published runs, if it has any, with each config's newer fields filled in."""
    if not (folder := published_data() / study.name).exists():
        return None
    results = Results.load(folder)
    for name, about in results.manifest["arms"].items():
        about["config"] = identity.completed(about["config"], study.arms[name].config)
    return results


def save_figures(study: Study, results: Results, folder: Path) -> None:
    for name, draw in study.figures.items():
        path = folder / f"{study.name}_{name}.png"
        if isinstance(figure := draw(results), Sheet):
            figure.save(path)
        else:  # none of its arms ran, so an earlier run's figure would mislead
            path.unlink(missing_ok=True)


def valid_names(study: Study) -> list[str]:
    fields = [name for arm in study.arms.values() for name in parameters.field_hints(arm.config)]
    return list(dict.fromkeys(["profile", "arms", *OPTIONS, *fields]))


def from_notebook(study: Study, namespace: Mapping[str, Any]) -> Experiment:
    """The experiment that a notebook's parameters describe; pass ``globals()``."""
    with notebook.brief_errors():
        chosen = choose(study, **notebook.parameters(namespace, valid_names(study)))
        chosen.check()
    return chosen


def checked_out(out: str | Path | None) -> Path | None:
    """A folder for results, which can be written to and holds nothing that is published."""
    if not out:
        return None
    folder = Path(out).expanduser().resolve()
    if folder in (published_data().parent, notebooks()) or folder.is_relative_to(published_data()):
        raise ValueError(f"{folder} holds published files, which only `make publish` changes")
    existing = next(path for path in [folder, *folder.parents] if os.access(path, os.F_OK))
    try:
        tempfile.TemporaryFile(dir=existing).close()
    except OSError as error:
        raise ValueError(f"Cannot write to out={folder}: {error.strerror}") from None
    return folder


def choose(study: Study, /, **given: Any) -> Experiment:
    """Check every parameter: a profile, arms, an option, or any field of the learner's config."""
    for name in given:
        parameters.known("parameter", name, valid_names(study))
    profile = parameters.known("profile", given.pop("profile", None) or "published", PROFILES)
    listed = parameters.names(given.pop("arms", None) or [])
    picked = {parameters.known("arm", name, study.arms) for name in listed}
    options = {
        name: parameters.typed(name, given.pop(name, None), hint) for name, hint in OPTIONS.items()
    }
    seeds = options.pop("seeds")
    checked_out(options["out"])
    given = {name: v for name, v in given.items() if v is not None or name not in UNSET_IF_NONE}

    def chosen() -> dict[str, Arm]:
        if picked:
            return {name: arm for name, arm in study.arms.items() if name in picked}
        usual = study.quick_arms if profile == "quick" else study.arms
        return {n: arm for n, arm in study.arms.items() if n in usual and not arm.about & {*given}}

    if profile == "published" and (
        any(seeds not in (None, arm.seeds) for arm in chosen().values())
        or any(_apply(arm, {}, given) != arm.config for arm in chosen().values())
    ):
        profile = "quick"  # other parameters are never answered with the published numbers
    for name in given.keys() - LENGTH:
        _refuse_if_varied(name, chosen())

    arms = {}
    for name, arm in chosen().items():
        size = {"quick": arm.quick, "smoke": arm.smoke}.get(profile)
        config = _apply(arm, size.changes if size else {}, given)
        arms[name] = config, arm.seed_range(seeds or (size.seeds if size else None))
    changes = {name: _first_value(name, chosen(), given) for name in given}
    sizes = {"seeds": seeds, "margin": options["margin"]}
    changes |= {name: value for name, value in sizes.items() if value is not None}
    return Experiment(study, profile, arms, changes, **options)


def _settable(name: str, arm: Arm) -> bool:
    return name not in arm.pinned and hasattr(arm.config, name)


def _first_value(name: str, arms: Mapping[str, Arm], given: Mapping[str, Any]) -> Any:
    arm = next(arm for arm in arms.values() if hasattr(arm.config, name))
    return parameters.typed(name, given[name], parameters.field_hints(arm.config)[name])


def _apply(arm: Arm, shrunk: Mapping[str, Any], given: Mapping[str, Any]) -> Config:
    own = {name: _first_value(name, {"": arm}, given) for name in given if _settable(name, arm)}
    whole = {"stop_after": None} if "total_steps" in own else {}
    try:
        return replace(arm.config, **{**shrunk, **whole, **own})
    except pydantic.ValidationError as error:
        raise ValueError(error.errors()[0]["msg"].removeprefix("Value error, ")) from None


def _refuse_if_varied(name: str, arms: Mapping[str, Arm]) -> None:
    values = {key: getattr(arm.config, name) for key, arm in arms.items() if _settable(name, arm)}
    if not values:
        raise ValueError(f"{name} does not apply to the arms {', '.join(arms)}")
    if len(set(values.values())) > 1:
        listed = ", ".join(f"{key} has {value!r}" for key, value in values.items())
        raise ValueError(
            f"{name} cannot be set, because the chosen arms vary it: {listed}. "
            "Choose arms that share it."
        )
