import gymnasium as gym
import numpy as np
import pytest

from rl_details.envs import pong
from rl_details.envs.registry import make_one
from rl_details.envs.tasks import PONG


def rally(env, seed):
    rng = np.random.default_rng(seed)
    observation, info = env.reset(seed=seed)
    steps, ended = [(observation, info["positions"], 0.0)], False
    while not ended:
        observation, reward, ended, _, info = env.step(rng.integers(3))
        steps.append((observation, info["positions"], reward))
    return [np.array(column) for column in zip(*steps, strict=True)]


def test_a_rally_is_that_of_the_whole_game_from_the_same_serve():
    ours = gym.make(PONG, hidden=0)
    theirs = make_one("ALE/Pong-v5", {"repeat_action_probability": 0}).unwrapped
    theirs.reset(seed=0)
    for seed in range(3):
        ours.reset(seed=seed)
        theirs.restore_state(ours.unwrapped.console.cloneState())
        rng, ended = np.random.default_rng(seed), False
        while not ended:
            move = rng.integers(3)
            observation, reward, ended, _, _ = ours.step(move)
            ram, paid, *_ = theirs.step([0, 2, 3][move])
            assert reward == paid
            assert (12 * observation[:4] + 128).round().tolist() == ram[[51, 50, 49, 54]].tolist()
        assert abs(reward) == 1


def test_the_ball_is_hidden_half_the_time_and_the_paddles_never():
    env = gym.make(PONG)
    played = zip(*(rally(env, seed) for seed in range(20)), strict=True)
    observations, positions, _ = map(np.concatenate, played)
    shown, scaled = observations[:, 4] == 1, (positions - 128.0) / pong.SCALE
    assert 0.44 < shown.mean() < 0.56
    assert not observations[~shown, 2:].any()
    np.testing.assert_allclose(observations[shown, :4], scaled[shown], rtol=1e-6)
    np.testing.assert_allclose(observations[:, :2], scaled[:, :2], rtol=1e-6)


def test_a_rally_depends_on_its_seed_alone():
    used, new = gym.make(PONG), gym.make(PONG)
    rally(used, 0)
    for ours, expected in zip(rally(used, 1), rally(new, 1), strict=True):
        np.testing.assert_array_equal(ours, expected)


def test_hidden_is_a_share():
    with pytest.raises(ValueError, match="from 0 to 1, not 50"):
        gym.make(PONG, hidden=50)
