"""Each option of PPO and A2C, against one seed's update written in plain `torch.nn`."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from torch import nn

from rl_details.learners import a2c, ppo
from rl_details.learners.base import Stream, one_thread, random_stream
from rl_details.learners.networks import weight_generator

SEEDS = [3, 4]
SMALL = ppo.Config(
    env_id="Hopper-v5",
    total_steps=256,
    rollout_steps=32,
    minibatches=4,
    epochs=3,
    learning_rate=3e-3,
    hidden_sizes=(16, 8),
    clip_range=0.02,
)
OPTIONS = {
    "initialization": "torch",
    "activation": "relu",
    "initial_std": 0.5,
    "squash_mean": True,
    "decay_clip_range": True,
    "advantage_scope": "batch",
    "max_grad_norm": None,
    "critic_sizes": (8, 24),
    "reward_multiplier": 100.0,
    "value_loss_cap": 4.0,
}
CONFIGS = {name: replace(SMALL, **{name: value}) for name, value in OPTIONS.items()}
# Orthogonal weights start the mean so near zero that tanh would hardly show.
CONFIGS["squash_mean"] = replace(CONFIGS["initialization"], squash_mean=True)
CONFIGS["all"] = replace(SMALL, **OPTIONS)
CONFIGS["a2c"] = a2c.Config(
    env_id="Hopper-v5", total_steps=160, hidden_sizes=(16, 8), normalize_advantages=True, **OPTIONS
)


class Plain(nn.Module):
    def __init__(self, config):
        super().__init__()
        kind = {"tanh": nn.Tanh, "relu": nn.ReLU}[config.activation]

        def network(first, second, outputs):
            hidden = [nn.Linear(11, first), kind(), nn.Linear(first, second), kind()]
            return nn.Sequential(*hidden, nn.Linear(second, outputs))

        self.actor = network(16, 8, 3)
        self.critic = network(*(config.critic_sizes or (16, 8)), 1)
        if config.squash_mean:
            self.actor.append(nn.Tanh())
        self.log_std = nn.Parameter(torch.full((3,), config.initial_std).log())

    def tensors(self):
        return [*self.actor.parameters(), self.log_std, *self.critic.parameters()]

    def log_prob(self, observations, actions):
        normal = torch.distributions.Normal(self.actor(observations), self.log_std.exp())
        return normal.log_prob(actions).sum(-1)


def ours(training, index):
    network = training.network
    return [tensor[index].clone() for tensor in network.actor.detached + network.critic.detached]


def plain_update(model, optimizer, config, batch, rng, remaining):
    observations, actions, advantages = batch
    with torch.no_grad():
        old = model.log_prob(observations, actions)
        targets = model.critic(observations)[:, 0] + advantages
    if config.advantage_scope == "batch":
        advantages = (advantages - advantages.mean()) / advantages.std()
    clip = config.clip_range * (remaining if config.decay_clip_range else 1)
    optimizer.param_groups[0]["lr"] = config.learning_rate * remaining
    for _ in range(config.epochs):
        for rows in np.array_split(rng.permutation(len(old)), config.minibatches):
            gain = advantages[rows]
            if config.advantage_scope == "minibatch":
                gain = (gain - gain.mean()) / gain.std()
            ratio = (model.log_prob(observations[rows], actions[rows]) - old[rows]).exp()
            objective = torch.min(ratio * gain, ratio.clamp(1 - clip, 1 + clip) * gain).mean()
            errors = (model.critic(observations[rows])[:, 0] - targets[rows]) ** 2
            error = torch.clamp(errors, 0, config.value_loss_cap or torch.inf).mean()
            optimizer.zero_grad()
            (config.value_coef * error - objective).backward()
            if config.max_grad_norm:
                nn.utils.clip_grad_norm_(model.parameters(), config.max_grad_norm)
            optimizer.step()


@pytest.mark.parametrize("name", CONFIGS)
def test_two_updates_equal_those_of_a_plain_model(name):
    config, index = CONFIGS[name], 1
    training, model = ppo.Training(config, SEEDS, {}), Plain(config)
    for theirs, own in zip(model.tensors(), ours(training, index), strict=True):
        if theirs is not model.log_std:
            theirs.data.copy_(own.reshape(theirs.shape))
    optimizer = torch.optim.Adam(model.parameters(), eps=config.adam_eps)
    for update, remaining in enumerate([1, 0.5]):
        rehearsal = ppo.Training(config, SEEDS, {})
        rehearsal.restore(training.state())
        rngs = [random_stream(seed, Stream.UPDATE, update) for seed in SEEDS]
        batch = rehearsal.estimate_advantages(
            rehearsal.collector.collect(config.rollout_steps, rngs)
        )
        columns = batch.observations[index], batch.actions[index], batch.advantages[index]
        plain_update(model, optimizer, config, columns, rngs[index], remaining)
        training.advance()
    for theirs, own in zip(model.tensors(), ours(training, index), strict=True):
        torch.testing.assert_close(own.reshape(theirs.shape), theirs.data, atol=2e-5, rtol=0)


@pytest.mark.parametrize("name", OPTIONS)
def test_each_option_moves_the_weights_by_more_than_that_tolerance(name):
    both = replace(CONFIGS[name], **{name: getattr(SMALL, name)}), CONFIGS[name]
    usual, changed = (ppo.snapshots(ppo.train(config)[0])[-1] for config in both)
    assert np.abs(usual.layers[0] - changed.layers[0]).max() > 2e-4


def test_the_torch_initialization_is_that_of_nn_linear():
    with torch.random.fork_rng(devices=[]):
        torch.set_rng_state(weight_generator(SEEDS[0]).get_state())
        model = Plain(SMALL)
    training = ppo.Training(CONFIGS["initialization"], SEEDS, {})
    for theirs, own in zip(model.tensors(), ours(training, 0), strict=True):
        torch.testing.assert_close(own.reshape(theirs.shape), theirs.data)


@pytest.mark.parametrize("name", CONFIGS)
def test_a_saved_policy_acts_as_the_learner_did(name, tmp_path):
    training = ppo.Training(CONFIGS[name], SEEDS, {})
    with one_thread():
        training.advance()
    training.policy(0).save(tmp_path / "policy.npz")
    with torch.no_grad():
        expected = training.network.act(torch.tensor(training.collector.observations), None)[0][0]
    loaded = ppo.Policy.load(tmp_path / "policy.npz")
    raw = training.envs.observations[: len(expected)]
    np.testing.assert_allclose(loaded.act(raw), expected, atol=1e-6)
    np.testing.assert_array_equal(loaded.log_std, training.network.actor.detached[-1][0, 0])


def test_a_saved_policy_keeps_its_actions_within_the_bounds_as_training_does(tmp_path):
    config = ppo.Config(env_id="Pendulum-v1", initial_std=5.0)
    ppo.Training(config, SEEDS, {}).policy(0).save(tmp_path / "policy.npz")
    loaded = ppo.Policy.load(tmp_path / "policy.npz")
    actions = loaded.act(np.zeros((100, 3)), np.random.default_rng(0))
    assert (actions.min(), actions.max()) == (-2, 2)


@pytest.mark.parametrize("name", ["initial_std", "squash_mean"])
def test_an_option_for_continuous_actions_is_refused_on_discrete_ones(name):
    with pytest.raises(ValueError, match=f"{name} is for continuous actions"):
        replace(CONFIGS[name], env_id="CartPole-v1").check()
