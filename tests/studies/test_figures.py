"""Figures and generated sentences, on made-up results with known answers."""

import numpy as np
import pandas as pd
import pytest
import scipy.stats

from rl_details.present.plots import Sheet
from rl_details.results.comparisons import compare_arms
from rl_details.studies import Results, overview, returns_to_go, reward_scaling, timeouts


def results(study, metric="score", shares=(), **arms):
    summary = pd.DataFrame(
        {"arm": arm, "seed": seed, "score": value, metric: value, "timeouts": 1}
        for arm, values in arms.items()
        for seed, value in enumerate(values)
    )
    curves = summary.assign(step=1, episode_return=0.0, timeout_share=summary.arm.map(dict(shares)))
    configs = {arm: {"config": vars(study.STUDY.arms[arm].config)} for arm in arms}
    manifest = {"profile": "full", "arms": configs}
    comparisons = compare_arms(summary, study.STUDY.comparisons)
    return Results(manifest, {"summary": summary, "curves": curves, "comparisons": comparisons})


def test_the_interaction_is_a_difference_of_gains():
    shared = {"none": [10, 10, 10, 10], "per_step": [14, 16, 21]}
    apart = {"none_apart": [3, 3, 3], "per_step_apart": [4, 5, 6]}
    text = reward_scaling.interaction(results(reward_scaling, **shared, **apart))
    low, high = scipy.stats.ttest_ind([4, 6, 11], [1, 2, 3], equal_var=False).confidence_interval()
    assert "gains +7.00 with one clip and +2.00 with two" in text
    assert f"+5.00 [−{-low:.2f}, {high:.1f}]" in text


def test_the_sweep_puts_each_gain_at_its_share_of_timeouts():
    shares = {"bootstrap_100": 0.9, "terminal_100": 0.7}
    made = results(timeouts, "eval_1000", shares, bootstrap_100=[5, 9], terminal_100=[1, 3])
    (label,) = timeouts.sweep(made).axes[0].texts
    assert (label.get_text(), label.xy) == ("limit 100", pytest.approx((0.8, 5)))


def test_the_cost_of_the_shift_is_bounded_as_a_share_of_the_mean_target():
    aligned, shifted = [100, 110, 120], [100, 130, 160]
    made = results(returns_to_go, aligned=aligned, shifted=shifted)
    made.tables["targets"] = pd.DataFrame({"arm": "aligned", "seed": 0, "target": [100, 300]})
    _, high = scipy.stats.ttest_ind(shifted, aligned, equal_var=False).confidence_interval()
    assert returns_to_go.costs(made).endswith(f", {high:.1f}] | 10.0% | {high / 2:.1f}% |")


def test_a_timeout_surprises_whether_the_lost_future_was_good_or_bad():
    runs = {"arm": "a", "seed": [0, 0, 1, 1], "step": [1, 2, 1, 2]}
    curves = pd.DataFrame(runs | {"timeout_advantage": [0, -70, 0, 30]})
    assert timeouts.timeout_surprise(Results({}, {"curves": curves})).tolist() == [70, 30]


def test_baselines_alone_make_no_figure_of_a_side_experiment():
    assert '"none_apart"' in reward_scaling.clipping(results(reward_scaling, none=[1, 2]))
    assert isinstance(reward_scaling.clipping(results(reward_scaling, none_apart=[1, 2])), Sheet)


def test_a_figure_says_so_if_its_evaluation_was_switched_off():
    figure = timeouts.time_aware(results(timeouts, time_aware_200=[1, 2]))
    assert "was measured" in figure.axes[1].texts[0].get_text()


def test_the_control_finds_one_false_effect_in_twenty():
    scores = scipy.stats.norm.ppf(np.linspace(0.01, 0.99, 40), 1000, 10)
    table = overview.control({"reward_scaling": results(reward_scaling, per_step=scores)}, 600)
    for line in table.splitlines()[-3:]:
        by_eye, by_interval = (float(cell.strip(" %")) for cell in line.split("|")[2:4])
        assert by_eye == 0
        assert 2.5 < by_interval < 7.5
