import errno
import resource
from dataclasses import replace
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest
import torch

from rl_details.learners import a2c, ppo
from rl_details.runs import cache, execute, identity, stacks, worker
from rl_details.runs.cache import Entry
from rl_details.runs.execute import find_or_train

TINY = ppo.Config(env_id="CartPole-v1", total_steps=512, rollout_steps=32, minibatches=2, epochs=1)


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


def test_stopping_saves_the_latest_progress_and_resuming_says_where(
    monkeypatch, capsys, before_each_update
):
    monkeypatch.setattr(execute, "REPORT_SECONDS", 0)
    began_at = []

    def counted(training):
        began_at.append(training.steps)
        if len(began_at) == 3:
            raise KeyboardInterrupt

    before_each_update(counted)
    with pytest.raises(KeyboardInterrupt, match="Progress is saved"):
        results([0, 1])
    results([0, 1])
    assert "Resuming 2 of them at step 256 of 512" in capsys.readouterr().err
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


def test_a_file_whose_directory_has_lost_an_array_is_recomputed(empty_cache, capsys):
    (before,) = results([0])
    (path,) = empty_cache.glob("*/seed-0.npz")
    with np.load(path) as file:
        arrays = dict(file)
    del arrays["curve/value_loss"]
    np.savez(path, **arrays)
    pd.testing.assert_frame_equal(results([0])[0].curve, before.curve, check_exact=True)
    assert "seed-0.npz is damaged" in capsys.readouterr().err


def test_the_key_covers_the_config_the_learner_and_the_versions(monkeypatch, tmp_path):
    configs = [TINY, replace(TINY), replace(TINY, gamma=0.9), a2c.Config(**vars(TINY))]
    configs += [replace(TINY, env_kwargs={"sutton_barto_reward": True})]
    keys = [entry.folder for entry in Entry.each(tmp_path, configs)]
    assert keys[0] == keys[1]
    monkeypatch.setattr(identity, "versions", lambda: {"mujoco": "0"})
    assert len({*keys, Entry.each(tmp_path, [TINY])[0].folder}) == 5


@pytest.mark.parametrize(
    ("platform", "cpuinfo"),
    [
        ("win32", Mock(side_effect=FileNotFoundError)),
        ("linux", Mock(return_value="CPU part : 0xd0c")),
        ("darwin", Mock()),
    ],
)
def test_a_processor_that_cannot_be_named_does_not_cost_the_run(platform, cpuinfo, monkeypatch):
    monkeypatch.setattr(identity, "sys", Mock(platform=platform))
    monkeypatch.setattr(identity, "Path", lambda _: Mock(read_text=cpuinfo))
    monkeypatch.setattr(identity, "_output", Mock(side_effect=FileNotFoundError))
    monkeypatch.setattr(identity, "cpu_model", identity.cpu_model.__wrapped__)
    monkeypatch.setattr(identity, "commit", lambda: "release")
    ((run,),) = find_or_train([(TINY, [0])], workers=1)
    assert run.result.steps == 512
    assert run.origin["cpu"]


def test_a_stored_config_matches_its_config_after_fields_are_added():
    stored = identity.describe(TINY)
    del stored["activation"], stored["hidden_sizes"]
    assert identity.completed(stored, TINY) == identity.describe(TINY)
    with_relu = replace(TINY, activation="relu")
    assert identity.completed(stored, with_relu) != identity.describe(with_relu)


@pytest.mark.parametrize("failure", [OSError(errno.EIO, "Input/output error"), MemoryError()])
@pytest.mark.parametrize("where", [(Path, "read_bytes"), (np, "load")])
def test_an_error_in_reading_is_not_damage(where, failure, empty_cache, monkeypatch):
    results([0])
    (path,) = empty_cache.glob("*/seed-0.npz")
    monkeypatch.setattr(*where, Mock(side_effect=failure))
    with pytest.raises((OSError, MemoryError)):
        cache._read_if_sound(path)
    assert path.exists()


def test_reading_with_no_file_handles_left_deletes_nothing(empty_cache):
    results([0])
    (entry,) = Entry.each(empty_cache, [TINY])
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (0, limits[1]))
    try:
        with pytest.raises(OSError, match="Too many open files"):
            entry.load(0)
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    assert entry.load(0).result.seed == 0


@pytest.mark.parametrize("allocate", [np.empty, torch.empty, bytearray])
def test_running_out_of_memory_is_explained(allocate, before_each_update):
    before_each_update(lambda _: allocate(2**58))
    with pytest.raises(RuntimeError, match="out of memory"):
        results([0])


@pytest.mark.parametrize(("arms", "sizes"), [(1, [10, 10]), (2, [20, 20]), (3, [20, 20, 10, 10])])
def test_stacks_are_as_large_as_keeps_two_workers_busy(arms, sizes, tmp_path):
    entries = Entry.each(tmp_path, [ppo.Config(gamma=i / 10) for i in range(arms)])
    planned = stacks.plan({entry: list(range(20)) for entry in entries}, workers=2)
    assert [len(stack.seeds) for stack in planned] == sizes


def test_the_longest_stack_starts_first_and_is_not_split_if_short_ones_fill_the_gap(tmp_path):
    short, long = Entry.each(tmp_path, [ppo.Config(total_steps=steps) for steps in [10**5, 10**6]])
    planned = stacks.plan({short: list(range(100)), long: list(range(9))}, workers=2)
    assert [(stack.entry, len(stack.seeds)) for stack in planned] == [(long, 9), *[(short, 20)] * 5]


def test_a_run_too_large_for_memory_is_refused():
    with pytest.raises(ValueError, match="GB of memory"):
        results([0], replace(TINY, num_envs=10**9))


def test_the_time_left_is_measured_and_not_taken_from_the_configs_guess(monkeypatch, capsys):
    monkeypatch.setattr(execute, "REPORT_SECONDS", 0)
    monkeypatch.setattr(ppo.Config, "seconds", lambda *_: 1e9)
    report = worker.Report
    monkeypatch.setattr(worker, "Report", lambda steps, _, *a, **k: report(steps, 1.0, *a, **k))
    results([0])
    assert "about 06:24 left" in capsys.readouterr().err  # 384 steps, at a second each


def test_a_run_that_cannot_be_read_back_is_not_trained_for_ever(monkeypatch):
    monkeypatch.setattr(cache, "read", Mock(side_effect=cache.DamagedError("always")))
    with pytest.raises(OSError, match="cannot be read back"):
        results([0])


def test_python_objects_are_refused_and_never_pickled(tmp_path):
    with pytest.raises(ValueError, match="odd holds Python objects"):
        cache.write(tmp_path / "run.npz", {}, {"odd": np.array([{}])})
    assert not list(tmp_path.iterdir())
