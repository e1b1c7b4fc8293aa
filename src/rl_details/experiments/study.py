"""A study as data: its arms, their sizes in each profile, and what is compared."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import pandas as pd

from rl_details.learners.base import Config
from rl_details.results.comparisons import Comparison
from rl_details.results.effects import Factors, design
from rl_details.results.metrics import Metric
from rl_details.results.store import Results, Series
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
    seeds: int  # how many the whole experiment has
    quick: Size
    smoke: Size
    pinned: frozenset[str] = frozenset()  # fields that a user's parameters leave alone
    about: frozenset[str] = frozenset()  # setting one of these leaves the arm out, unless named
    first_seed: int = 0
    stage: int = 0  # the queue finishes lower stages first, and trains one stage's arms in turn
    published_in: str = ""  # another study, whose runs of this arm are borrowed

    def but(self, *, seeds: int = 10, first_seed: int = 0, stage: int = 0, **changes: Any) -> Self:
        """A side experiment: this arm with other settings, which are what it is about."""
        config, about = replace(self.config, **changes), self.about.union(changes)
        return replace(
            self, config=config, seeds=seeds, about=about, first_seed=first_seed, stage=stage
        )

    def seed_range(self, count: int | None = None) -> range:
        return range(self.first_seed, self.first_seed + (count or self.seeds))


@dataclass(frozen=True)
class Advice:
    """A study's line in the overview and the README."""

    title: str
    when_it_matters: str
    what_to_do: str
    # The labels of the comparisons that the overview draws, from where the detail matters most to
    # the usual case. Its table quotes the first and the last.
    headlines: Sequence[str] = ()
    # The label to draw in a headline's place, where the runs lack its arms or its seeds.
    stand_ins: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Study:
    name: str
    arms: Mapping[str, Arm]
    comparisons: Sequence[Comparison]
    quick_arms: Sequence[str]
    advice: Advice | None = None
    figures: Mapping[str, Callable[[Results], Any]] = field(default_factory=dict)
    metrics: Mapping[str, Metric] = field(default_factory=dict)  # more columns of summary.csv
    telling: Sequence[Series] = ()  # what the detail moves, by which a rerun is judged
    series: Sequence[str] = ()  # the only columns of curves.csv to keep, if any are named
    # For a score whose best value is zero: on its own task, no tenth of it caps a margin.
    keeps_margins: bool = False
    # Sections of each result's arrays that are stored as CSV, with their columns.
    run_tables: Mapping[str, Sequence[str]] = field(default_factory=dict)
    # Tables that need no training, from the profile's name.
    simulated_tables: Mapping[str, Callable[[str], pd.DataFrame]] = field(default_factory=dict)
    # For a factorial: each factor's two levels. Its arms include those of `effects.cells`.
    factors: Factors = field(default_factory=dict)
    # Builds the data that a config reads, in the run cache, and points the config at it.
    prepare: Callable[[Any, Path], Config] = lambda config, cache: config
    # Stores more of an arm's first runs when they are published, in the study's folder.
    attach: Callable[[str, list[Run], Path], None] = lambda arm, runs, folder: None
    # Draws what was attached, from the study's folder into that of the figures.
    draw_attached: Callable[[Path, Path], None] = lambda folder, figures: None

    @property
    def cells(self) -> dict[str, Arm]:
        """The arms that a factorial's effects come from."""
        return {name: self.arms[name] for name in design(self.factors).index}
