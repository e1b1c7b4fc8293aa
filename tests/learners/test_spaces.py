"""Tasks with other spaces, with arguments, and with a measure of success."""

import json
import pickle
from collections import OrderedDict
from dataclasses import replace
from pathlib import Path

import gymnasium as gym
import minari
import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Text, Tuple

from rl_details.envs.registry import make_envs
from rl_details.envs.tasks import Chain
from rl_details.learners import a2c, minari_datasets, ppo, recurrent_ppo
from rl_details.learners import decision_transformer as dt
from rl_details.learners.distributions import MultiCategorical

SMALL = ppo.Config(env_id="Own-v0", total_steps=128, rollout_steps=16, minibatches=2, epochs=1)
FORMAT_3 = Path(__file__).parents[1] / "data" / "format_3" / "policy.npz"
GRID = MultiDiscrete([[2, 3], [4, 2]], start=[[1, 0], [-2, 5]])
SPACES = {
    "tuple": Tuple([Discrete(3, start=-1), Box(-1, 1, (2, 2))]),
    "unsorted": Dict(OrderedDict(z=Discrete(2), a=Box(0, 9, (2,), np.uint8))),
    "nested": Dict({"b": Tuple([MultiBinary(2), GRID]), "a": Dict({7: Box(0, 1, ())})}),
    "multi-discrete": GRID,
    "multi-binary": MultiBinary([2, 3]),
    "image": Box(0, 255, (2, 3), np.uint8),
}


@pytest.fixture
def register(monkeypatch):
    def add(kind, **kwargs):
        spec = gym.envs.registration.EnvSpec("Own-v0", kind, max_episode_steps=4, kwargs=kwargs)
        monkeypatch.setitem(gym.registry, "Own-v0", spec)

    return add


class Anything(gym.Env):
    """Shows random members of one space, and insists on actions from another."""

    def __init__(self, seen, acted):
        self.observation_space, self.action_space = seen, acted

    def reset(self, *, seed=None, options=None):
        self.observation_space.seed(seed)
        return self.observation_space.sample(), {}

    def step(self, action):
        assert action in self.action_space
        return self.observation_space.sample(), 1.0, False, False, {}


class Match(gym.Env):
    """Pays 1 for naming the colour, and ``bonus`` for naming the side."""

    observation_space = Dict({"colour": Discrete(3), "side": MultiBinary(1)})
    action_space = MultiDiscrete([3, 2], start=[0, 10])

    def __init__(self, bonus=1.0):
        self.bonus = bonus

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        colour, side = self.np_random.integers([3, 2])
        self.seen = {"colour": colour, "side": np.array([side], np.int8)}
        return self.seen, {}

    def step(self, action):
        hits = action == [self.seen["colour"], 10 + self.seen["side"][0]]
        return self.seen, hits @ [1, self.bonus], True, False, {"is_success": hits.all()}


def saved_policy(config, folder):
    ppo.snapshots(ppo.train(config)[0])[-1].save(folder / "policy.npz")
    return ppo.Policy.load(folder / "policy.npz")


@pytest.mark.parametrize("acted", [GRID, Box(-9, 9, (2, 2))], ids=["choices", "matrix"])
@pytest.mark.parametrize("name", SPACES)
def test_a_saved_policy_acts_on_the_environments_own_observations(name, acted, register, tmp_path):
    register(Anything, seen=SPACES[name], acted=acted)
    env, policy = gym.make("Own-v0"), saved_policy(SMALL, tmp_path)
    seen = [env.reset(seed=seed)[0] for seed in range(3)]
    rows = np.array([gym.spaces.flatten(SPACES[name], one) for one in seen], dtype=float)
    np.testing.assert_array_equal(make_envs("Own-v0", range(3)).observations, rows)
    np.testing.assert_array_equal(policy.outputs(seen), policy.outputs_of_rows(rows))
    np.testing.assert_array_equal(policy.act(seen), policy.act(rows))
    np.testing.assert_allclose(policy.act(seen[1]), policy.act(seen)[1], atol=1e-7)
    assert policy.act(seen[0]) in acted
    assert policy.evaluate(2) == 4


