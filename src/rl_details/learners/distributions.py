"""Gaussian and categorical actions. Noise is drawn apart from the network, a stream per seed."""

import math
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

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


Distribution = type[Gaussian] | type[Categorical]


def distribution_for(discrete: bool) -> Distribution:
    return Categorical if discrete else Gaussian
