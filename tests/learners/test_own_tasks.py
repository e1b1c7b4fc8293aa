"""Tasks that are not ours: other action spaces, and numbers that go wrong."""

from dataclasses import replace

import gymnasium as gym
import numpy as np
import pytest
import torch

from rl_details.envs.tasks import Chain
from rl_details.learners import decision_transformer as dt
from rl_details.learners import ppo

SMALL = ppo.Config(env_id="Own-v0", total_steps=256, rollout_steps=32, minibatches=2, epochs=1)


@pytest.fixture
def register(monkeypatch):
    def add(kind):
        spec = gym.envs.registration.EnvSpec("Own-v0", kind, max_episode_steps=4)
        monkeypatch.setitem(gym.registry, "Own-v0", spec)

    return add


class FromFive(Chain):
    def __init__(self):
        super().__init__()
        self.action_space = gym.spaces.Discrete(2, start=5)


def test_a_policy_acts_in_a_discrete_space_that_starts_elsewhere(register, tmp_path):
    register(FromFive)
    ppo.snapshots(ppo.train(SMALL)[0])[-1].save(tmp_path / "policy.npz")
    policy = ppo.Policy.load(tmp_path / "policy.npz")
    assert set(policy.act(np.zeros((50, 1)), np.random.default_rng(0))) == {5, 6}
    assert 4 * 5 < policy.evaluate() < 4 * 6


def spoiled_after(steps, what):
    class Spoiled(Chain):
        def reset(self, **options):
            self.elapsed = 0
            return super().reset(**options)

        def step(self, action):
            seen, reward, *rest = super().step(action)
            self.elapsed += 1
            if self.elapsed > steps:
                return (seen + np.nan, reward, *rest) if what == "seen" else (seen, np.nan, *rest)
            return seen, reward, *rest

    return Spoiled


@pytest.mark.parametrize("what", ["seen", "reward"])
def test_a_nan_in_evaluation_marks_the_run_and_keeps_the_rest(what, register):
    register(spoiled_after(4, what))
    (whole,), (result,) = ppo.train(SMALL), ppo.train(replace(SMALL, eval_limits=(10,)))
    assert (whole.diverged, result.diverged) == (False, True)
    assert np.isnan([result.score, result.metrics["eval_10"]]).all()
    assert result.curve.equals(whole.curve)
    assert len(ppo.snapshots(result)) == len(ppo.snapshots(whole))

    register(Chain)
    config = dt.Config(env_id="Own-v0", total_steps=2, data_episodes=4)
    data = config.inputs()
    register(spoiled_after(2, what))
    training = dt.Training(config, [0], data)
    training.advance()
    training.advance()
    (result,) = training.results()
    assert result.diverged
    assert result.curve.loss.notna().all()


def test_a_target_given_twice_and_random_unbounded_actions_are_refused(register):
    class Unbounded(Chain):
        def __init__(self):
            super().__init__()
            self.action_space = gym.spaces.Box(-np.inf, np.inf, (1,))

    register(Unbounded)
    with pytest.raises(ValueError, match="Random data needs bounded actions"):
        dt.Config(env_id="Own-v0").check()
    with pytest.raises(ValueError, match="target twice"):
        dt.Config(targets=(1, 1))


def test_building_the_transformer_wakes_no_gpu(register, monkeypatch):
    register(Chain)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(torch.cuda, "get_rng_state", lambda *_: pytest.fail("It asked a GPU"))
    config = dt.Config(env_id="Own-v0", data_episodes=2)
    assert dt.Training(config, [0], config.inputs()).steps == 0
