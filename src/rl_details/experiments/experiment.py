"""From a study and a user's parameters to the runs that they mean."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, Literal

import pydantic

from rl_details.experiments import parameters
from rl_details.experiments.analysis import analysed
from rl_details.experiments.study import PROFILES, Arm, Study
from rl_details.experiments.tabulate import tabulate
from rl_details.learners.base import Config, Count, NonNegative
from rl_details.results import Results
from rl_details.results.agreement import agreement_table
from rl_details.results.completeness import Failed
from rl_details.results.names import known
from rl_details.results.published import published, published_studies
from rl_details.runs import identity, progress
from rl_details.runs.execute import check, find_or_train
from rl_details.runs.paths import cache_folder

OPTIONS: dict[str, Any] = {
    "seeds": Annotated[int, pydantic.Field(ge=1, le=10_000)] | None,
    "margin": NonNegative | None,
    "failed": float | Literal["drop"] | None,
    "workers": Count | None,
    "scheduler": str | None,
    "runs": str | Path | None,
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
    failed: Failed = None
    workers: int | None = None
    scheduler: str | None = None
    runs: str | Path | None = None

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
        """Load or train."""
        return self._published() if self.profile == "published" else self._trained()

    def _published(self) -> Results:
        stored = load_published(self.study)
        chosen = [arm for arm in self.arms if stored and arm in stored.arms]
        if not stored or not chosen:
            raise ValueError(
                f"No runs of {', '.join(self.arms)} are published. Train them with the "
                "profile 'quick' or 'full'."
            )
        given = {"margin": self.margin, "failed": self.failed}
        changes: dict[str, Any] = {name: v for name, v in given.items() if v is not None}
        if chosen != [arm for arm in stored.arms if arm in self.study.arms]:
            changes["arms"] = chosen
        if not changes:
            return stored
        kept = stored.only(chosen)
        # An effect depends on every cell, so the stored ones may not be those of these arms.
        tables = {name: table for name, table in kept.tables.items() if "factor" not in table}
        kept = Results(kept.manifest | {"changes": changes}, tables)
        return analysed(self.study, kept, self.margin, self.failed)

    def _trained(self) -> Results:
        requests = self.requests()
        for config, _ in requests:
            check(config)
        progress.say(self._outline())
        runs = find_or_train(
            requests, runs=self.runs, workers=self.workers, scheduler=self.scheduler
        )
        configs = (config for config, _ in requests)
        arms = dict(zip(self.arms, zip(configs, runs, strict=True), strict=True))
        results = tabulate(self.study, self.profile, arms, self.changes)
        results = analysed(self.study, results, self.margin, self.failed)
        if self.profile != "smoke" and (stored := load_published(self.study)):
            table = agreement_table(results, stored, self.study.agreement_series)
            return replace(results, tables=results.tables | {"agreement": table})
        return results

    def _outline(self) -> str:
        """What is about to be trained, and roughly for how long."""
        groups: dict[str, list[str]] = {}
        for name, (config, seeds) in self.arms.items():
            size = f"{len(seeds)} × {config.steps:,} steps on {config.env_id}"
            groups.setdefault(size, []).append(name)
        seconds = sum(config.seconds(len(seeds)) for config, seeds in self.arms.values())
        lines = [f"{size}: {', '.join(names)}" for size, names in groups.items()]
        time = f"roughly {seconds / 60:,.0f} minutes" if seconds > 90 else "a minute or less"
        lines.append(f"With nothing cached, that takes one core {time}.")
        return "\n".join(lines)


def load_published(study: Study) -> Results | None:
    """A study's published runs, if it has any, with each config's newer fields filled in."""
    if study.name not in published_studies():
        return None
    results = published(study.name)
    for name, about in results.manifest["arms"].items():
        about["config"] = identity.completed(about["config"], study.every_arm[name].config)
    return results


def valid_names(study: Study) -> list[str]:
    fields = [name for arm in study.arms.values() for name in parameters.field_hints(arm.config)]
    return list(dict.fromkeys(["profile", "arms", *OPTIONS, *fields]))


def choose(study: Study, /, **given: Any) -> Experiment:
    """Check every parameter: a profile, arms, an option, or any field of the learner's config."""
    for name in given:
        known("parameter", name, valid_names(study))
    profile = known("profile", given.pop("profile", None) or "published", PROFILES)
    listed = parameters.names(given.pop("arms", None) or [])
    picked = {known("arm", name, study.arms) for name in listed}
    options = {
        name: parameters.typed(name, given.pop(name, None), hint) for name, hint in OPTIONS.items()
    }
    seeds = options.pop("seeds")
    given = {name: v for name, v in given.items() if v is not None or name not in UNSET_IF_NONE}

    def chosen() -> dict[str, Arm]:
        if picked:
            return {name: arm for name, arm in study.arms.items() if name in picked}
        usual = study.quick_arms if profile == "quick" else study.arms
        return {n: arm for n, arm in study.arms.items() if n in usual and not arm.varies & {*given}}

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
    others = {"seeds": seeds, "margin": options["margin"], "failed": options["failed"]}
    changes |= {name: value for name, value in others.items() if value is not None}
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
    if len(set(map(repr, values.values()))) > 1:
        listed = ", ".join(f"{key} has {value!r}" for key, value in values.items())
        raise ValueError(
            f"{name} cannot be set, because the chosen arms vary it: {listed}. "
            "Choose arms that share it."
        )
