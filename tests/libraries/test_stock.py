"""Other libraries' own learners are trained once, and published beside ours."""

import json
import sys
from dataclasses import replace

import gymnasium as gym
import pytest

from rl_details.experiments import choosing, experiment
from rl_details.experiments.study import on_fresh_seeds
from rl_details.libraries import stock_sb3
from rl_details.results.published import Published
from rl_details.runs import identity
from rl_details.studies import libraries
from scoreboard import environments
from tools import publish, queue, stock

PAIR = ["sb3_bootstrap", "sb3_terminal"]
TWO_SEEDS = {name: replace(libraries.STOCK_ARMS[name], seeds=2) for name in PAIR}
STUDY = replace(libraries.STUDY, arms={}, stock_arms=on_fresh_seeds(TWO_SEEDS, 1000))


@pytest.fixture
def started(monkeypatch):
    """Stands in for the pinned environments, and lists the seeds that they are asked for."""
    seeds = []

    def run_script(_python, _script, config, seed, result, folder):
        seeds.append(int(seed))
        score = int(seed) % 2 + 100 * json.loads(config)["options"]["bootstrap_timeouts"]
        run = {"steps": 9, "score": score, "curve": {"step": [9], "episode_return": [score]}}
        run |= {"metrics": {}, "versions": {"stable-baselines3": "9.9"}, "cpu_seconds": 1}
        (folder / result).write_text(json.dumps(run))

    monkeypatch.setattr(environments, "build", lambda _: sys.executable)
    monkeypatch.setattr(environments, "run_script", run_script)
    monkeypatch.setattr(identity, "commit", lambda *_: "1" * 40)
    return seeds


def test_a_stock_run_trains_in_its_own_process_and_is_scored_as_ours_are(tmp_path):
    config = stock.tiny(libraries.STOCK_ARMS["sb3_terminal"].config)
    run = stock.find_or_train(config, 1000, sys.executable, tmp_path / stock.key(config))
    assert (run.result.steps, run.result.curve.step.tolist()) == (2048, [2048])
    assert -80 < run.result.score < -40  # a random arm on Reacher, in raw reward
    assert {"stable-baselines3", "mujoco"} < set(run.origin["versions"])


def test_the_wrapper_turns_a_timeout_into_a_termination():
    env = stock_sb3.TimeoutAsTermination(gym.make("CartPole-v1", max_episode_steps=2))
    env.reset(seed=0)
    assert [env.step(0)[2:4] for _ in range(2)] == [(False, False), (True, False)]


def test_stock_arms_resume_and_are_published_with_their_versions(started, tmp_path, empty_cache):
    stock.train(STUDY, PAIR[:1], "full", empty_cache, workers=1)
    stock.train(STUDY, PAIR, "full", empty_cache, workers=2)
    assert sorted(started) == [1000, 1001, 1002, 1003]

    publish.merge(replace(STUDY, arms=libraries.STUDY.arms), None, tmp_path)
    results = Published.load(tmp_path / "libraries")
    row = results.comparison(*PAIR)
    assert (row.difference, row.verdict, row.note) == (100, "better", "")
    assert results.manifest["arms"]["sb3_terminal"]["versions"] == {"stable-baselines3": "9.9"}
    with pytest.raises(ValueError, match="was trained by stable-baselines3"):
        _ = results.arm("sb3_terminal").config


def test_another_margin_keeps_the_stock_arms(started, tmp_path, empty_cache, monkeypatch):
    tiny = libraries.STUDY.arms["like_rllib_scaled"]
    tiny = replace(tiny, config=replace(tiny.config, **tiny.smoke.changes), seeds=2)
    study = replace(STUDY, arms={"like_rllib_scaled": tiny})
    stock.train(study, PAIR, "full", empty_cache, workers=1)
    queue.train([queue.Block(study, "like_rllib_scaled", tiny.seed_range())], empty_cache, 1)
    publish.merge(study, None, tmp_path)
    monkeypatch.setattr(
        experiment, "load_published", lambda _: Published.load(tmp_path / "libraries")
    )

    assert choosing.choose(study, margin=5).results().comparison(*PAIR).difference == 100


def test_edited_code_trains_again_and_is_not_published(started, tmp_path, monkeypatch):
    stock.train(STUDY, PAIR[:1], "smoke", tmp_path, workers=1)
    stock.train(STUDY, PAIR[:1], "smoke", tmp_path, workers=1)
    assert len(started) == 2
    monkeypatch.setattr(stock, "CODE", [*stock.CODE, "README.md"])
    monkeypatch.setattr(identity, "commit", lambda *_: "1" * 40 + "-dirty")
    stock.train(STUDY, PAIR[:1], "smoke", tmp_path, workers=1)
    assert len(started) == 4
    stock.train(STUDY, PAIR[:1], "full", tmp_path, workers=1)
    assert not (tmp_path / "blocks").exists()
