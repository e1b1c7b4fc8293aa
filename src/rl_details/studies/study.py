"""A study as data: its arms, their sizes in each profile, and what is compared."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import pandas as pd

from rl_details.learners.base import Config
from rl_details.runs.cache import Run

PROFILES = ("published", "smoke", "quick", "full")


@dataclass(frozen=True)
class Size:
    """How a profile shrinks an arm."""

    seeds: int
    changes: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Arm:
    config: Config
    seeds: int  # of the published experiment
    quick: Size
    smoke: Size
    pinned: frozenset[str] = frozenset()  # fields that a user's parameters leave alone
    about: frozenset[str] = frozenset()  # setting one of these leaves the arm out, unless named

    def but(self, *, seeds: int = 10, **changes: Any) -> Self:
        """A side experiment: this arm with other settings, which are what it is about."""
        config = replace(self.config, **changes)
        return replace(self, config=config, seeds=seeds, about=self.about.union(changes))


@dataclass(frozen=True)
class Comparison:
    """``arm`` minus ``baseline``, with the right or recommended variant as ``arm``."""

    arm: str
    baseline: str
    metric: str = "score"  # a column of summary.csv
    margin: float = 0.0  # a difference too small to care about
    main: bool = False
    higher_is_better: bool = True
    needs: str | None = None  # a count in summary.csv, which is 0 if the detail never came up


@dataclass(frozen=True)
class Study:
    name: str
    arms: Mapping[str, Arm]
    comparisons: Sequence[Comparison]
    quick_arms: Sequence[str]
    figures: Mapping[str, Callable[[Any], Any]] = field(default_factory=dict)  # from `Results`
    run_tables: Sequence[str] = ()  # sections of each result's arrays, stored as CSV
    # Tables that need no training, from the profile's name.
    simulated_tables: Mapping[str, Callable[[str], pd.DataFrame]] = field(default_factory=dict)
    # Builds the data that a config reads, in the run cache, and points the config at it.
    prepare: Callable[[Any, Path], Config] = lambda config, cache: config
    # Stores more of an arm's runs when it is published, in the study's folder.
    attach: Callable[[str, list[Run], Path], None] = lambda arm, runs, folder: None
