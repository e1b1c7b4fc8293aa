"""`compare` and `factorial`, on functions whose truth is known and on tiny configs."""

import itertools
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import scipy.stats

from rl_details.learners import ppo
from rl_details.results import effects
from rl_details.studies import compare, factorial

TINY = ppo.Config(env_id="CartPole-v1", total_steps=256, rollout_steps=32, minibatches=2, epochs=1)
CONSTANT = replace(TINY, env_id="rl_details/ConstantReward-v0", time_limit=4)


def noisy(level):
    return lambda seed: level + np.random.default_rng([seed, level]).normal()


def test_any_arms_are_each_compared_with_the_baseline():
    arms = {"lr=1e-3": noisy(9), "b": noisy(5), "`odd**": lambda seed: np.arange(100.0) + seed}
    answer = compare(arms, seeds=5, baseline="b", workers=1)
    x, y = ([noisy(level)(seed) for seed in range(5)] for level in (9, 5))
    first, second = answer.comparisons.itertuples()
    assert [first.low, first.high] == pytest.approx(
        scipy.stats.ttest_rel(x, y).confidence_interval()
    )
    assert (second.arm, second.arm_mean) == ("`odd**", 94.5 + 2)
    assert "`odd** is better" in str(answer)
    assert "`` `odd** `` is **better**" in answer._repr_markdown_()


def test_arms_with_their_own_seeds_use_welchs_interval():
    row = compare({"a": noisy(1), "b": noisy(0)}, seeds={"a": 10, "b": 5}, workers=1).difference
    x, y = [noisy(1)(seed) for seed in range(10)], [noisy(0)(seed) for seed in range(5)]
    assert [row.low, row.high] == pytest.approx(
        scipy.stats.ttest_ind(x, y, equal_var=False).confidence_interval()
    )


def test_a_task_with_large_scores_does_not_outvote_the_others():
    sizes = {"a": (2, 1), "b": (-1, -2), "large": (9900, 10_000)}

    def arm(side):
        return lambda seed, env_id: sizes[env_id][side] + noisy(side)(seed) / 1000

    answer = compare({"new": arm(0), "old": arm(1)}, seeds=3, tasks=list(sizes), workers=1)
    assert list(answer.comparisons.task) == ["all tasks", *sizes]
    assert list(answer.comparisons.verdict) == ["better", "better", "better", "worse"]
    assert answer.difference.difference == pytest.approx((2 / 1.5 - 100 / 9950) / 3, abs=0.002)


def test_configs_and_functions_stand_side_by_side_on_each_task_and_any_metric():
    def mine(seed, env_id):
        return {"episode_length": pd.Series([0, 1, 3], [10, 95, 100])}

    tasks = [CONSTANT.env_id, "CartPole-v1"]
    arms = {"ppo": CONSTANT, "mine": mine}
    answer = compare(arms, seeds=2, tasks=tasks, metric="episode_length", workers=1)
    assert list(answer.comparisons.difference[1:]) == [4 - 2, 4 - 2]
    assert answer.results.manifest["arms"]["ppo"]["tasks"][tasks[1]]["config"]["env_id"] == tasks[1]
    assert [ax.get_title("left") for ax in answer.figure.axes[1:]] == tasks
    with pytest.raises(ValueError, match=r"no metric 'lenght'.*episode_length"):
        compare({"a": CONSTANT, "b": CONSTANT}, seeds=2, metric="lenght", workers=1)


def test_configs_on_different_tasks_are_not_ranked():
    answer = compare({"a": replace(TINY, time_limit=5), "b": CONSTANT}, seeds=2, workers=1)
    assert (answer.difference.difference, answer.difference.verdict) == (1, "inconclusive")
    assert "different tasks" in str(answer)


@pytest.mark.parametrize(
    ("arm", "options", "message"),
    [
        (lambda seed: None, {}, "a, seed 0: the function must return a score or a curve"),
        (lambda seed: np.ones((2, 3)), {}, "a score or a curve"),
        (lambda seed: 1, {"metric": "loss"}, "a dict that has 'loss'"),
        ("logs/a", {}, "a config or a function"),
        (ppo.Config, {}, "a config or a function"),
        (noisy(0), {"tasks": "CartPole-v1"}, "tasks must be a list"),
        (noisy(0), {"baseline": "c"}, "'c' is not one of"),
        (noisy(0), {"seeds": {"a": 3}}, "seeds must name the arms"),
    ],
)
def test_a_bad_question_names_its_cause(arm, options, message):
    with pytest.raises(ValueError, match=message):
        compare({"a": arm, "b": noisy(0)}, workers=1, **options)


@pytest.mark.parametrize("count", range(1, 17))
def test_no_main_effect_is_confused_with_another_or_with_a_pair(count):
    signs = 1 - 2 * effects.design({f"f{i}": [0, 1] for i in range(count)}).to_numpy()
    assert len(signs) == (2**count if count <= 4 else 16 if count <= 8 else 32)
    assert not signs.sum(axis=0).any()
    assert (signs.T @ signs == len(signs) * np.eye(count)).all()
    for a, b in itertools.combinations(signs.T, 2):
        assert not (a * b @ signs).any()


@pytest.mark.parametrize("paired", [False, True])
def test_the_factorial_recovers_planted_effects_beside_a_planted_interaction(paired):
    def agent(seed, a, b, c, d, e, f):
        noise = np.random.default_rng([seed, a, b, c, d]).normal(0, 0.1)
        return 3 * a - 2 * e + 8 * (a - 0.5) * (b - 0.5) + noise

    found = factorial(agent, dict.fromkeys("abcdef", (1, 0)), seeds=3, paired=paired, workers=1)
    assert list(found.effects.difference) == pytest.approx([3, 0, 0, 0, -2, 0], abs=0.1)
    assert list(found.effects.verdict[[0, 4]]) == ["better", "worse"]
    assert found.results.summary.seed.is_unique != paired
    pairs = found.interactions
    assert list(pairs.difference) == pytest.approx([8] + [0] * (len(pairs) - 1), abs=0.2)
    assert "a × b, which cannot be told from e × f" in str(found)


def test_a_factorial_varies_a_configs_fields():
    found = factorial(
        CONSTANT, {"time_limit": [8, 2], "activation": ["tanh", "relu"]}, seeds=2, workers=1
    )
    assert list(found.effects.difference) == [6, 0]
    for factors, message in [
        ({"activaton": ["tanh", "relu"]}, "Did you mean 'activation'"),
        ({"gamma": [0.9, 0.95, 0.99]}, "two different levels"),
        ({f"f{i}": [0, 1] for i in range(17)}, "1 to 16 factors"),
    ]:
        with pytest.raises(ValueError, match=message):
            factorial(CONSTANT, factors)
