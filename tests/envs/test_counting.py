import numpy as np
import pytest
import scipy.stats
from gymnasium.envs.toy_text import FrozenLakeEnv

from rl_details.envs import counting


def test_a_perfect_model_of_the_chain_hits_its_target_or_tosses_coins():
    targets = [0, 1, 2, 3, 4]
    assert counting.exact_chain(4, targets, True).achieved.tolist() == pytest.approx(targets)
    tossed = [scipy.stats.binom(4, 0.5).expect(lambda k, t=t: abs(k - t)) for t in targets]
    assert counting.exact_chain(4, targets, False).miss.tolist() == pytest.approx(tossed)


def test_a_perfect_model_of_the_lake_always_wins_aligned_and_never_shifted():
    assert counting.exact_lake(True) == pytest.approx(1)
    assert counting.exact_lake(False) == 0


@pytest.mark.parametrize("include_current", [True, False])
def test_the_slippery_lakes_answer_is_that_of_counting_real_walks(include_current):
    lake, rng = FrozenLakeEnv(is_slippery=True), np.random.default_rng(0)
    # [square, action, slip, (chance, reached, reward, ended)]; a hole has one outcome, not three.
    outcomes = np.array([[(lake.P[s][a] * 3)[:3] for a in range(4)] for s in range(16)])

    def walks(policy, count):
        squares, episodes, steps = np.zeros(count, int), np.arange(count), []
        for _ in range(100):
            actions = (rng.random((len(squares), 1)) > policy.cumsum(1)[squares, :3]).sum(1)
            _, reached, reward, ended = outcomes[
                squares, actions, rng.integers(3, size=len(squares))
            ].T
            steps.append(np.array([episodes, squares, actions, reward], int))
            squares, episodes = reached[ended == 0].astype(int), episodes[ended == 0]
        return np.hstack(steps)

    episodes, squares, actions, rewards = walks(np.full((16, 4), 0.25), 400_000)
    promised = np.isin(episodes, episodes[rewards == 1]) & (include_current | (rewards == 0))
    counts = np.full((16, 4), 1e-9)
    np.add.at(counts, (squares[promised], actions[promised]), 1)
    won = walks(counts / counts.sum(1, keepdims=True), 400_000)[3].sum() / 400_000
    assert counting.exact_lake(include_current, slippery=True) == pytest.approx(won, abs=0.0015)
