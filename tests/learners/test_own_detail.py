"""A user's own learner: its loss is used, and a seed's numbers are that seed's alone."""

import random
import re
import sys
import types
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

from rl_details.learners import ppo
from rl_details.learners.running import stack_size, train_here

PAGE = Path(__file__).parents[2] / "docs" / "own-detail.md"
SMALL = ppo.Config(
    env_id="CartPole-v1", total_steps=256, rollout_steps=32, minibatches=2, learning_rate=3e-3
)
SMALL = replace(SMALL, epochs=3, hidden_sizes=(16,))


@pytest.fixture
def module(monkeypatch):
    def load(source):
        monkeypatch.setitem(sys.modules, "my_ppo", loaded := types.ModuleType("my_ppo"))
        exec(source, vars(loaded))
        return loaded

    return load


def example():
    return re.search(r"```python\n(.*?)```", PAGE.read_text(encoding="utf-8"), re.S)[1]


def test_the_manuals_example_changes_what_it_says_and_nothing_else(module):
    config = module(example()).Config(**vars(SMALL) | {"reward_scaling": "none"})
    usual, penalized, clipped = (
        ppo.train(replace(config, **changes))[0].curve
        for changes in [{}, {"kl_penalty": 100}, {"reward_clip": 0.01}]
    )
    assert usual.equals(ppo.train(replace(SMALL, reward_scaling="none"))[0].curve)
    assert (penalized.approx_kl < usual.approx_kl / 2).all()
    assert (clipped.target_mean < usual.target_mean / 10).all()


def test_the_manuals_example_keeps_seeds_apart(module):
    mine = module(example() + "\n    keeps_seeds_apart = True")
    config = mine.Config(**vars(SMALL), kl_penalty=10)
    assert stack_size(mine.Training, config) == 20
    assert ppo.train(config, [0, 1])[1].curve.equals(ppo.train(config, [1, 2, 3])[0].curve)


class Declared(ppo.Training):
    keeps_seeds_apart = True


class StopsOnTheMeanKL(Declared):
    def loss(self, batch, terms):
        return super().loss(batch, terms) * (terms.kl.mean() < 1e-4)


class StandardizesAllRewards(ppo.Training):
    def estimate_advantages(self, rollout):
        lengths = rollout.episode_lengths
        return super().estimate_advantages(rollout._replace(rewards=lengths / lengths.std()))


class DrawsGlobalNoise(ppo.Training):
    def loss(self, batch, terms):
        noise = torch.rand(()) + np.random.rand() + random.random()  # noqa: NPY002
        return noise * super().loss(batch, terms).mean()


@pytest.mark.parametrize("kind", [StopsOnTheMeanKL, StandardizesAllRewards, DrawsGlobalNoise])
def test_a_seed_does_not_depend_on_its_company_however_a_subclass_is_written(kind):
    before = torch.get_rng_state(), random.getstate()
    among_two, among_three = train_here(kind, SMALL, [0, 1]), train_here(kind, SMALL, [1, 2, 3])
    assert among_two[1].curve.equals(among_three[0].curve)
    assert not among_two[1].curve.equals(ppo.train(SMALL, [1])[0].curve)
    assert torch.equal(before[0], torch.get_rng_state())
    assert before[1] == random.getstate()


def test_a_config_that_makes_its_own_environments_trains_each_seed_alone():
    class Config(ppo.Config):
        def make_envs(self, seeds):
            return super().make_envs(sorted(seeds))

    assert (stack_size(ppo.Training, Config()), stack_size(ppo.Training, SMALL)) == (1, 20)


def test_a_network_that_the_loss_leaves_out_has_no_gradient():
    class Forgets(ppo.Training):
        def loss(self, batch, terms):
            return terms.policy_loss if self.steps else super().loss(batch, terms)

    first, second = train_here(Forgets, SMALL, [0])[0].curve.critic_grad_norm
    assert first > second == 0


def test_a_loss_for_each_sample_is_refused():
    class Unreduced(ppo.Training):
        def loss(self, batch, terms):
            return terms.log_ratio

    with pytest.raises(ValueError, match="one number for each seed"):
        train_here(Unreduced, SMALL, [0])


def test_a_training_under_another_name_is_not_ignored(module):
    mine = module(example().replace("class Training(", "class Penalized("))
    with pytest.raises(ValueError, match="Penalized"):
        ppo.train(mine.Config(**vars(SMALL)))
