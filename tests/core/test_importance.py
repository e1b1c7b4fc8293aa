import json
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import rl_details as rd

wis = rd.weighted_importance_sampling
CASES = json.loads((Path(__file__).parents[1] / "data" / "wis.json").read_text())["cases"]
ONE_STEP = [case for case in CASES if "rllib_dataset" in case["results"]]
KEYS = "rewards", "behavior_probs", "target_probs"

step = st.tuples(st.floats(-5, 5), st.floats(0.05, 2), st.floats(0.05, 2))
logs = st.lists(st.lists(step, min_size=1, max_size=5), min_size=1, max_size=5).map(
    lambda episodes: [[[step[i] for step in episode] for episode in episodes] for i in range(3)]
)
quick = settings(max_examples=25, derandomize=True, deadline=None, database=None)


def columns(case):
    return [[episode[key] for episode in case["inputs"]["episodes"]] for key in KEYS]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_keep_is_the_definition_and_drop_and_ordinary_are_rllib(case):
    data, gamma = columns(case), case["inputs"]["gamma"]
    ours = {
        "by_definition": wis(*data, gamma=gamma),
        "rllib_wis": wis(*data, gamma=gamma, ended_episodes="drop"),
        "rllib_is": rd.ordinary_importance_sampling(*data, gamma=gamma),
    }
    for source, estimate in ours.items():
        expected = case["results"][source]
        tolerance = 1e-12 if source == "by_definition" else 1e-6  # RLlib's stray by about 1e-7
        assert {key: getattr(estimate, key) for key in expected} == pytest.approx(
            expected, rel=tolerance
        )


@pytest.mark.parametrize("case", ONE_STEP, ids=lambda case: case["name"])
def test_the_single_step_form_matches_rllib(case):
    rewards, behavior, target = np.array(columns(case))[..., 0]
    ours = rd.single_step_importance_sampling(rewards, behavior, target)
    theirs, weights = case["results"]["rllib_dataset"], target / behavior
    assert (ours.v_target, ours.v_gain, ours.v_gain_ste) == pytest.approx(
        (theirs["v_target"], theirs["v_gain_mean"], theirs["v_gain_ste"])
    )
    assert ours.weights == pytest.approx(weights)
    assert ours.episode_v_target == pytest.approx(weights * rewards / weights.mean())


def test_an_ended_episode_stays_in_the_normaliser():
    data = [[0], [0, 1]], [[0.5], [0.5, 1]], [[0.1], [0.9, 1]]
    assert wis(*data, gamma=1).episode_v_target == pytest.approx([0, 1.8])
    assert wis(*data, gamma=1).v_target == pytest.approx(0.9)
    assert wis(*data, gamma=1, ended_episodes="drop").v_target == pytest.approx(0.5)


@pytest.mark.parametrize("ended", ["keep", "drop"])
@pytest.mark.parametrize("ratio", [3, 1e-3])
def test_a_long_episode_neither_overflows_nor_underflows(ended, ratio):
    ones = np.ones((1, 1000))
    assert wis(ones, ones / 4, ones * ratio / 4, gamma=1, ended_episodes=ended).v_target == 1000


