from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from rl_details.learners import a2c, ppo
from rl_details.runs import cache, execute, identity, listing, plan
from rl_details.runs.cache import Entry
from rl_details.runs.execute import find_or_train

TINY = ppo.Config(env_id="CartPole-v1", total_steps=512, rollout_steps=32, minibatches=2, epochs=1)
OWN_ENV = """
import gymnasium as gym
from rl_details.envs.tasks import ConstantReward
from my_prices import PRICE

class Mine(ConstantReward):
    def step(self, action):
        seen, _, *rest = super().step(action)
        return seen, PRICE, *rest

gym.register("Mine-v0", Mine, max_episode_steps=4)
"""


def results(seeds, config=TINY, workers=1):
    return [run.result for run in find_or_train([(config, seeds)], workers=workers)[0]]


def test_a_cached_run_is_the_run_and_more_seeds_reuse_it(capsys):
    results([0, 1])
    assert "Training 2 runs" in capsys.readouterr().err
    cached = results([0, 1, 2])
    assert "Training 1 runs" in capsys.readouterr().err
    results([2, 0])
    assert capsys.readouterr().err == ""
    for ours, direct in zip(cached, ppo.train(TINY, range(3)), strict=True):
        pd.testing.assert_frame_equal(ours.curve, direct.curve, check_exact=True)
        np.testing.assert_equal((ours.score, ours.arrays), (direct.score, direct.arrays))


def test_resuming_starts_from_the_checkpoint(monkeypatch):
    monkeypatch.setattr(execute, "REPORT_SECONDS", 0)
    monkeypatch.setattr(execute, "CHECKPOINT_SECONDS", 0)
    began_at, advance = [], ppo.Training.advance

    def counted(training):
        began_at.append(training.steps)
        if len(began_at) == 3:
            raise KeyboardInterrupt
        advance(training)

    monkeypatch.setattr(ppo.Training, "advance", counted)
    with pytest.raises(KeyboardInterrupt):
        results([0, 1])
    results([0, 1])
    assert began_at == [0, 128, 256, 256, 384]


@pytest.mark.parametrize("damage", ["empty", "cut", "flipped"])
def test_a_damaged_entry_is_reported_and_recomputed(damage, empty_cache, capsys):
    (before,) = results([0])
    (path,) = empty_cache.glob("*/seed-0.npz")
    data = path.read_bytes()
    at = data.index(before.curve.value_loss.to_numpy().tobytes())
    flipped = data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]
    path.write_bytes({"empty": b"", "cut": data[:at], "flipped": flipped}[damage])
    pd.testing.assert_frame_equal(results([0])[0].curve, before.curve, check_exact=True)
    assert "seed-0.npz is damaged" in capsys.readouterr().err


def test_an_entry_of_a_newer_format_is_refused_and_kept(empty_cache):
    results([0])
    (path,) = empty_cache.glob("*/seed-0.npz")
    cache.write(path, {"format_version": 99}, {})
    with pytest.raises(ValueError, match="format_version 99"):
        results([0])
    assert path.exists()


def test_the_key_covers_the_config_the_learner_and_the_versions(monkeypatch):
    keys = [identity.key(TINY), identity.key(replace(TINY, gamma=0.9))]
    keys.append(identity.key(a2c.Config(**vars(TINY))))
    assert identity.key(replace(TINY)) == keys[0]
    monkeypatch.setattr(identity, "versions", lambda: {"mujoco": "0"})
    assert len({*keys, identity.key(TINY)}) == 4


def test_a_users_environment_runs_in_workers_and_its_source_is_in_the_key(tmp_path, monkeypatch):
    (tmp_path / "my_env.py").write_text(OWN_ENV)
    (tmp_path / "my_prices.py").write_text("PRICE = 2.0")
    monkeypatch.syspath_prepend(tmp_path)
    config = replace(TINY, env_id="my_env:Mine-v0")
    both = [(config, [0]), (replace(config, time_limit=2), [0])]
    assert [runs[0].result.score for runs in find_or_train(both, workers=2)] == [8, 4]
    before = identity.key(config)
    (tmp_path / "my_prices.py").write_text("PRICE = 30.0")
    identity._source_digest.cache_clear()
    assert identity.key(config) != before


def test_pruning_removes_only_what_is_stale(empty_cache, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(identity, "versions", lambda: {"mujoco": "0"})
        results([0])
    results([0, 1])
    (empty_cache / "notes").mkdir()
    assert {(r["state"], r["seeds"]) for r in listing.survey(empty_cache)} == {
        ("stale", 1),
        ("current", 2),
    }
    assert len(listing.prune(empty_cache)) == 1
    assert [row["state"] for row in listing.survey(empty_cache)] == ["current"]
    assert (empty_cache / "notes").exists()


@pytest.mark.parametrize(("arms", "sizes"), [(1, [10, 10]), (2, [20, 20]), (3, [20, 20, 10, 10])])
def test_stacks_are_as_large_as_keeps_two_workers_busy(arms, sizes, tmp_path):
    entries = [Entry(tmp_path, ppo.Config(gamma=i / 10)) for i in range(arms)]
    stacks = plan.plan({entry: list(range(20)) for entry in entries}, workers=2)
    assert [len(stack.seeds) for stack in stacks] == sizes


def test_a_run_too_large_for_memory_is_refused():
    with pytest.raises(ValueError, match="GB of memory"):
        results([0], replace(TINY, num_envs=10**9))
