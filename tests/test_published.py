"""The published data is whole."""

import re

import pandas as pd
import pytest

from rl_details.results.locations import published_data
from rl_details.results.published import published, published_studies
from rl_details.runs import identity
from rl_details.runs.analysis import analysed
from rl_details.runs.experiment import load_published
from rl_details.studies.catalog import STUDIES
from tools import blocks

PUBLISHED = published_studies()
LAST_WHOLE_STAGE = 25  # raise it as the queue's stages are published


@pytest.mark.parametrize("name", PUBLISHED)
def test_each_published_arm_is_the_first_seeds_of_what_its_study_defines(name):
    study, results = STUDIES[name], load_published(STUDIES[name])
    whole = {name for name, arm in study.every_arm.items() if arm.stage <= LAST_WHOLE_STAGE}
    assert whole <= set(results.arms)
    for arm in results.arms:
        definition, about = study.every_arm[arm], results.manifest["arms"][arm]
        assert results.config(arm) == identity.describe(definition.config)
        assert results.scores(arm).index.tolist() == list(definition.seed_range()[: about["seeds"]])
        if definition.stage <= LAST_WHOLE_STAGE:
            assert about["seeds"] == definition.seeds
        if arm in study.stock_arms:  # a library finishes its last rollout
            assert (results.scores(arm, "steps") >= definition.config.total_steps).all()
        else:
            assert (results.scores(arm, "steps") == definition.config.steps).all()
        for commit in [about["commit"], *about.get("other_commits", {})]:
            assert re.fullmatch("[0-9a-f]{40}", commit)
    assert results.curves.groupby(["arm", "seed"]).ngroups == len(results.summary)


def test_no_later_stage_is_whole_without_being_held_to_it(tmp_path):
    waiting = blocks.waiting(STUDIES.values(), tmp_path, published_data(), size=1000)
    stages = [arm.stage for study in STUDIES.values() for arm in study.every_arm.values()]
    unfinished = [block.study.every_arm[block.arm].stage for block in waiting]
    assert min(unfinished, default=max(stages) + 1) == LAST_WHOLE_STAGE + 1


@pytest.mark.parametrize("name", PUBLISHED)
def test_the_published_comparisons_are_those_of_the_published_runs(name):
    results = published(name)
    again = analysed(STUDIES[name], results)
    for table in results.tables.keys() - {"curves"}:
        pd.testing.assert_frame_equal(results.tables[table], again.tables[table], rtol=1e-6)


@pytest.mark.parametrize("name", PUBLISHED)
def test_a_borrowed_arm_has_the_scores_of_its_own_study(name):
    results = published(name)
    homes = {arm: STUDIES[name].every_arm[arm].published_in or name for arm in results.arms}
    lenders = {home: published(home) for home in set(homes.values())}
    for arm, home in homes.items():
        assert results.manifest["arms"][arm].get("curves_in", name) == home
        assert results.scores(arm).equals(lenders[home].scores(arm))


@pytest.mark.parametrize("name", PUBLISHED)
def test_each_arm_publishes_a_series_on_which_a_rerun_can_disagree(name):
    study, results = STUDIES[name], published(name)
    for arm in study.arms.keys() & results.arms:
        assert any(
            results.series(arm, *one).notna().any(axis=None) for one in study.agreement_series
        )


def test_the_favoured_arm_has_what_the_published_cells_favour():
    config = STUDIES["ppo_details"].arms["favoured"].config
    for _, row in published("ppo_details").tables["effects"].iterrows():
        assert str(getattr(config, row.factor)) == row["first" if row.difference > 0 else "second"]


def test_the_published_data_and_figures_stay_small():
    paths = [*published_data().rglob("*"), *published_data().parent.glob("*.*")]
    assert sum(path.stat().st_size for path in paths) < 30e6