def test_blackjack_trains_and_is_played_without_a_time_limit(tmp_path):
    config = replace(SMALL, env_id="Blackjack-v1", total_steps=3200, learning_rate=0.01)
    policy = saved_policy(config, tmp_path)
    assert policy.act((20, 10, 0)) == 0  # it sticks
    assert -1 < policy.evaluate(50) < 1
    for wrong in [(-1, 10, 0), (20, 11, 0), (20, 10), (np.array([4, 5]), 1, 0)]:
        with pytest.raises(ValueError, match="does not fit its space"):
            policy.act(wrong)


def test_an_episode_that_never_ends_is_refused(monkeypatch, tmp_path):
    monkeypatch.setitem(gym.registry, "Own-v0", gym.envs.registration.EnvSpec("Own-v0", Chain))
    monkeypatch.setattr("rl_details.learners.episodes.LONGEST_WITHOUT_LIMIT", 50)
    with pytest.raises(ValueError, match="time_limit"):
        saved_policy(SMALL, tmp_path).evaluate(1)


@pytest.mark.parametrize(
    ("seen", "acted"), [(Dict(note=Text(5)), Discrete(2)), (Discrete(2), Tuple([Discrete(2)]))]
)
def test_a_space_that_no_learner_takes_is_named(seen, acted, register):
    register(Anything, seen=seen, acted=acted)
    with pytest.raises(ValueError, match=r"Text|acts in Tuple"):
        SMALL.check()


def test_several_choices_have_the_probability_and_entropy_of_torchs_categoricals():
    logits, actions = torch.randn(2, 5, 7), torch.randint(2, (2, 5, 3))
    ours = MultiCategorical(MultiDiscrete([2, 3, 2]))
    each = [torch.distributions.Categorical(logits=part) for part in logits.split([2, 3, 2], -1)]
    expected = sum(one.log_prob(actions[..., i]) for i, one in enumerate(each))
    torch.testing.assert_close(ours.log_prob(logits, None, actions), expected)
    torch.testing.assert_close(ours.entropy(logits, None), sum(one.entropy() for one in each))


@pytest.mark.parametrize("learner", [ppo, a2c, recurrent_ppo])
def test_each_learner_makes_two_choices_from_a_dict_and_logs_its_success(learner, register):
    register(Match)
    size = {"num_envs": 4, "rollout_steps": 16, "minibatches": 1, "total_steps": 2560}
    config = learner.Config(env_id="Own-v0", env_kwargs={"bonus": 2}, learning_rate=0.02, **size)
    (result,) = learner.train(replace(config, entropy_coef=0.05))
    assert result.score > 2.8
    assert result.curve.is_success.iloc[0] < 0.35 < 0.85 < result.curve.is_success.iloc[-1]
    assert "action_std" not in result.curve


def test_decision_transformer_makes_two_choices_from_a_dict(register):
    register(Match)
    config = dt.Config(env_id="Own-v0", env_kwargs={"bonus": 2}, data_episodes=300, targets=(3,))
    config = replace(config, context=1, return_scale=1, total_steps=300, width=32, eval_episodes=50)
    assert dt.train(replace(config, learning_rate=0.01))[0].score < 0.6  # at random, 1.67


def test_an_ending_that_does_not_mention_success_is_none(register):
    class SaysSoOnlyIfItWon(Chain):
        def step(self, action):
            seen, reward, *_ = super().step(action)
            return seen, reward, bool(action), False, {"is_success": True} if action else {}

    register(SaysSoOnlyIfItWon)
    (result,) = ppo.train(replace(SMALL, time_limit=1))
    assert result.curve.is_success.tolist() == result.curve.episode_return.tolist()


