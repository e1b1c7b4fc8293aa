"""From a study and a user's parameters to the runs that they mean."""

import math
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import pydantic

from rl_details.learners.base import Config, Count, NonNegative
from rl_details.results.comparisons import Comparison
from rl_details.results.names import known
from rl_details.runs import notebook_parameters, parameters
from rl_details.runs import seeds as seed_choice
from rl_details.runs.experiment import Experiment
from rl_details.studies.plan import PROFILES, Arm, Pair, Size, Study

OPTIONS: dict[str, Any] = {
    "margin": NonNegative | None,
    "failed": float | Literal["drop"] | None,
    "workers": Count | None,
    "scheduler": str | None,
    "runs": str | Path | None,
}
LENGTH = {"total_steps", "stop_after"}  # these may differ between arms, and still be set
TASK = {"env_id", "env_kwargs", "time_limit", "dataset"}  # these make a task the user's own


def valid_names(study: Study) -> list[str]:
    fields = [name for arm in study.arms.values() for name in parameters.field_hints(arm.config)]
    return list(dict.fromkeys(["profile", "arms", "seeds", *OPTIONS, *fields]))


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
    seeds = seed_choice.read(given.pop("seeds", None))
    fields = notebook_parameters.those_set(given)

    chosen = _arms(study, profile, picked, fields)
    if profile == "published" and _changes_a_run(chosen, seeds, fields):
        profile = "quick"  # other parameters are never answered with the published numbers
    sizes = {} if picked else _quick_sizes(study)
    labelled_by_config = False
    if pair := _plain_pair_if_wanted(study, profile, picked, fields):
        study = _on_own_task(study, pair, fields)
        picked = set(pair.sizes)
        sizes = pair.sizes
        labelled_by_config = True
    chosen = _arms(study, profile, picked, fields)
    for name in fields.keys() - LENGTH:
        _refuse_if_varied(name, chosen)
    # An arm that is named for a setting is no longer what its name says, once the user sets that.
    labelled_by_config |= any(arm.varies.intersection(fields) for arm in chosen.values())

    configs = {}
    wanted = {}
    for name, arm in chosen.items():
        whole = Size(arm.seeds)
        size = {"quick": sizes.get(name, arm.quick), "smoke": arm.smoke}.get(profile, whole)
        configs[name] = _config(arm, size.changes, fields)
        wanted[name] = seeds or size.seeds
    seeds_of = seed_choice.of_each(chosen, wanted)
    arms = {name: (config, seeds_of[name]) for name, config in configs.items()}

    changes = {}
    for name, value in fields.items():
        arm = next(arm for arm in chosen.values() if hasattr(arm.config, name))
        changes[name] = _typed(name, value, arm)
    others = {"seeds": seeds, "margin": options["margin"], "failed": options["failed"]}
    changes |= {name: value for name, value in others.items() if value is not None}
    return Experiment(study, profile, arms, changes, labelled_by_config, **options)


def _arms(
    study: Study, profile: str, picked: Collection[str], fields: Collection[str]
) -> dict[str, Arm]:
    """Those that were ``picked``; or else the profile's, but for side arms that vary ``fields``."""
    if picked:
        return {name: arm for name, arm in study.arms.items() if name in picked}
    usual = [*_quick_sizes(study), *study.quick_arms] if profile == "quick" else study.arms
    return {
        name: arm
        for name, arm in study.arms.items()
        if name in usual and arm.varies.isdisjoint(fields)
    }


def _quick_sizes(study: Study) -> dict[str, Size]:
    return {arm: size for pair in study.first_run for arm, size in pair.sizes.items()}


def _plain_pair_if_wanted(
    study: Study, profile: str, picked: set[str], fields: Collection[str]
) -> Pair | None:
    """It is wanted on a task of the user's own, and for a field that the usual arms all keep."""
    pair = study.own_task
    if profile == "published" or not pair or picked not in (set(), set(pair.sizes)):
        return None
    usual = _arms(study, profile, picked, fields).values()
    takes_all = all(any(_settable(name, arm) for arm in usual) for name in fields)
    return pair if TASK.intersection(fields) or not takes_all else None


def _on_own_task(study: Study, pair: Pair, fields: Mapping[str, Any]) -> Study:
    """Give the study with ``pair`` as its one main comparison, on all of its seeds."""
    key = (pair.arm, pair.baseline, pair.metric)
    planned = [one for one in study.comparisons if (one.arm, one.baseline, one.metric) == key]
    main = replace(planned[0] if planned else Comparison(*key), main=True, first_seed=0)
    our_task = study.arms[pair.arm].config.env_id
    if fields.get("env_id", our_task) != our_task:  # our margin is in our task's unit
        main = replace(main, margin=math.inf)
    return replace(study, comparisons=[main], first_run=[pair], quick_arms=[])


def _changes_a_run(
    arms: Mapping[str, Arm], seeds: seed_choice.Seeds | None, fields: Mapping[str, Any]
) -> bool:
    if any(seeds not in (None, arm.seeds, list(arm.seed_range())) for arm in arms.values()):
        return True
    return any(_config(arm, {}, fields) != arm.config for arm in arms.values())


def _settable(name: str, arm: Arm) -> bool:
    return name not in arm.pinned and hasattr(arm.config, name)


def _typed(name: str, value: Any, arm: Arm) -> Any:
    return parameters.typed(name, value, parameters.field_hints(arm.config)[name])


def _config(arm: Arm, shrunk: Mapping[str, Any], fields: Mapping[str, Any]) -> Config:
    """The arm's config, ``shrunk`` by its profile, and then with the user's ``fields``."""
    users = {name: _typed(name, v, arm) for name, v in fields.items() if _settable(name, arm)}
    changes = dict(shrunk)
    if "total_steps" in users:
        changes["stop_after"] = None  # a length of the user's own is trained whole
    try:
        return replace(arm.config, **(changes | users))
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
