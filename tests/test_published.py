"""The published data is whole."""

import re

import pandas as pd
import pytest

from rl_details.experiments.experiment import load_published
from rl_details.experiments.tabulate import analysed
from rl_details.results import Results
from rl_details.runs import identity
from rl_details.runs.paths import published_data
from rl_details.studies.catalog import STUDIES

PUBLISHED = [name for name in STUDIES if (published_data() / name).exists()]


@pytest.mark.parametrize("name", PUBLISHED)
def test_each_published_arm_is_the_first_seeds_of_what_its_study_defines(name):
    study, results = STUDIES[name], load_published(STUDIES[name])
    assert {arm for arm in study.arms if study.arms[arm].stage == 0} <= set(results.arms)
    for arm in results.arms:
        definition, about = study.arms[arm], results.manifest["arms"][arm]
        assert results.config(arm) == identity.describe(definition.config)
        assert results.scores(arm).index.tolist() == list(definition.seed_range()[: about["seeds"]])
        assert about["seeds"] == definition.seeds or definition.stage > 0
        assert (results.scores(arm, "steps") == definition.config.steps).all()
        for commit in [about["commit"], *about.get("other_commits", {})]:
            assert re.fullmatch("[0-9a-f]{40}", commit)
    assert results.curves.groupby(["arm", "seed"]).ngroups == len(results.summary)


@pytest.mark.parametrize("name", PUBLISHED)
def test_the_published_comparisons_are_those_of_the_published_runs(name):
    results = Results.load(published_data() / name)
    again = analysed(STUDIES[name], results)
    for table in ["summary", "comparisons"]:
        pd.testing.assert_frame_equal(results.tables[table], again.tables[table], rtol=1e-6)


def test_stored_results_stay_small():
    assert sum(path.stat().st_size for path in published_data().rglob("*")) < 15e6
