import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.stats

from rl_details.learners import ppo
from rl_details.runs import identity
from rl_details.studies import Results, experiment, prose, publish, report
from rl_details.studies.comparisons import compare_arms
from rl_details.studies.study import Arm, Comparison, Size, Study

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


def test_main_comparisons_are_holm_corrected():
    table = summary(a=[1, 2, 3, 3.5], b=[0, 0, 0, 0], c=[1, -1, 2, -2])
    p_value = scipy.stats.ttest_1samp([1, 2, 3, 3.5], 0).pvalue
    main = [Comparison(arm, other, main=True) for arm, other in ["ab", "cb", "ac"]]
    rows = compare_arms(table, [*main, Comparison("a", "b")])
    assert rows.p_corrected[[0, 3]].tolist() == pytest.approx([3 * p_value, p_value])
    assert rows.verdict[[0, 3]].tolist() == ["inconclusive", "better"]


def test_seeds_are_paired_and_a_missing_score_is_counted():
    table = summary(a=[10, np.nan, 30, 41], b=[9, 0, 29, 39])[::-1]
    (row,) = compare_arms(table, [Comparison("a", "b", higher_is_better=False)]).itertuples()
    assert (row.seeds, row.difference) == (3, pytest.approx(4 / 3))
    assert row.probability_of_improvement == pytest.approx(3 / 9)
    assert "1 more seeds lack a score" in row.note


def test_seeds_that_only_one_arm_ran_are_not_reported_as_missing():
    table = summary(a=[1, 2, 4, 8], b=[0, 0])
    (row,) = compare_arms(table, [Comparison("a", "b")]).itertuples()
    assert (row.seeds, row.difference, row.note) == (2, 1.5, "")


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


def test_results_and_policies_of_format_1_open_whole():
    results = Results.load(FORMAT_1)
    assert results.arms == ["a", "b"]
    for name in ["summary", "curves", "comparisons"]:
        plain = pd.read_csv(FORMAT_1 / f"{name}.csv").select_dtypes("number").dropna(axis=1)
        pd.testing.assert_frame_equal(results.tables[name][plain.columns], plain)
    with np.load(FORMAT_1 / "policy.npz") as file:
        x = np.clip((np.ones(4) - file["mean"]) / np.sqrt(file["var"] + 1e-8), -10, 10)
        x = np.tanh(file["layer/0"] @ x + file["layer/1"][:, 0])
        expected = file["layer/2"] @ x + file["layer/3"][:, 0]
    policy = ppo.Policy.load(FORMAT_1 / "policy.npz")
    assert policy.outputs(np.ones(4)) == pytest.approx(expected, abs=1e-6)


def test_a_newer_format_is_refused(tmp_path):
    path = shutil.copytree(FORMAT_1, tmp_path / "newer") / "manifest.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format_version": 2}))
    with pytest.raises(ValueError, match=r"format_version 2.*Upgrade"):
        Results.load(path.parent)


def test_quick_runs_say_whether_they_agree_with_the_published_ones():
    published, quick = run("full"), run("quick")
    assert "digit for digit" in prose.provenance(quick.beside(published))
    for shift, verdict in [(1e-3, "**agrees**"), (100, "**does not agree**")]:
        curves = published.curves.assign(episode_return=published.curves.episode_return + shift)
        other = replace(published, tables=published.tables | {"curves": curves})
        assert verdict in prose.provenance(quick.beside(other))
    assert run("quick", lam=0.5).beside(published).published is None


def test_publishing_merges_finished_arms_of_committed_code(tmp_path, monkeypatch, empty_cache):
    monkeypatch.setattr(identity, "commit", lambda: "1" * 40)
    run("full", arms="b")
    run("full", arms="a", seeds=2)
    assert publish.merge(STUDY, None, tmp_path) == ["b"]
    shutil.rmtree(empty_cache)
    run("full", arms="a")
    assert publish.merge(STUDY, None, tmp_path) == ["a"]
    stored = Results.load(tmp_path / "tiny")
    monkeypatch.setattr(identity, "commit", lambda: "1" * 40 + "-dirty")
    for name, table in run("full").tables.items():
        pd.testing.assert_frame_equal(stored.tables[name], table)
    with pytest.raises(ValueError, match="b was trained from code that was not committed"):
        publish.merge(STUDY, None, tmp_path)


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
    html = report.MARKDOWN.render(prose.provenance(results))
    assert "dataset=&lt;b&gt;*x*&lt;/b&gt; $y$ [a](b)" in html
