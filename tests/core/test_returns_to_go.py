import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import rl_details as rd
from rl_details.core.returns_to_go import context_windows, remaining_return


@pytest.mark.peers("returns_to_go")
def test_both_d3rlpy_releases_are_matched(case):
    for release, include_current in [("d3rlpy_after_fix", True), ("d3rlpy_before_fix", False)]:
        ours = rd.returns_to_go(**case["inputs"], include_current=include_current)
        assert ours == pytest.approx(case["results"][release]["returns_to_go"])


def test_the_current_reward_counts():
    """The fault `rtg_excludes_current`."""
    assert rd.returns_to_go([1, 2, 3, 4, 5]).tolist() == [15, 14, 12, 9, 5]


def test_discounting():
    assert rd.returns_to_go([4, 4, 4], gamma=0.5).tolist() == [7, 6, 4]
    assert rd.returns_to_go([4, 4, 4], gamma=0.5, include_current=False).tolist() == [6, 4, 0]


@given(st.lists(st.floats(-100, 100), max_size=20))
def test_the_acting_counter_retraces_an_episode_that_hits_its_target(rewards):
    counter = remaining_return(sum(rewards), rewards)
    np.testing.assert_allclose(counter, [*rd.returns_to_go(rewards), 0], atol=1e-9)


@given(st.lists(st.integers(1, 6), min_size=1, max_size=5), st.integers(1, 8))
def test_no_window_crosses_into_another_episode(lengths, context):
    episode = np.repeat(np.arange(len(lengths)), lengths)
    timesteps = np.concatenate([np.arange(length) for length in lengths])
    rows, mask = context_windows(np.arange(len(episode)), timesteps, context)
    assert (episode[rows] == episode[:, None]).all()
    for end, own in enumerate(episode):
        expected = [row for row in range(end + 1) if episode[row] == own][-context:]
        assert rows[end][mask[end]].tolist() == expected


def test_bad_input_is_named():
    with pytest.raises(ValueError, match=r"^rewards "):
        rd.returns_to_go([np.nan])
    with pytest.raises(ValueError, match=r"^gamma "):
        rd.returns_to_go([1], gamma=1.1)
    with pytest.raises(ValueError, match=r"^target "):
        remaining_return([1, 2], [1, 2])


def test_the_acting_counter_runs_many_episodes_at_once():
    assert remaining_return([10, 20], [[1, 2], [3, 4]]).tolist() == [[10, 20], [9, 18], [6, 14]]


def test_nothing_follows_the_last_step():
    assert rd.returns_to_go([1, -1], include_current=False).tolist() == [-1, 0]
