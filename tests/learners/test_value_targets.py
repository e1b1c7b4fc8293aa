"""PopArt and the symlog critic, each by a second route."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from torch import nn

from rl_details.envs import tasks
from rl_details.learners import a2c, ppo, recurrent_ppo
from rl_details.learners.base import Stream, one_thread, random_stream
from rl_details.learners.networks import FeedForward
from rl_details.learners.value_targets import PopArt

SEEDS = [3, 4]
SMALL = ppo.Config(
    env_id="CartPole-v1",
    total_steps=256,
    rollout_steps=32,
    minibatches=4,
    epochs=3,
    learning_rate=3e-3,
    hidden_sizes=(16,),
    reward_scaling="none",
    time_limit=15,
)
CONSTANT = replace(SMALL, env_id=tasks.CONSTANT_REWARD, gamma=0.8, total_steps=4096, epochs=2)


@pytest.fixture(autouse=True)
def single_threaded():
    with one_thread():
        yield


@pytest.mark.parametrize("unit", [1e-8, 1e-4, 1, 1e4, 1e8])
@torch.no_grad()
def test_popart_keeps_every_value_when_its_statistics_move(unit):
    network, rng = FeedForward(SEEDS, 3, (8,), 2), np.random.default_rng(0)
    popart, last_layer = PopArt(network.critic), network.critic.detached[-2]
    observations = torch.tensor(rng.normal(size=(2, 50, 3))).float()
    popart.update(unit * rng.normal(5, 2, (2, 500)))
    last_layer.copy_(torch.tensor(rng.normal(size=last_layer.shape)))
    outputs = network.value(observations, None).numpy()
    before = popart.values(outputs)
    popart.update(unit * rng.normal(-40, 30, (2, 500)))
    moved = network.value(observations, None).numpy()
    assert np.abs(moved - outputs).mean() > 0.5
    np.testing.assert_allclose(popart.values(moved), before, atol=2e-5 * unit, rtol=0)


def test_popart_has_the_moments_of_a_moving_average_of_each_target():
    popart, first, second, weight = PopArt(FeedForward([0], 3, (8,), 2).critic), 0, 0, 0
    for target, count in [(3.0, 2000), (-1.0, 500), (10.0, 4000)]:
        popart.update(np.full((1, count), target))
        for _ in range(count):
            first += 3e-4 * (target - first)
            second += 3e-4 * (target**2 - second)
            weight += 3e-4 * (1 - weight)
    assert popart.mean.item() == pytest.approx(first / weight)
    assert popart.std.item() ** 2 == pytest.approx(second / weight - (first / weight) ** 2)


class Reference(nn.Module):
    """One seed's actor and critic, with PopArt written from its first and second moments."""

    def __init__(self, config):
        super().__init__()
        self.actor, self.critic = (
            nn.Sequential(nn.Linear(4, 16), nn.Tanh(), nn.Linear(16, size)) for size in (2, 1)
        )
        self.config, self.popart = config, config.value_target == "popart"
        self.sums, self.mean, self.std = np.zeros(3), 0.0, 1.0  # CartPole's rewards are 1

    def encode(self, x):
        return (x - self.mean) / self.std if self.popart else x.sign() * (1 + x.abs()).log()

    def value(self, observations):
        y = self.critic(torch.tensor(observations))[..., 0].double()
        return self.std * y + self.mean if self.popart else y.sign() * (y.abs().exp() - 1)

    def log_prob(self, observations, actions):
        return torch.distributions.Categorical(logits=self.actor(observations)).log_prob(actions)

    def rescale(self, targets):
        kept = (1 - 3e-4) ** len(targets)
        moments = np.array([1, targets.mean().item(), targets.square().mean().item()])
        self.sums = kept * self.sums + (1 - kept) * moments
        _, mean, square = self.sums / self.sums[0]
        std, last = (square - mean**2) ** 0.5, self.critic[-1]
        last.weight *= self.std / std
        last.bias.copy_((self.std * last.bias + self.mean - mean) / std)
        self.mean, self.std = mean, std

    @torch.no_grad()
    def estimate(self, steps):
        config, values = self.config, self.value(steps.observations)
        future = self.value(steps.next_observations) * torch.tensor(~steps.terminated)
        gains = torch.tensor(steps.rewards) + config.gamma * future - values
        goes_on = torch.tensor(~(steps.terminated | steps.truncated)).double()
        for t in reversed(range(len(gains) - 1)):
            gains[t] += config.gamma * config.lam * goes_on[t] * gains[t + 1]
        return values.T.flatten(), gains.T.flatten()

    def update(self, optimizer, steps, rng):
        config, (values, gains) = self.config, self.estimate(steps)
        observations = torch.tensor(steps.observations).transpose(0, 1).flatten(0, 1)
        actions, targets = torch.tensor(steps.actions).T.flatten(), values + gains
        logged = values.mean().item(), (1 - gains.var() / targets.var()).item()
        with torch.no_grad():
            old = self.log_prob(observations, actions)
            if self.popart:
                self.rescale(targets)
                gains = gains / self.std
        values, targets = self.encode(values), self.encode(targets)
        for _ in range(config.epochs):
            for rows in np.array_split(rng.permutation(len(old)), config.minibatches):
                gain = gains[rows]
                if config.normalize_advantages:
                    gain = (gain - gain.mean()) / gain.std()
                ratio = (self.log_prob(observations[rows], actions[rows]) - old[rows]).exp()
                objective = torch.min(ratio * gain, ratio.clamp(0.8, 1.2) * gain).mean()
                outputs = self.critic(observations[rows])[:, 0].double()
                errors = (outputs - targets[rows]) ** 2
                if clip := config.value_clip:
                    near = outputs.clamp(values[rows] - clip, values[rows] + clip)
                    errors = torch.max(errors, (near - targets[rows]) ** 2)
                optimizer.zero_grad()
                (config.value_coef * errors.mean() - objective).backward()
                nn.utils.clip_grad_norm_(self.parameters(), config.max_grad_norm)
                optimizer.step()
        return logged


