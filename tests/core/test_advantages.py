import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import rl_details as rd
from rl_details.core.advantages import discounted_sum

unit = st.floats(0, 1)


@pytest.mark.peers("gae")
def test_gae_matches_peer_libraries(case):
    for library, result in case["results"].items():
        ours = rd.gae(**case["inputs"], bootstrap_timeouts=library != "sb3_buffer_only")
        np.testing.assert_allclose(ours, result["advantages"], atol=1e-5, err_msg=library)


def test_timeout_keeps_the_value_of_the_unplayed_future():
    """The fault `timeout_as_terminal`."""
    step = [1.0], [0.0], [10.0], [False], [True]
    assert rd.gae(*step, gamma=0.5, lam=1) == pytest.approx([6])
    assert rd.gae(*step, gamma=0.5, lam=1, bootstrap_timeouts=False) == pytest.approx([1])


def test_timeout_bootstraps_from_the_last_observation_and_not_the_reset():
    """The fault `bootstrap_from_reset`."""
    assert rd.gae([1, 0], [0, 2], [10, 0], [0, 0], [1, 0], gamma=0.5, lam=1)[0] == 6


def test_termination_wins_over_a_timeout():
    """The fault `bootstrap_after_termination`."""
    assert rd.gae([1], [0], [10], [1], [1], gamma=0.5, lam=1)[0] == 1


def test_the_trace_stops_at_a_timeout():
    """The fault `trace_crosses_episodes`."""
    assert rd.gae([1, 100], [0, 0], [0, 0], [0, 0], [1, 0], gamma=0.5, lam=1)[0] == 1


@given(st.integers(0, 2**32), st.integers(1, 12), unit, unit)
def test_gae_is_a_weighted_sum_of_one_step_errors(seed, steps, gamma, lam):
    rng = np.random.default_rng(seed)
    arrays = [*rng.normal(size=(3, steps, 2, 3)), *(rng.random((2, steps, 2, 3)) < 0.2)]
    rewards, values, next_values, terminated, truncated = (array.copy() for array in arrays)
    expected = np.zeros_like(rewards)
    for start, *env in np.ndindex(rewards.shape):
        for t in range(start, steps):
            at = (t, *env)
            error = rewards[at] - values[at] + (0 if terminated[at] else gamma * next_values[at])
            expected[start, *env] += (gamma * lam) ** (t - start) * error
            if terminated[at] or truncated[at]:
                break
    np.testing.assert_allclose(rd.gae(*arrays, gamma=gamma, lam=lam), expected, atol=1e-12)
    np.testing.assert_equal(arrays, [rewards, values, next_values, terminated, truncated])


GOOD = {"rewards": [1], "values": [0], "next_values": [0], "terminated": [0], "truncated": [0]}
GOOD |= {"gamma": 0.5, "lam": 0.5}


@pytest.mark.parametrize("name", GOOD)
@pytest.mark.parametrize("bad", [[np.nan], [np.inf], "text", None, [[1], [1, 2]], 1.5, -0.5])
def test_a_bad_argument_is_named(name, bad):
    with pytest.raises(ValueError, match=f"^{name} "):
        rd.gae(**GOOD | {name: bad})


@pytest.mark.parametrize("name", ["values", "next_values", "terminated", "truncated"])
def test_a_shape_that_would_broadcast_is_refused(name):
    with pytest.raises(ValueError, match=rf"^{name} has shape \(1, 1\), expected \(1,\)"):
        rd.gae(**GOOD | {name: [[0]]})


def test_a_flag_is_0_or_1():
    with pytest.raises(ValueError, match="truncated must hold only booleans"):
        rd.gae(**GOOD | {"truncated": [2]})


def test_whole_numbers_are_summed_as_floats():
    assert discounted_sum([1, 1], 0.5).tolist() == [1.5, 1]
