import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import rl_details as rd


@pytest.mark.peers("sequences")
def test_chunks_match_rllibs(case):
    inputs, theirs = dict(case["inputs"]), case["results"]["rllib"]
    ours = rd.chunk_sequences(max_len=inputs.pop("max_seq_len"), **inputs)
    assert ours.lengths.tolist() == ours.mask.sum(axis=1).tolist() == theirs["seq_lens"]
    assert np.concatenate(ours.features).tolist() == theirs["padded_features"]
    assert ours.initial_states.tolist() == theirs["initial_states"]


def replayed_sums(ids, inputs, max_len):
    """A running-sum cell acts step by step, and is then replayed in chunks."""
    states = [0]
    for t in range(1, len(ids)):
        states.append((states[-1] + inputs[t - 1]) * (ids[t] == ids[t - 1]))
    chunks = rd.chunk_sequences(ids, inputs, states, max_len=max_len)
    replayed = (chunks.initial_states[:, None] + chunks.features.cumsum(axis=1))[chunks.mask]
    return replayed.tolist(), np.add(states, inputs).tolist()


def test_a_chunk_starts_from_its_stored_state():
    """The fault `chunk_state_zeroed`."""
    assert replayed_sums([0] * 4, [1] * 4, max_len=2)[0] == [1, 2, 3, 4]


def test_state_does_not_cross_episodes():
    """The fault `state_crosses_episodes`."""
    assert replayed_sums(["a", "a", "b", "b"], [1] * 4, max_len=4)[0] == [1, 2, 1, 2]


@given(st.lists(st.integers(0, 2), min_size=1, max_size=20), st.integers(1, 6))
def test_chunks_replay_what_acting_saw(ids, max_len):
    replayed, acted = replayed_sums(ids, list(range(1, len(ids) + 1)), max_len)
    assert replayed == acted


@pytest.mark.parametrize(
    "bad",
    [
        *({"episode_ids": ids} for ids in [[[0], [0]], [0, np.nan]]),
        *({name: value} for name in ["features", "states"] for value in [[1], [1, np.inf]]),
        *({"max_len": value} for value in [0, 1.5, True]),
    ],
)
def test_bad_input_is_named(bad):
    good = {"episode_ids": [0.0, 0.0], "features": [1, 2], "states": [0, 1], "max_len": 2}
    assert rd.chunk_sequences(**good).lengths.tolist() == [2]
    with pytest.raises(ValueError, match=f"^{next(iter(bad))} "):
        rd.chunk_sequences(**good | bad)
