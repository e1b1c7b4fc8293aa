"""Gaussian and categorical actions. Noise is drawn apart from the network, a stream per seed."""

import math
from typing import Any

import numpy as np
import torch
from gymnasium import Space
from gymnasium.spaces import Discrete, MultiDiscrete
from numpy.typing import NDArray
from torch import Tensor

from rl_details.envs.spaces import choices

Array = NDArray[Any]
LOG_SQRT_TAU = 0.5 * math.log(math.tau)


class Gaussian:
    @staticmethod
    def noise(rng: np.random.Generator, shape: tuple[int, ...]) -> Array:
        return rng.standard_normal(shape, dtype=np.float32)

    @staticmethod
    def sample(means: Array, log_std: Array, noise: Array) -> Array:
        return means + np.exp(log_std) * noise

    @staticmethod
    def log_prob(means: Tensor, log_std: Tensor, actions: Tensor) -> Tensor:
        distance = (actions - means) * torch.exp(-log_std)
        return -0.5 * (distance * distance).sum(-1) - (log_std + LOG_SQRT_TAU).sum(-1)

    @staticmethod
    def entropy(means: Tensor, log_std: Tensor) -> Tensor:
        return (log_std + LOG_SQRT_TAU + 0.5).sum(-1).expand(means.shape[:-1])


class Categorical:
    @staticmethod
    def noise(rng: np.random.Generator, shape: tuple[int, ...]) -> Array:
        return rng.gumbel(size=shape)

    @staticmethod
    def sample(logits: Array, log_std: Array, noise: Array) -> Array:
        return (logits + noise).argmax(-1)

    @staticmethod
    def log_prob(logits: Tensor, log_std: Tensor, actions: Tensor) -> Tensor:
        return logits.log_softmax(-1).gather(-1, actions.long()[..., None])[..., 0]

    @staticmethod
    def entropy(logits: Tensor, log_std: Tensor) -> Tensor:
        log_probs = logits.log_softmax(-1)
        return -(log_probs.exp() * log_probs).sum(-1)


class MultiCategorical:
    """Independent choices, whose logits lie side by side. Actions are ``[..., part]``."""

    noise = staticmethod(Categorical.noise)

    def __init__(self, space: MultiDiscrete) -> None:
        ends = choices(space).cumsum()
        self.parts = [slice(end - n, end) for n, end in zip(choices(space), ends, strict=True)]

    def sample(self, logits: Array, log_std: Array, noise: Array) -> Array:
        return np.stack([(logits + noise)[..., part].argmax(-1) for part in self.parts], axis=-1)

    def log_prob(self, logits: Tensor, log_std: Tensor, actions: Tensor) -> Tensor:
        each = [
            Categorical.log_prob(logits[..., part], log_std, actions[..., i])
            for i, part in enumerate(self.parts)
        ]
        return torch.stack(each, dim=-1).sum(-1)

    def entropy(self, logits: Tensor, log_std: Tensor) -> Tensor:
        each = [Categorical.entropy(logits[..., part], log_std) for part in self.parts]
        return torch.stack(each, dim=-1).sum(-1)


Distribution = type[Gaussian] | type[Categorical] | MultiCategorical


def distribution_for(actions: Space) -> Distribution:
    if isinstance(actions, MultiDiscrete):
        return MultiCategorical(actions)
    return Categorical if isinstance(actions, Discrete) else Gaussian
