import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.stats

from rl_details.experiments import experiment
from rl_details.experiments.study import Arm, Size, Study
from rl_details.experiments.tabulate import analysed
from rl_details.learners import ppo
from rl_details.present import prose
from rl_details.publishing import markup
from rl_details.results.agreement import agreement
from rl_details.results.comparisons import Comparison, compare_arms
from rl_details.runs import identity
from rl_details.studies import Results
from rl_details.studies.catalog import STUDIES

FORMAT_1 = Path(__file__).parents[1] / "data" / "format_1"
TINY = ppo.Config(env_id="CartPole-v1", total_steps=1024, rollout_steps=64, minibatches=2, epochs=1)
SIZE = Size(2, {"stop_after": 512})
STUDY = Study(
    "tiny",
    {"a": Arm(TINY, 3, SIZE, SIZE), "b": Arm(replace(TINY, gamma=0.5), 3, SIZE, SIZE)},
    [Comparison("a", "b", main=True)],
    quick_arms=["a"],
)


def run(profile, **given):
    return experiment.choose(STUDY, profile=profile, workers=1, **given).results()


def summary(**arms):
    return pd.DataFrame(
        {"arm": arm, "seed": seed, "score": score, "timeouts": 0}
        for arm, scores in arms.items()
        for seed, score in enumerate(scores)
    )


def test_the_interval_decides_and_holms_correction_is_shown_beside_it():
    table = summary(a=[1, 2, 3, 3.5], b=[0, 0, 0, 0], c=[1, -1, 2, -2])
    p_value = scipy.stats.ttest_1samp([1, 2, 3, 3.5], 0).pvalue
    main = [Comparison(arm, other, main=True) for arm, other in ["ab", "cb", "ac"]]
    rows = compare_arms(table, [*main, Comparison("b", "a")])
    assert rows.p_corrected[[0, 3]].tolist() == pytest.approx([3 * p_value, p_value])
    assert rows.verdict[[0, 3]].tolist() == ["better", "worse"]
    results = Results({}, {"comparisons": rows})
    assert "**better**, but not after Holm's correction (p = 0.07)" in prose.finding(results, *"ab")
    assert "exploratory" not in prose.finding(results, *"ab")
    assert "4 seeds, exploratory). `b` is **worse**." in prose.finding(results, *"ba")


def test_seeds_are_paired_where_asked_and_a_missing_score_is_counted():
    table = summary(a=[10, np.nan, 30, 41, 99], b=[9, 0, 29, 39])[::-1]
    asked = Comparison("a", "b", higher_is_better=False, paired=True)
    (row,) = compare_arms(table, [asked]).itertuples()
    assert (row.method, row.seeds, row.baseline_seeds) == ("paired", 3, 3)
    assert row.difference == pytest.approx(4 / 3)
    assert row.probability_of_improvement == pytest.approx(3 / 9)
    assert "1 more seeds lack a score" in row.note


def test_elsewhere_every_seed_of_each_arm_counts():
    a, b = [1, 2, 4, 8], [0, 1]
    (row,) = compare_arms(summary(a=a, b=b), [Comparison("a", "b")]).itertuples()
    assert (row.method, row.seeds, row.baseline_seeds, row.note) == ("welch", 4, 2, "")
    welch = scipy.stats.ttest_ind(a, b, equal_var=False)
    assert [row.low, row.high] == pytest.approx(welch.confidence_interval())


def test_a_comparison_on_fresh_seeds_leaves_out_the_earlier_ones():
    fresh = [Comparison("a", "b", first_seed=2)]
    assert compare_arms(summary(a=[99, 99, 3, 5], b=[0, 0, 1, 1]), fresh).difference[0] == 3
    assert compare_arms(summary(a=[99, 99, 3, 5], b=[0, 0]), fresh).empty


def judged(name, arms, margin=None, metric="score", **changes):
    """The verdict on two arms that score 293 against 206, with p = 0.004."""
    study = STUDIES[name]
    table = summary(**dict(zip(arms, [[263, 283, 303, 323], [176, 196, 216, 236]], strict=True)))
    configs = {a: {"config": identity.describe(study.arms[a].config) | changes} for a in arms}
    made = Results({"profile": "quick", "arms": configs}, {"summary": table})
    return analysed(replace(study, metrics={}), made, margin).comparison(*arms, metric)


def test_a_studys_margin_is_at_most_a_tenth_of_the_baseline():
    row = judged("reward_scaling", ["per_step", "none"], env_id="CartPole-v1")
    assert (row.margin, row.verdict) == (20.6, "better")
    row = judged("reward_scaling", ["per_step", "none"], margin=200)
    assert (row.margin, row.verdict) == (200, "equivalent")


def test_returns_to_go_keeps_its_margin_on_its_own_task_alone():
    assert judged("returns_to_go", ["aligned", "shifted"]).margin == 100
    assert judged("returns_to_go", ["aligned", "shifted"], dataset="random").margin == 20.6


