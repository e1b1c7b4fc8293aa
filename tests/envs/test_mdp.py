import numpy as np
import pytest

import rl_details as rd
from rl_details.envs.mdp import TabularMDP, ridge, ridge_policy

COIN, TARGET = ridge_policy(0), ridge_policy(0.5)


def test_the_two_episode_fault_has_its_two_closed_forms():
    # Stop at once for nothing, or go on for a reward of 1.
    transitions = np.zeros((2, 2, 2))
    transitions[0, 1, 1] = 1
    task = TabularMDP(transitions, np.array([[0.0, 0.0], [1.0, 1.0]]), horizon=3)
    coin, target = np.full((2, 2), 0.5), [[0.1, 0.9], [0.5, 0.5]]
    assert task.value(target, gamma=1) == pytest.approx(0.9)
    assert task.dropped_value(coin, target, gamma=1) == pytest.approx(0.5)


def test_always_bold_earns_a_geometric_series():
    value = ridge(10, fall=0.2).value([[0, 1]] * 4, gamma=0.5)
    assert value == pytest.approx(0.5 * (1 - 0.4**10) / (1 - 0.4))


def test_the_normalisers_agree_when_survival_is_the_same_under_both_policies():
    safe, task = ridge(fall=0), ridge()
    assert safe.dropped_value(COIN, TARGET, gamma=0.9) == pytest.approx(
        safe.value(TARGET, gamma=0.9)
    )
    assert task.dropped_value(COIN, COIN, gamma=0.9) == pytest.approx(task.value(COIN, gamma=0.9))


def test_each_estimator_converges_to_its_exact_value():
    task = ridge(8)
    episodes = task.sample(COIN, TARGET, 20_000, seed=0)
    keep = rd.weighted_importance_sampling(*episodes, gamma=0.95)
    drop = rd.weighted_importance_sampling(*episodes, gamma=0.95, ended_episodes="drop")
    assert keep.v_behavior == pytest.approx(task.value(COIN, gamma=0.95), rel=0.02)
    assert keep.v_target == pytest.approx(task.value(TARGET, gamma=0.95), rel=0.02)
    assert drop.v_target == pytest.approx(task.dropped_value(COIN, TARGET, gamma=0.95), rel=0.02)
    assert drop.v_target < 0.9 * keep.v_target
    lengths = [len(episode) for episode in episodes.rewards]
    assert np.mean(lengths) == pytest.approx(task.occupancy(COIN).sum(), rel=0.02)
    assert (min(lengths), max(lengths)) == (1, 8)


def test_a_seed_fixes_the_sample():
    a, b, c = (np.concatenate(ridge().sample(COIN, TARGET, 20, seed=s).rewards) for s in (1, 1, 2))
    assert a.tolist() == b.tolist() != c.tolist()


def test_a_policy_must_be_probabilities():
    with pytest.raises(ValueError, match="target must hold probabilities"):
        ridge().sample(COIN, 2 * TARGET, 5, seed=0)