def test_a_huge_episode_costs_the_short_ones_neither_digits_nor_memory():
    def after(long, short):
        return [np.full(100_000, long), *np.full((1000, 2), short)]

    data = after(0.0, [1.0, 0.0]), after(1.0, 0.3), after(1e-300, 0.7)
    tracemalloc.start()
    estimate = wis(*data, gamma=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert estimate.v_target == pytest.approx(1, rel=1e-13)
    assert peak < 20e6  # padding would take 800 MB an array


@pytest.mark.filterwarnings("error")
def test_a_target_probability_of_zero_silences_only_the_rest_of_its_episode():
    estimate = wis([[1, 5, 5], [1, 2, 3]], np.ones((2, 3)), [[1, 0, 1], [1, 1, 1]], gamma=1)
    assert estimate.episode_v_target == pytest.approx([1, 1 + 2 * 2 + 2 * 3])


@pytest.mark.parametrize("ended", ["keep", "drop"])
def test_a_step_with_no_weight_adds_nothing_and_warns(ended):
    with pytest.warns(RuntimeWarning, match="zero from step 1") as caught:
        estimate = wis([[2, 5]], [[1, 1]], [[1, 0]], gamma=1, ended_episodes=ended)
    assert (estimate.v_target, estimate.effective_sample_size, len(caught)) == (2, 0, 1)


def test_the_gain_is_a_plain_ratio_at_any_sign():
    assert wis([[-1]], [[0.5]], [[0.5]], gamma=1).v_gain == 1
    assert np.isnan(wis([[0]], [[0.5]], [[0.5]], gamma=1).v_gain)


def test_collapsed_weights_are_counted_and_announced():
    ones, target = np.ones((100, 1)), np.ones((100, 1))
    assert wis(ones, ones, target, gamma=1).notice == ""
    target[0] = 99
    estimate = wis(ones, ones, target, gamma=1)
    assert estimate.effective_sample_size == pytest.approx(198**2 / (99**2 + 99))
    assert "4.0 of 100 episodes" in estimate.notice


def test_a_collapse_that_the_discount_hides_is_not_announced():
    ones, target = np.ones((50, 40)), np.ones((50, 40))
    target[0, 30:] = 10
    assert wis(ones, ones, target, gamma=0.5).effective_sample_size == 50
    assert wis(ones, ones, target, gamma=1).effective_sample_size == pytest.approx(1)


@quick
@given(logs, st.floats(0, 1))
def test_keep_equals_the_textbook_formula_on_padded_episodes(data, gamma):
    rewards, behavior, target = (
        np.array([episode + [fill] * (5 - len(episode)) for episode in column])
        for column, fill in zip(data, (0, 1, 1), strict=True)
    )
    weights = (target / behavior).cumprod(axis=1)
    expected = (rewards * weights / weights.mean(axis=0)) @ gamma ** np.arange(5)
    assert wis(*data, gamma=gamma).episode_v_target == pytest.approx(expected, abs=1e-9)


@quick
@given(logs, st.sampled_from(["keep", "drop"]))
def test_equal_policies_give_the_logged_returns(data, ended):
    estimate = wis(data[0], data[1], data[1], gamma=1, ended_episodes=ended)
    assert estimate.episode_v_target == pytest.approx([sum(r) for r in data[0]], abs=1e-9)
    assert estimate.effective_sample_size == len(data[0])


def test_epsilon_greedy_mixes_with_a_uniform_policy():
    assert rd.epsilon_greedy([1, 0, 0, 0], 0.2, 4) == pytest.approx([0.85, 0.05, 0.05, 0.05])
    assert rd.epsilon_greedy(1, 0.5, 2) == 0.75
    with pytest.raises(ValueError, match="probs"):
        rd.epsilon_greedy([1.5], 0.1, 2)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("rewards", []),
        ("rewards", [1, 2]),
        ("rewards", [[1, 2], []]),
        ("rewards", [[1, np.nan], [1]]),
        ("rewards", [[1, "a"], [1]]),
        ("behavior_probs", [[1, 0], [1]]),
        ("behavior_probs", [[1], [1, 1]]),
        ("target_probs", [[1, -0.1], [1]]),
        ("gamma", 1.5),
        ("ended_episodes", "pad"),
    ],
)
def test_a_bad_argument_is_named(name, value):
    good = {**dict.fromkeys(KEYS, ((1, 1), (1,))), "gamma": 1}
    with pytest.raises(ValueError, match=f"^{name}"):
        wis(**good | {name: value})


def test_an_estimate_keeps_what_it_was_made_from():
    found = rd.single_step_importance_sampling([1, 2], [0.5, 0.25], [0.1, 0.2])
    assert found.behavior_probs.tolist() == [0.5, 0.25]
    assert found.target_probs.tolist() == [0.1, 0.2]
    assert found.episode_v_behavior.tolist() == [1, 2]


def test_an_overflowing_weight_on_no_reward_adds_nothing():
    found = rd.ordinary_importance_sampling([[1, 0, 0]], [[1, 1e-200, 1e-200]], [[1] * 3], gamma=1)
    assert (found.v_target, found.effective_sample_size) == (1, 1)


@pytest.mark.parametrize(
    ("carrying", "episodes", "collapsed"),
    [(3, 5, False), (3, 6, True), (2, 4, True), (29, 100, True), (30, 100, False)],
)
def test_collapse_is_half_the_episodes_or_fewer_and_under_30(carrying, episodes, collapsed):
    target = (np.arange(episodes) < carrying)[:, None]
    found = wis(np.ones(target.shape), np.ones(target.shape), target, gamma=1)
    assert (found.effective_sample_size, bool(found.notice)) == (carrying, collapsed)


def test_a_step_discounted_to_a_thousandth_is_out_of_play():
    assert wis([[1, 1]] * 2, [[1, 1]] * 2, [[1, 1], [1, 0]], gamma=1e-3).effective_sample_size == 2


def test_shapes_that_do_not_fit_are_refused():
    with pytest.raises(ValueError, match=r"^target_probs "):
        wis([[1], [1, 1]], [[1], [1, 1]], [[1, 1], [1]], gamma=1)
    with pytest.raises(ValueError, match=r"^rewards "):
        wis(*np.ones((3, 2, 2, 1)), gamma=1)
    for name in ["behavior_probs", "target_probs"]:
        given = {"rewards": [1, 1], "behavior_probs": [1, 1], "target_probs": [1, 1]}
        with pytest.raises(ValueError, match=f"^{name} has shape"):
            rd.single_step_importance_sampling(**given | {name: [1]})
