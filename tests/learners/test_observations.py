"""Observations that are not a plain Box: Discrete states, and an Atari game's RAM."""

from dataclasses import replace

import gymnasium as gym
import minari
import numpy as np
import pytest

from rl_details.envs.registry import make_envs
from rl_details.envs.tasks import LAKE
from rl_details.learners import a2c, minari_datasets, off_policy, ppo, recurrent_ppo
from rl_details.learners import decision_transformer as dt


class SayTheState(gym.Env):
    """Shows 3, 4 or 5, and pays for the action of the same rank."""

    observation_space, action_space = gym.spaces.Discrete(3, start=3), gym.spaces.Discrete(3)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state = self.np_random.integers(3, 6)
        return self.state, {}

    def step(self, action):
        return self.state, float(action == self.state - 3), True, False, {}


@pytest.fixture
def env_id(monkeypatch):
    spec = gym.envs.registration.EnvSpec("Say-v0", SayTheState, max_episode_steps=1)
    monkeypatch.setitem(gym.registry, "Say-v0", spec)
    return "Say-v0"


@pytest.mark.parametrize("learner", [ppo, a2c, recurrent_ppo])
def test_each_learner_tells_discrete_states_apart(learner, env_id):
    size = {"num_envs": 4, "rollout_steps": 16, "minibatches": 1, "total_steps": 2560}
    (result,) = learner.train(
        learner.Config(env_id=env_id, learning_rate=0.01, entropy_coef=0.05, **size)
    )
    assert result.score > 0.9


def test_decision_transformer_tells_discrete_states_apart(env_id):
    config = dt.Config(
        env_id=env_id,
        context=1,
        return_scale=1,
        targets=(1,),
        total_steps=200,
        width=32,
        data_episodes=200,
        eval_episodes=50,
    )
    assert dt.train(config)[0].score < 0.1


def test_a_saved_policy_takes_states_as_gymnasium_gives_them(env_id, tmp_path):
    config = a2c.Config(env_id=env_id, learning_rate=0.01, entropy_coef=0.05, total_steps=2560)
    ppo.snapshots(a2c.train(config)[0])[-1].save(tmp_path / "policy.npz")
    policy = ppo.Policy.load(tmp_path / "policy.npz")
    assert (policy.act([5, 3, 4]).tolist(), policy.act(4)) == ([2, 0, 1], 1)
    assert policy.evaluate() > 0.9
    with pytest.raises(ValueError, match=r"observation 0 is not in Discrete\(3, start=3\)"):
        policy.act(0)


def test_off_policy_estimates_read_discrete_states(env_id):
    config = off_policy.Config(env_id=env_id, total_steps=1024, rollout_steps=32)
    assert ppo.train(config)[0].score < 0.1


@pytest.mark.filterwarnings("ignore::UserWarning")  # Minari asks for an author and a description
def test_a_minari_dataset_of_discrete_states_becomes_one_hot(tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    episode = minari.data_collector.EpisodeBuffer(
        observations=np.array([0, 4, 5]),
        actions=np.array([1, 2]),
        rewards=[0.0, 0.0],
        terminations=[False, True],
        truncations=[False, False],
    )
    minari.create_dataset_from_buffers("lake-v0", [episode], env=LAKE)
    data = minari_datasets.load("lake-v0", None, LAKE, None)
    assert data["observations"].tolist() == np.eye(16)[[0, 4]].tolist()
    config = dt.Config(env_id=LAKE, dataset="lake-v0", total_steps=2, eval_episodes=1)
    assert not dt.train(config)[0].diverged
    with pytest.raises(ValueError, match="another environment"):
        replace(config, env_id="FrozenLake-v1").check()


def test_an_atari_game_trains_on_its_ram():
    ours, theirs = make_envs("ALE/Breakout-v5", [7]), gym.make("ALE/Breakout-v5", obs_type="ram")
    assert ours.observations.tolist() == [theirs.reset(seed=7)[0].tolist()]
    assert ours.step(np.array([1])).next_observations.tolist() == [theirs.step(1)[0].tolist()]
    config = ppo.Config(
        env_id="ALE/Breakout-v5", num_envs=1, rollout_steps=32, minibatches=2, total_steps=32
    )
    assert ppo.snapshots(ppo.train(config)[0])[-1].layers[0].shape == (64, 128)
