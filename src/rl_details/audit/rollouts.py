"""Rollouts to try a function on, for the checks of advantages and of n-step targets."""

from collections.abc import Iterator, Sequence
from itertools import product

import numpy as np

from rl_details.audit.endings import BOTH, RUNNING, TERMINATED, scatter, to_flags
from rl_details.audit.trials import Case
from rl_details.core.checks import FloatArray, IntArray

__all__ = ["DISCOUNTS", "example", "rollouts"]

DISCOUNTS = [(0.5, 1.0), (0.9, 0.8), (1.0, 1.0), (1.0, 0.0), (0.0, 1.0), (0.0, 0.0), (0.99, 0.95)]


def example(cases: Sequence[Case]) -> Case:
    """An ordinary input: random, with several environments if any has, and no extreme setting."""
    usual = [case for case in cases if case.rich and case.inputs["gamma"] == DISCOUNTS[1][0]]
    return max(reversed(usual), key=lambda case: case.inputs["rewards"].size)


def rollouts(among: Sequence[int], one_episode: bool = False) -> Iterator[Case]:
    """Every pattern of endings over one and two steps, then random rollouts of growing size."""

    def rollout(
        numbers: FloatArray, endings: IntArray, discounts: tuple[float, float], rich: bool = False
    ) -> Case:
        if one_episode:  # keep one ending of each column, on its last step
            endings = np.vstack([np.full_like(endings[1:], RUNNING), endings.max(axis=0)])
        rewards, values, final_values = numbers
        next_values = final_values.copy()
        next_values[:-1] = np.where(endings[:-1] == RUNNING, values[1:], final_values[:-1])
        arrays = {"rewards": rewards, "values": values, "next_values": next_values}
        return Case(arrays | to_flags(endings) | {"gamma": discounts[0], "lam": discounts[1]}, rich)

    by_hand = np.array([[1.0, 100.0], [0.0, 2.0], [10.0, 6.0]])[..., None]
    for steps in (1, 2):
        for pattern in product([RUNNING, *among], repeat=steps):
            yield rollout(by_hand[:, :steps], np.array(pattern)[:, None], DISCOUNTS[0])

    rng = np.random.default_rng(0)
    for shape, discounts in product([(1, 1), (2, 1), (1, 2), (2, 2), (3, 1)], DISCOUNTS):
        endings = scatter(rng, shape, [RUNNING, *among], rate=0.4)
        yield rollout(rng.integers(-9, 10, (3, *shape)) / 2, endings, discounts)

    # Each kind of ending alone, so that one fault can be told apart from another, and from an
    # unknown one that needs several environments, a lambda below 1 or an open last step.
    mixes = [[RUNNING], *([kind] for kind in among), among]
    for shape, mix, discounts in product([(6, 1), (7, 3)], mixes, DISCOUNTS[:5]):
        endings = scatter(rng, shape, mix)
        if discounts == DISCOUNTS[0] and not one_episode:
            endings[-1] = TERMINATED
        yield rollout(rng.normal(0, 3, (3, *shape)).round(2), endings, discounts, rich=True)
    for shape, size, rate in [((5, 5), 1e-3, 0.3), ((4, 9), 1e3, 1.0), ((300, 2), 1.0, 0.003)]:
        endings = scatter(rng, shape, [kind for kind in among if kind != BOTH], rate)
        numbers = size * rng.normal(0, 3, (3, *shape)).round(2)
        yield rollout(numbers, endings, (0.999, 0.99), rich=rate < 1)
