import math

import numpy as np
import pandas as pd

from rl_details.results import Results, metrics


def test_a_timeout_surprises_whether_the_lost_future_was_good_or_bad():
    runs = {"arm": "a", "seed": [0, 0, 1, 1], "step": [1, 2, 1, 2]}
    curves = pd.DataFrame(runs | {"timeout_advantage": [0, -70, 0, 30]})
    assert metrics.timeout_surprise(Results({}, {"curves": curves})).tolist() == [70, 30]


def test_a_policy_that_never_moved_has_no_logarithm_of_its_kl():
    curves = pd.DataFrame({"arm": "a", "seed": [0, 0, 1], "approx_kl": [math.e, 1, 0]})
    np.testing.assert_allclose(metrics.log_kl(Results({}, {"curves": curves})), [0.5, np.nan])


def test_a_whole_run_and_a_stopped_one_are_read_at_the_same_steps():
    ends = {0: 1_000_000, 1: 301_000, 2: 50_000}
    summary = pd.DataFrame({"arm": "a", "seed": list(ends), "steps": ends.values(), "score": 7.0})
    curves = pd.DataFrame(
        {"arm": "a", "seed": seed, "step": step, "episode_return": step / 1000}
        for seed, end in ends.items()
        for step in [*range(10_000, end, 10_000), end]
    )
    results = Results({}, {"summary": summary, "curves": curves})
    assert metrics.early_return(results).tolist() == [290, 290, 7]
