"""From the same weights and batch, a stack's update is Stable-Baselines3's update."""

from dataclasses import replace

import gymnasium as gym
import numpy as np
import pytest
import stable_baselines3 as sb3
import torch
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.logger import Logger

from rl_details.learners import a2c, ppo
from rl_details.learners.base import Stream, random_stream

SEEDS = [3, 4, 5]


def peer_tensors(policy):
    actor = [*policy.mlp_extractor.policy_net.parameters(), *policy.action_net.parameters()]
    critic = [*policy.mlp_extractor.value_net.parameters(), *policy.value_net.parameters()]
    return critic + actor + ([policy.log_std] if hasattr(policy, "log_std") else [])


def our_tensors(training, index):
    network = training.network
    return [t[index].clone() for t in network.critic.detached + network.actor.detached]


def make_peer(config):
    shared = {
        "env": make_vec_env(lambda: gym.make(config.env_id), config.num_envs),
        "n_steps": config.rollout_steps,
        "learning_rate": config.learning_rate,
        "gamma": config.gamma,
        "gae_lambda": config.lam,
        "vf_coef": config.value_coef,
        "ent_coef": config.entropy_coef,
        "max_grad_norm": config.max_grad_norm,
    }
    if isinstance(config, a2c.Config):
        return sb3.A2C("MlpPolicy", use_rms_prop=False, **shared)
    size = config.batch_size // config.minibatches
    shared["target_kl"] = config.target_kl
    return sb3.PPO("MlpPolicy", batch_size=size, n_epochs=config.epochs, **shared)


@torch.no_grad()
def fill_buffer(peer, rollout, index):
    """The peer computes its own values, log-probabilities, timeout bootstrap and advantages."""
    steps = type(rollout)(*(array[:, index] for array in rollout))
    starts = np.ones(peer.n_envs)
    for t, observations in enumerate(steps.observations):
        values, log_probs, _ = peer.policy.evaluate_actions(
            torch.tensor(observations), torch.tensor(steps.actions[t])
        )
        after = peer.policy.predict_values(torch.tensor(steps.next_observations[t]))
        timed_out = steps.truncated[t] & ~steps.terminated[t]
        rewards = steps.rewards[t] + peer.gamma * timed_out * after.numpy().ravel()
        peer.rollout_buffer.add(observations, steps.actions[t], rewards, starts, values, log_probs)
        starts = steps.terminated[t] | steps.truncated[t]
    peer.rollout_buffer.compute_returns_and_advantage(after, starts)


SMALL = ppo.Config(
    rollout_steps=64,
    minibatches=4,
    epochs=4,
    time_limit=20,
    learning_rate=1e-3,
    reward_scaling="none",
    total_steps=256,
)


@pytest.mark.parametrize(
    "config",
    [
        SMALL,
        replace(SMALL, env_id="CartPole-v1", entropy_coef=0.01, learning_rate=5e-3),
        a2c.Config(reward_scaling="none", total_steps=80, time_limit=3, entropy_coef=0.01),
        replace(SMALL, target_kl=0.01),
    ],
    ids=["ppo-walker", "ppo-discrete", "a2c", "target-kl"],
)
def test_one_update_of_a_stack_equals_stable_baselines3(config, monkeypatch):
    untrained, trained = ppo.Training(config, SEEDS, {}), ppo.Training(config, SEEDS, {})
    rngs = [random_stream(seed, Stream.UPDATE) for seed in SEEDS]
    rollout = untrained.collector.collect(config.rollout_steps, rngs)
    assert (rollout.truncated & ~rollout.terminated).any()
    trained.advance()
    if config.target_kl:  # the seeds stop, and not together
        taken = trained.network.actor.updates.tolist()
        assert min(taken) < max(taken) < config.epochs * config.minibatches

    for index, result in enumerate(trained.results()):
        peer = make_peer(config)
        peer.set_logger(Logger(None, []))
        before = our_tensors(untrained, index)
        for theirs, ours in zip(peer_tensors(peer.policy), before, strict=False):
            theirs.data.copy_(ours.reshape(theirs.shape))
        fill_buffer(peer, rollout, index)
        monkeypatch.setattr(np.random, "permutation", rngs[index].permutation)
        peer.train()

        after = our_tensors(trained, index)
        for theirs, ours, start in zip(peer_tensors(peer.policy), after, before, strict=False):
            assert (ours - start).abs().max() > 1e-4
            torch.testing.assert_close(ours.reshape(theirs.shape), theirs.data, atol=3e-6, rtol=0)
        logged, row = peer.logger.name_to_value, result.curve.iloc[0]
        assert row.value_loss == pytest.approx(logged["train/value_loss"], rel=1e-4)
        assert row.explained_variance == pytest.approx(logged["train/explained_variance"], abs=1e-4)
        if not isinstance(config, a2c.Config):
            assert row.clip_fraction == pytest.approx(logged["train/clip_fraction"])
            assert row.clip_fraction > 0