def test_a_margin_alone_judges_the_published_runs_anew():
    plan = experiment.choose(STUDIES["timeouts"], margin=5000)
    assert plan.profile == "published"
    assert plan.results().comparison("bootstrap", "terminal").verdict == "equivalent"
    assert "margin=5000" in prose.provenance(plan.results())


def test_a_detail_that_never_came_into_play_gets_no_interval():
    rows = compare_arms(
        summary(a=[1, 2], b=[1, 2]), [Comparison("a", "b", margin=5, needs="timeouts")]
    )
    assert np.isnan(rows.low[0])
    assert rows.verdict[0] == "inconclusive"
    assert "never came into play" in prose.finding(Results({}, {"comparisons": rows}), "a", "b")


def test_with_a_single_seed_the_text_says_that_no_interval_is_possible():
    results = run("full", seeds=1)
    assert "no interval is possible" in prose.finding(results, "a", "b")
    assert "no interval is possible" in prose.provenance(results)


def test_stored_results_load_as_they_were(tmp_path):
    results = run("full")
    results.save(tmp_path)
    loaded = Results.load(tmp_path)
    assert loaded.manifest == results.manifest
    assert "Note" not in prose.finding(loaded, "a", "b")
    for name, table in results.tables.items():
        pd.testing.assert_frame_equal(loaded.tables[name], table, check_exact=True)


def test_a_newer_format_is_refused(tmp_path):
    path = shutil.copytree(FORMAT_1, tmp_path / "newer") / "manifest.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format_version": 3}))
    with pytest.raises(ValueError, match=r"format_version 3.*Upgrade"):
        Results.load(path.parent)


def test_quick_runs_say_whether_they_agree_with_the_published_ones():
    published, quick = run("full"), run("quick")
    assert "digit for digit" in prose.provenance(quick.beside(published))
    for shift, verdict in [(1e-3, "**agrees**"), (100, "**does not agree**")]:
        curves = published.curves.assign(episode_return=published.curves.episode_return + shift)
        other = replace(published, tables=published.tables | {"curves": curves})
        assert verdict in prose.provenance(quick.beside(other))
    assert run("quick", lam=0.5).beside(published).published is None


@pytest.mark.parametrize(
    ("name", "right", "wrong"),
    [
        ("reward_scaling", "none", "per_step"),
        ("reward_scaling", "per_step", "none"),
        ("timeouts", "bootstrap_200", "terminal_200"),
        ("timeouts", "terminal_200", "bootstrap_200"),
        ("returns_to_go", "chain_aligned", "chain_shifted"),
        ("recurrent_state", "stored_4", "zeroed_4"),
        ("off_policy", "wis", "wis_rllib"),
    ],
)
def test_the_runs_of_the_wrong_arm_do_not_agree(name, right, wrong):
    """Published seeds, cut to `quick` size, stand in for a rerun on another processor."""
    study, rng = STUDIES[name], np.random.default_rng(0)
    published, size = experiment.load_published(study), study.arms[right].quick

    def agrees(arm):
        seeds = rng.choice(published.scores(arm).index, size.seeds, replace=False)
        tables = {
            key: table[(table.arm == arm) & table.seed.isin(seeds)].assign(
                arm=right, seed=lambda rows: rows.seed + 1000
            )
            for key, table in published.tables.items()
            if "seed" in table
        }
        stop = size.changes.get("stop_after", np.inf)
        tables["curves"] = tables["curves"][tables["curves"].step <= stop]
        fresh = replace(published.only([right]), tables=tables)
        return agreement(fresh.beside(published, study.telling), right).agrees

    assert sum(agrees(wrong) for _ in range(10)) == 0
    assert sum(agrees(right) for _ in range(10)) >= 8


def test_the_manifest_says_which_seeds_came_from_which_commit(monkeypatch):
    for commit, seeds in [("old", 2), ("new", 3)]:
        monkeypatch.setattr(identity, "commit", lambda commit=commit: commit)
        about = run("full", arms="a", seeds=seeds).manifest["arms"]["a"]
    assert (about["commit"], about["other_commits"]) == ("new", {"old": [0, 1]})
    assert "other_commits" not in run("full", arms="a", seeds=2).manifest["arms"]["a"]


def test_asking_only_for_unpublished_arms_says_how_to_train_them(tmp_path, monkeypatch):
    run("full", arms="a").save(tmp_path / "tiny")
    monkeypatch.setattr(experiment, "published_data", lambda: tmp_path)
    assert run("published").arms == ["a"]
    with pytest.raises(ValueError, match=r"No runs of b are published.*'quick'"):
        run("published", arms="b")


def test_markup_in_a_parameter_stays_text():
    results = Results.load(FORMAT_1)
    results.manifest["changes"] = {"dataset": "<b>*x*</b> $y$ [a](b)"}
    html = markup.MARKDOWN.render(prose.provenance(results))
    assert "dataset=&lt;b&gt;*x*&lt;/b&gt; $y$ [a](b)" in html