@pytest.mark.parametrize("options", [{}, {"value_clip": 0.05, "normalize_advantages": False}])
@pytest.mark.parametrize("value_target", ["popart", "symlog"])
def test_two_updates_equal_those_of_a_plain_model(value_target, options):
    config = replace(SMALL, value_target=value_target, decay_learning_rate=False, **options)
    training, model = ppo.Training(config, SEEDS, {}), Reference(config)
    ours = training.network.actor.detached[:-1] + training.network.critic.detached
    for theirs, own in zip(model.parameters(), ours, strict=True):
        theirs.data.copy_(own[1].reshape(theirs.shape))
    optimizer = torch.optim.Adam(model.parameters(), config.learning_rate, eps=config.adam_eps)
    logged = []
    for update in range(2):
        rehearsal = ppo.Training(config, SEEDS, {})
        rehearsal.restore(training.state())
        rngs = [random_stream(seed, Stream.UPDATE, update) for seed in SEEDS]
        rollout = rehearsal.collector.collect(config.rollout_steps, rngs)
        logged.append(model.update(optimizer, rollout._make(a[:, 1] for a in rollout), rngs[1]))
        training.advance()
    for theirs, own in zip(model.parameters(), ours, strict=True):
        torch.testing.assert_close(own[1].reshape(theirs.shape), theirs.data, atol=2e-5, rtol=0)
    curve = training.results()[1].curve
    np.testing.assert_allclose(curve[["value_mean", "explained_variance"]], logged, atol=1e-4)


@pytest.mark.parametrize(
    ("value_target", "divisor"), [("symlog", 1), ("popart", 1), ("popart", 1e4), ("popart", 1e-4)]
)
def test_the_critic_reaches_the_value_of_a_constant_reward(value_target, divisor):
    config = replace(CONSTANT, value_target=value_target, reward_divisor=divisor)
    (result,) = ppo.train(replace(config, learning_rate=1e-2))
    assert result.curve.value_mean.iloc[-1] == pytest.approx(1 / (1 - config.gamma), rel=0.01)


@pytest.mark.parametrize(
    ("learner", "config"),
    [
        (ppo, replace(SMALL, total_steps=512, value_clip=0.2)),
        (a2c, a2c.Config(env_id="CartPole-v1", total_steps=800, reward_scaling="none")),
        (recurrent_ppo, recurrent_ppo.Config(total_steps=512, num_envs=4, reward_scaling="none")),
    ],
    ids=["ppo", "a2c", "recurrent"],
)
def test_popart_learns_the_same_in_any_units(learner, config):
    small, usual, large = (
        learner.train(replace(config, value_target="popart", reward_divisor=divisor))[0].curve
        for divisor in (1e8, 1, 1e-8)
    )
    series = ["value_mean", "value_loss", "explained_variance", "actor_grad_norm"]
    for curve in (small, large):
        np.testing.assert_allclose(curve[series], usual[series], rtol=1e-3, atol=1e-5)


def test_popart_waits_at_zero_while_no_reward_comes():
    config = replace(SMALL, env_id=tasks.LAKE, time_limit=3, value_target="popart")
    (result,) = ppo.train(config)
    assert not result.diverged
    assert (result.curve.value_mean == 0).all()
