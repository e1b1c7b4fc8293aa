import numpy as np
import pytest
import scipy.stats

import rl_details as rd
from rl_details.studies import returns_to_go, timeouts


@pytest.mark.parametrize("bootstrap", [True, False])
def test_the_closed_form_is_where_the_mean_advantage_is_zero(bootstrap):
    values = np.full(7, timeouts.constant_reward_value(0.9, 0.8, 7, bootstrap))
    flags = np.zeros(7), np.arange(7) == 6
    advantages = rd.gae(
        np.ones(7), values, values, *flags, gamma=0.9, lam=0.8, bootstrap_timeouts=bootstrap
    )
    assert advantages.mean() == pytest.approx(0, abs=1e-12)


@pytest.mark.parametrize("bootstrap", [True, False])
def test_ppos_critic_meets_the_closed_form(bootstrap):
    exact = timeouts.constant_reward_value(0.8, 0.9, 8, bootstrap)
    assert timeouts.learned_constant_value(0.8, 0.9, 8, bootstrap) == pytest.approx(exact, rel=0.01)


def test_a_perfect_model_of_the_chain_hits_its_target_or_tosses_coins():
    targets = [0, 1, 2, 3, 4]
    assert returns_to_go.exact_chain(4, targets, True).achieved.tolist() == pytest.approx(targets)
    tossed = [scipy.stats.binom(4, 0.5).expect(lambda k, t=t: abs(k - t)) for t in targets]
    assert returns_to_go.exact_chain(4, targets, False).miss.tolist() == pytest.approx(tossed)
