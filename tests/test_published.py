"""The published data is whole."""

import re

import pandas as pd
import pytest

from rl_details.runs import identity
from rl_details.runs.paths import published_data
from rl_details.studies import Results
from rl_details.studies.catalog import STUDIES
from rl_details.studies.comparisons import compare_arms


@pytest.mark.parametrize("name", STUDIES)
def test_each_published_arm_is_whole_and_as_its_study_defines_it(name):
    study, results = STUDIES[name], Results.load(published_data() / name)
    assert set(results.arms) == set(study.arms)
    for arm in results.arms:
        definition = study.arms[arm]
        assert results.config(arm) == identity.describe(definition.config)
        assert results.scores(arm).index.tolist() == list(range(definition.seeds))
        assert (results.scores(arm, "steps") == definition.config.steps).all()
        about = results.manifest["arms"][arm]
        for commit in [about["commit"], *about.get("other_commits", {})]:
            assert re.fullmatch("[0-9a-f]{40}", commit)
    assert results.curves.groupby(["arm", "seed"]).ngroups == len(results.summary)
    recomputed = compare_arms(results.summary, study.comparisons)
    pd.testing.assert_frame_equal(results.comparisons, recomputed, rtol=1e-4, check_dtype=False)


def test_stored_results_stay_small():
    assert sum(path.stat().st_size for path in published_data().rglob("*")) < 15e6
