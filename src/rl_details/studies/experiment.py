"""From a study and a user's parameters to the runs that they mean."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any

import pydantic

from rl_details.envs.registry import make_one
from rl_details.learners.base import Config, Count
from rl_details.plots import Sheet
from rl_details.runs.execute import find_or_train
from rl_details.runs.paths import cache_folder, published_data
from rl_details.runs.plan import largest_stack
from rl_details.studies import parameters
from rl_details.studies.results import Results
from rl_details.studies.study import PROFILES, Arm, Study

OPTIONS: dict[str, Any] = {
    "seeds": Annotated[int, pydantic.Field(ge=1, le=10_000)] | None,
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
    arms: Mapping[str, tuple[Config, int]]  # with the number of seeds
    changes: Mapping[str, Any]
    workers: int | None = None
    scheduler: str | None = None
    runs: str | Path | None = None
    out: str | Path | None = None

    def __repr__(self) -> str:
        changes = "".join(f", {name}={value!r}" for name, value in self.changes.items())
        return f"{self.study.name}: {len(self.arms)} arms, profile={self.profile!r}{changes}"

    def requests(self) -> list[tuple[Config, range]]:
        """Each arm's config, with its data built, and its seeds."""
        cache = cache_folder(self.runs)
        return [(self.study.prepare(config, cache), range(n)) for config, n in self.arms.values()]

    def results(self) -> Results:
        """Load or train. With ``out``, the tables and figures are also written there."""
        study, stored = self.study, published_data() / self.study.name
        if self.profile == "published":
            results = Results.load(stored).only(list(self.arms))
            if not results.arms:
                raise ValueError(
                    f"No runs of {', '.join(self.arms)} are published. Train them with the "
                    "profile 'quick' or 'full'."
                )
        else:
            requests = self.requests()
            runs = find_or_train(
                requests, runs=self.runs, workers=self.workers, scheduler=self.scheduler
            )
            configs = (config for config, _ in requests)
            arms = dict(zip(self.arms, zip(configs, runs, strict=True), strict=True))
            results = Results.from_runs(study, self.profile, arms, self.changes)
            if self.profile != "smoke" and stored.exists():
                results = results.beside(Results.load(stored))
        if self.out:
            results.save(Path(self.out) / "data" / study.name)
            save_figures(study, results, Path(self.out))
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
    return choose(study, **parameters.from_notebook(namespace, valid_names(study)))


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
    if options["out"] and Path(options["out"]).resolve() == published_data().parent:
        raise ValueError("out names the published figures, which only `make publish` changes")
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
        arms[name] = config, seeds or (size.seeds if size else arm.seeds)
        if profile != "published":
            make_one(config.env_id).close()
            largest_stack(config, workers=1)
    changes = {name: _first_value(name, chosen(), given) for name in given}
    return Experiment(
        study, profile, arms, changes | ({"seeds": seeds} if seeds else {}), **options
    )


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
