"""A published arm as the baseline of a user's own comparison."""

import re
import sys
import types
from dataclasses import replace
from pathlib import Path

import pytest
from scipy.stats import ttest_ind

import rl_details as rd
from rl_details.results import Results
from rl_details.results.published import published_studies
from rl_details.studies import compare, factorial
from rl_details.studies.catalog import STUDIES
from rl_toolbox.compare import own_arms

SCALING = rd.published("reward_scaling")
SCALED = SCALING.arm("per_step")
EARLY = 8192  # the first point of the published curves
MINE = replace(SCALED.config, gamma=0.98, epochs=1, stop_after=EARLY)


@pytest.mark.parametrize("study", published_studies())
def test_every_published_arm_gives_back_the_config_that_its_study_defines(study):
    published = rd.published(study)
    for name in set(published.arms) - set(STUDIES[study].stock_arms):
        assert published.arm(name).config == STUDIES[study].arms[name].config


def test_the_stored_runs_are_used_whole_and_unpaired_and_only_mine_train(monkeypatch, tmp_path):
    asked = []
    find_or_train = own_arms.find_or_train

    def recorded(requests, **options):
        asked.extend(requests)
        return find_or_train(requests, **options)

    monkeypatch.setattr(own_arms, "find_or_train", recorded)
    arms = {"mine": MINE, "published": SCALED}
    answer = compare(arms, seeds=2, at=EARLY, workers=1)
    assert asked == [(MINE, [0, 1])]

    row = answer.difference
    stored = SCALING.series("per_step", "episode_return").loc[EARLY]
    expected = ttest_ind(answer.results.scores("mine"), stored, equal_var=False)
    assert (row.method, row.seeds, row.baseline_seeds) == ("welch", 2, 140)
    assert (row.low, row.high) == pytest.approx(tuple(expected.confidence_interval()))
    assert re.findall(r"(\w+) \(\S+ against", row.note)[:3] == ["stop_after", "gamma", "epochs"]
    assert "gamma (0.98 against 0.99)" in repr(answer)
    answer.results.save(tmp_path / "answer")
    assert len(Results.load(tmp_path / "answer").scores("published")) == 140

    whole = compare(arms, seeds={"mine": 2}, workers=1).difference
    assert whole.verdict == "incomplete"  # 8,192 steps against a million
    assert compare(arms, seeds=2, at=10 * EARLY, workers=1).difference.verdict == "incomplete"


def test_two_published_arms_on_the_same_seeds_give_the_published_unpaired_interval():
    row = compare({"with": SCALED, "without": SCALING.arm("none")}).difference
    stored = SCALING.comparison("per_step", "none")
    assert (row.low, row.high) == pytest.approx((stored.low, stored.high))
    assert row.verdict == "better"


def test_an_arm_on_another_task_is_not_ranked():
    row = compare({"hopper": SCALING.arm("hopper_per_step"), "walker": SCALED}).difference
    assert row.verdict == "inconclusive"
    assert row[["low", "high"]].isna().all()
    assert "env_id (Hopper-v4 against Walker2d-v4)" in row.note


def test_a_score_that_is_a_miss_is_better_lower():
    published = rd.published("returns_to_go")
    arms = {name: published.arm(name) for name in ["lake_aligned", "lake_shifted"]}
    row = compare(arms).difference
    assert row.high < 0
    assert row.verdict == "better"


def test_a_series_that_was_not_published_is_refused_before_anything_trains(empty_cache):
    lean = rd.published("why_scaling").arm("cause_rate")
    with pytest.raises(ValueError, match="no metric 'critic_saturation'"):
        compare({"mine": MINE, "published": lean}, metric="critic_saturation")
    assert not empty_cache.exists()


@pytest.mark.parametrize(
    "attempt",
    [SCALING, SCALING.only(["none"]), SCALING.scores("none"), SCALING.config("none"), "none"],
    ids=["results", "only", "scores", "config", "name"],
)
def test_other_ways_to_name_published_runs_are_told_the_right_one(attempt):
    with pytest.raises(ValueError, match=r'\.arm\("per_step"\)'):
        compare({"mine": MINE, "published": attempt})


@pytest.mark.parametrize(
    "options",
    [{"paired": True}, {"tasks": ["Hopper-v4"]}, {"seeds": {"mine": 2, "published": 2}}],
    ids=["paired", "tasks", "seeds"],
)
def test_options_that_stored_runs_cannot_follow_are_refused(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        compare({"mine": MINE, "published": SCALED}, **options)


def test_a_factorial_takes_the_config_and_not_the_stored_runs():
    with pytest.raises(ValueError, match=r"\.config"):
        factorial(SCALED, {"gamma": [0.9, 0.99]})


def test_the_manuals_own_detail_is_compared_with_the_published_runs(monkeypatch):
    page = (Path(__file__).parents[3] / "docs" / "own-detail.md").read_text(encoding="utf-8")
    learner, question = re.findall(r"```python\n(.*?)```", page, re.S)[:2]
    my_ppo = types.ModuleType("my_ppo")
    monkeypatch.setitem(sys.modules, "my_ppo", my_ppo)
    exec(learner, vars(my_ppo))
    names = {}
    shorter = question.replace("300_000", str(EARLY)).replace("stop_after", "epochs=1, stop_after")
    exec(shorter.replace("seeds=10", "seeds=2, workers=1"), names)
    row = names["answer"].difference
    assert (row.seeds, row.baseline_seeds) == (2, 140)
    assert row.low < row.difference < row.high
    assert "kl_penalty (1.0 against no such field)" in row.note
