import warnings
from dataclasses import replace

import gymnasium as gym
import minari
import numpy as np
import pytest

from rl_details.envs.registry import make_envs
from rl_details.learners import decision_transformer as dt
from rl_details.learners import minari_datasets
from rl_details.learners.episodes import play

NAME = "mine/hopper-v0"


@pytest.fixture
def episodes(tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    rng = np.random.default_rng(0)
    envs = make_envs("Hopper-v5", [0, 1, 2], time_limit=20)
    played = play(envs, lambda seen, _: rng.uniform(-1, 1, (len(seen), 3)))
    minari_datasets.save(tmp_path / NAME, NAME, "Hopper-v5", played, "Random actions.")
    return played


def test_minari_opens_what_we_store(episodes):
    stored = list(minari.load_dataset(NAME).iterate_episodes())
    for ours, theirs in zip(episodes, stored, strict=True):
        np.testing.assert_array_equal(theirs.observations, ours.observations)
        assert len(theirs.observations) == len(theirs.actions) + 1
        assert (theirs.terminations[-1], theirs.truncations[-1]) == (
            ours.terminated,
            not ours.terminated,
        )


def test_a_users_dataset_trains_by_id_or_by_folder(episodes, tmp_path):
    scores = []
    for dataset in [NAME, str(tmp_path / NAME), str(tmp_path / NAME / "data")]:
        config = dt.Config(
            env_id="Hopper-v5", dataset=dataset, total_steps=2, time_limit=10, eval_episodes=1
        )
        assert config.inputs()["lengths"].tolist() == [len(e.rewards) for e in episodes]
        scores.append(dt.train(config)[0].score)
    assert scores[0] == scores[1] == scores[2] > 0


def test_an_unusable_dataset_says_why(episodes, tmp_path):
    minari_datasets.save(tmp_path / "empty-v0", "empty-v0", "Hopper-v5", [], "Nothing.")
    episodes[0].rewards[0] = np.nan
    minari_datasets.save(tmp_path / "nan-v0", "nan-v0", "Hopper-v5", episodes, "Spoiled.")
    for dataset, env_id, message in [
        ("nowhere-v0", "Hopper-v5", "'nowhere-v0' is missing"),
        ("empty-v0", "Hopper-v5", "'empty-v0' is empty"),
        ("nan-v0", "Hopper-v5", "NaN or infinity in its rewards"),
        (NAME, "Walker2d-v4", "another environment: Hopper-v5, not Walker2d-v4"),
    ]:
        with pytest.raises(ValueError, match=message):
            dt.Config(env_id=env_id, dataset=dataset).check()


def record(name, **settings):
    """A dataset of one step, as Minari itself stores it."""
    columns = {"observations": np.zeros((2, 3)), "actions": np.zeros((1, 1)), "rewards": [0.0]}
    episode = minari.data_collector.EpisodeBuffer(**columns, terminations=[0], truncations=[1])
    with warnings.catch_warnings(action="ignore"):  # of the authors and links that it lacks
        minari.create_dataset_from_buffers(name, [episode], gym.make("Pendulum-v1", **settings))


def test_a_dataset_of_the_same_id_with_other_settings_is_refused(tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    record("moon-v0", g=1.6)
    record("short-v0", max_episode_steps=5, g=10.0)
    config = dt.Config(env_id="Pendulum-v1")
    with pytest.raises(ValueError, match=r"made with g=1\.6 in place of 10\.0"):
        replace(config, dataset="moon-v0").check()
    with pytest.raises(ValueError, match="set time_limit=5"):
        replace(config, dataset="short-v0").check()

    replace(config, dataset="short-v0", time_limit=5).check()
    moon = replace(gym.spec("Pendulum-v1"), id="Moon-v0", kwargs={"g": 1.6})
    monkeypatch.setitem(gym.registry, "Moon-v0", moon)
    replace(config, dataset="moon-v0", env_id="Moon-v0").check()
