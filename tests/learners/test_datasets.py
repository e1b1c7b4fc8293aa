import minari
import numpy as np
import pytest

from rl_details.envs.registry import make_envs
from rl_details.learners import datasets
from rl_details.learners import decision_transformer as dt
from rl_details.learners.episodes import play

NAME = "mine/hopper-v0"


@pytest.fixture
def episodes(tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    rng = np.random.default_rng(0)
    envs = make_envs("Hopper-v5", [0, 1, 2], time_limit=20)
    played = play(envs, lambda seen, _: rng.uniform(-1, 1, (len(seen), 3)))
    datasets.save(tmp_path / NAME, NAME, "Hopper-v5", played, "Random actions.")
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
    datasets.save(tmp_path / "empty-v0", "empty-v0", "Hopper-v5", [], "Nothing.")
    episodes[0].rewards[0] = np.nan
    datasets.save(tmp_path / "nan-v0", "nan-v0", "Hopper-v5", episodes, "Spoiled.")
    for dataset, env_id, message in [
        ("nowhere-v0", "Hopper-v5", "'nowhere-v0' is missing"),
        ("empty-v0", "Hopper-v5", "'empty-v0' is empty"),
        ("nan-v0", "Hopper-v5", "NaN or infinity in its rewards"),
        (NAME, "Walker2d-v4", "another environment: Hopper-v5, not Walker2d-v4"),
    ]:
        with pytest.raises(ValueError, match=message):
            dt.Config(env_id=env_id, dataset=dataset).check()