def test_a_continuous_policy_logs_its_deviation():
    (result,) = ppo.train(replace(SMALL, env_id="Hopper-v5", initial_std=0.5, learning_rate=0.01))
    final = np.exp(ppo.snapshots(result)[-1].log_std).mean()
    assert result.curve.action_std.iloc[-1] == pytest.approx(final)
    assert 0 < abs(final - 0.5) < 0.05
    assert "is_success" not in result.curve


def test_arguments_reach_a_task_that_we_would_step_ourselves():
    arguments = {"sutton_barto_reward": True}  # an episode then pays -1 in all
    config = replace(SMALL, env_id="CartPole-v1", env_kwargs=arguments, eval_limits=(500,))
    (result,) = ppo.train(config)
    assert result.curve.episode_return.dropna().unique() == result.metrics["eval_500"] == -1


def test_a_saved_policy_keeps_its_arguments_as_they_were_given(tmp_path):
    arguments = {"healthy_z_range": (0.5, np.inf), "healthy_angle_range": [-1, 1]}
    config = replace(SMALL, env_id="Hopper-v5", env_kwargs=arguments | {"max_episode_steps": 3})
    policy = saved_policy(config, tmp_path)
    assert policy.env_kwargs == config.env_kwargs
    assert len(policy.play(1)[0].rewards) == 3
    assert len(policy.play(1, time_limit=5)[0].rewards) == 5


def test_a_config_with_arguments_is_a_value():
    given = {"map": [1, 2], "g": np.float32(2)}
    config = ppo.Config(env_kwargs=given)
    given["map"].append(3)
    typed = ['{"g": 2.0, "map": [1, 2]}', "{'map': [1, 2], 'g': 2.0}"]
    equal = [*(ppo.Config(env_kwargs=text) for text in typed), pickle.loads(pickle.dumps(config))]
    assert {config, *equal, ppo.Config(env_kwargs={})} == {config, ppo.Config()}
    assert json.dumps(config.env_kwargs) == typed[0]


@pytest.mark.parametrize(
    "bad",
    [
        {"env_kwargs": {"gravity": 1}},
        {"env_kwargs": {"g": np.ones(2)}},
        {"env_kwargs": "g=1"},
        {"env_kwargs": {"max_episode_steps": 5}, "time_limit": 9},
    ],
)
def test_arguments_that_cannot_be_used_are_refused(bad):
    with pytest.raises(ValueError, match="env_kwargs"):
        ppo.Config(env_id="Pendulum-v1", **bad).check()


@pytest.mark.filterwarnings("ignore::UserWarning")  # Minari asks for an author and a description
def test_a_dataset_of_dicts_needs_the_arguments_that_it_was_made_with(
    register, tmp_path, monkeypatch
):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    register(f"{__name__}:Match")
    episode = minari.data_collector.EpisodeBuffer(
        observations={"colour": np.array([2, 2]), "side": np.array([[1], [1]])},
        actions=np.array([[1, 11]]),
        rewards=[5.0],
        terminations=[True],
        truncations=[False],
    )
    minari.create_dataset_from_buffers("match-v0", [episode], env=gym.make("Own-v0", bonus=5))
    data = minari_datasets.load("match-v0", None, "Own-v0", None, {"bonus": 5})
    assert data["observations"].tolist() == [[0, 0, 1, 1]]
    assert data["actions"].tolist() == [[0, 1, 0, 0, 1]]
    with pytest.raises(ValueError, match="bonus=5 in place of 2"):
        dt.Config(env_id="Own-v0", dataset="match-v0", env_kwargs={"bonus": 2}).check()


def test_a_policy_of_format_3_opens_whole():
    policy = ppo.Policy.load(FORMAT_3)
    assert policy.env_kwargs == {"bonus": 2, "corner": (1, 2)}
    for colour, side in np.ndindex(3, 2):
        assert policy.act({"colour": colour, "side": [side]}).tolist() == [colour, 10 + side]
