import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import rl_details as rd

VARIANTS = ["per_step", "batch_past", "batch_future", "gymnasium"]


def random_batch(seed, shape):
    rng = np.random.default_rng(seed)
    return rng.normal(1, 3, shape), rng.random(shape) < 0.15, rng.random(shape) < 0.15


@pytest.mark.peers("reward_scaling")
def test_scaling_matches_peer_libraries(case):
    inputs = dict(case["inputs"])
    gamma = inputs.pop("gamma")
    for library, result in case["results"].items():
        ours = rd.RewardScaler(gamma, {"sb3": "per_step"}.get(library, library))(**inputs)
        np.testing.assert_allclose(ours, result["scaled_rewards"], rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize(
    ("variant", "ending", "expected"),
    [
        ("per_step", "truncated", [1, 1.5, 1, 1.5]),
        ("per_step", "terminated", [1, 1.5, 1, 1.5]),
        ("batch_past", "truncated", [1, 1.5, 1, 1.5]),
        ("batch_future", "truncated", [1.5, 1, 1.5, 1]),
        ("batch_future", "terminated", [1.5, 1, 1.5, 1]),
        ("gymnasium", "truncated", [1, 1.5, 1.75, 1.875]),  # `return_survives_truncation`
        ("gymnasium", "terminated", [1, 1, 1.5, 1.75]),  # `return_cleared_early`
    ],
)
def test_when_each_variant_clears_its_sum(variant, ending, expected):
    flags = {name: (np.arange(4) == 1) & (name == ending) for name in ["terminated", "truncated"]}
    assert rd.RewardScaler(0.5, variant).tracked_sums(np.ones(4), **flags).tolist() == expected
    last = rd.RewardScaler(0.5, variant)(np.ones(4), **flags)[-1]
    assert last == pytest.approx(1 / np.std(expected), rel=1e-3)


@pytest.mark.parametrize(("variant", "std"), [("batch_past", 1.3281), ("batch_future", 0.3118)])
def test_past_and_future_sums_are_different_math(variant, std):
    scaled = rd.RewardScaler(0.5, variant)([1, 2, 3], [0] * 3, [0] * 3)
    assert scaled == pytest.approx(np.array([1, 2, 3]) / std, rel=2e-3)


@pytest.mark.parametrize("variant", ["batch_past", "batch_future"])
def test_batch_variants_clear_their_sums_but_keep_their_statistics(variant):
    scaler, never = rd.RewardScaler(0.5, variant), [0, 0]
    scaler([2, 2], never, never)
    assert scaler([4, 4], never, never) == pytest.approx([4 / np.std([2, 3, 4, 6])] * 2, rel=1e-3)


@pytest.mark.parametrize("variant", VARIANTS[:3])
def test_scaled_rewards_are_clipped_at_ten(variant):
    never = [[0, 0]]
    for sign in [1, -1]:
        assert (rd.RewardScaler(0.5, variant)([[sign, sign]], never, never) == 10 * sign).all()


@given(st.integers(0, 2**32), st.integers(0, 9), st.sampled_from(["per_step", "gymnasium"]))
def test_per_step_variants_do_not_care_where_batches_are_cut(seed, cut, variant):
    batch, scaler = random_batch(seed, (9, 3)), rd.RewardScaler(0.9, variant)
    parts = [scaler(*(array[part] for array in batch)) for part in [slice(cut), slice(cut, None)]]
    np.testing.assert_array_equal(np.concatenate(parts), rd.RewardScaler(0.9, variant)(*batch))


@pytest.mark.parametrize("variant", VARIANTS)
def test_each_middle_index_has_its_own_statistics(variant):
    batch = random_batch(0, (9, 2, 4, 3))
    together = rd.RewardScaler(0.9, variant)(*batch)
    for index in np.ndindex(2, 4):
        alone = rd.RewardScaler(0.9, variant)(*(array[:, *index] for array in batch))
        np.testing.assert_allclose(together[:, *index], alone, rtol=1e-10)


@given(st.integers(0, 2**32), st.lists(st.integers(1, 20), min_size=1, max_size=5))
def test_running_moments_are_those_of_all_samples_and_the_prior(seed, sizes):
    moments, rng = rd.RunningMoments((2,)), np.random.default_rng(seed)
    batches = [rng.normal(5, 2, (size, 2)) for size in sizes]
    for batch in batches:
        moments.update(batch)
    samples = np.concatenate([*batches, [[1, 1], [-1, -1]]])  # the prior has mean 0, variance 1
    weights = [1] * sum(sizes) + [0.5e-4] * 2
    mean = np.average(samples, 0, weights)
    np.testing.assert_allclose(moments.mean, mean, rtol=1e-9)
    np.testing.assert_allclose(
        moments.var, np.average((samples - mean) ** 2, 0, weights), rtol=1e-9
    )


def test_normalising_clips_and_learns_nothing():
    moments = rd.RunningMoments()
    assert moments.normalize([-50, 0.5, 50]) == pytest.approx([-10, 0.5, 10])
    assert (moments.mean, moments.var) == (0, 1)
    moments.mean, moments.var = np.array(1.0), np.array(0.0)
    assert moments.normalize([1.0001]) == pytest.approx([1])


def test_bad_input_is_named_and_changes_nothing():
    scaler, zeros = rd.RewardScaler(0.5), np.zeros((2, 3))
    scaler(zeros + 1, zeros, zeros)
    count = scaler.moments.count
    for name, call in [
        ("variant", lambda: rd.RewardScaler(0.5, "per-step")),
        ("gamma", lambda: rd.RewardScaler(2)),
        ("rewards", lambda: scaler(zeros + np.nan, zeros, zeros)),
        ("rewards", lambda: scaler(zeros.T, zeros.T, zeros.T)),
        ("terminated", lambda: scaler(zeros, zeros[:1], zeros)),
        ("truncated", lambda: scaler(zeros, zeros, zeros[:1])),
        ("samples", lambda: scaler.moments.update(zeros)),
        ("samples", lambda: scaler.moments.update([])),
    ]:
        with pytest.raises(ValueError, match=f"^{name} "):
            call()
    assert scaler.moments.count == count


def test_a_new_scaler_has_a_scale_of_one():
    assert rd.RewardScaler(0.5).moments.std == pytest.approx(1)
