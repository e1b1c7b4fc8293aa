"""Networks whose weights carry a leading seed axis, so that one call serves every seed."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.optim.adam import adam

from rl_details.learners.base import Stream, one_thread, random_stream


class Batch(NamedTuple):
    """Training data, ``[seed, sample, ...]``."""

    observations: Tensor
    actions: Tensor
    log_probs: Tensor  # as they were when acting
    values: Tensor
    advantages: Tensor
    mask: Tensor | None = None  # 0 on padding
    memory: Tensor | None = None  # [seed, chunk, state]: where each chunk of samples starts from


class Weights:
    """One network's tensors, as views of a flat ``[seed, weight]`` buffer, with Adam's moments."""

    def __init__(self, per_seed: Sequence[Sequence[Tensor]]) -> None:
        self.shapes = [tensor.shape for tensor in per_seed[0]]
        sizes = [shape.numel() for shape in self.shapes]
        # Whole SIMD registers per seed: a scalar remainder would round the last seed differently.
        self.sizes = [*sizes, -sum(sizes) % 64]
        padding = torch.zeros(self.sizes[-1])
        rows = [torch.cat([*(tensor.ravel() for tensor in own), padding]) for own in per_seed]
        self.flat = torch.stack(rows).requires_grad_()
        self.first, self.second = torch.zeros_like(self.flat), torch.zeros_like(self.flat)
        self.updates = torch.zeros(())
        self.detached = self._views(self.flat.detach())

    def tensors(self) -> list[Tensor]:
        return self._views(self.flat) if torch.is_grad_enabled() else self.detached

    @torch.no_grad()
    def step(self, gradient: Tensor, learning_rate: float, eps: float) -> None:
        adam(
            [self.flat], [gradient], [self.first], [self.second], [], [self.updates],
            lr=learning_rate, eps=eps, beta1=0.9, beta2=0.999,
            fused=True, amsgrad=False, weight_decay=0.0, maximize=False,
        )  # fmt: skip

    def buffers(self) -> list[Tensor]:
        """The weights and both moments, each ``[seed, weight]``."""
        return [self.flat.detach(), self.first, self.second]

    def _views(self, flat: Tensor) -> list[Tensor]:
        parts = flat.split_with_sizes(self.sizes, dim=1)
        return [part.view(-1, *shape) for part, shape in zip(parts, self.shapes, strict=False)]


class _Tanh(torch.autograd.Function):
    """NumPy's tanh, in place. On AMD processors it is ten times as fast as torch's."""

    @staticmethod
    def forward(ctx: Any, x: Tensor) -> Tensor:
        array = x.detach().numpy()
        np.tanh(array, out=array)
        ctx.mark_dirty(x)
        ctx.save_for_backward(x)
        return x

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Tensor:
        return torch.ops.aten.tanh_backward(gradient, *ctx.saved_tensors)


def mlp(layers: Sequence[Tensor], inputs: Tensor) -> Tensor:
    """A tanh network on ``[seed, sample, feature]``; ``layers`` alternate weight and bias."""
    x = inputs.mT  # samples along the rows keep the narrow last layer fast
    for i in range(0, len(layers), 2):
        x = torch.baddbmm(layers[i + 1], layers[i], _Tanh.apply(x) if i else x)
    return x.mT


@one_thread()
def orthogonal_layers(
    sizes: Sequence[int], gain: float, generator: torch.Generator
) -> list[Tensor]:
    """Weights and biases for `mlp`; ``gain`` is the last layer's."""
    gains = [math.sqrt(2)] * (len(sizes) - 2) + [gain]
    layers = []
    for (inputs, outputs), scale in zip(pairwise(sizes), gains, strict=True):
        weight = torch.nn.init.orthogonal_(torch.empty(outputs, inputs), scale, generator)
        layers += [weight, torch.zeros(outputs, 1)]
    return layers


def weight_generator(seed: int) -> torch.Generator:
    return torch.Generator().manual_seed(int(random_stream(seed, Stream.WEIGHTS).integers(2**63)))


class ActorCritic(ABC):
    """A policy and a value function. The actor's last tensor is the log standard deviation."""

    actor: Weights
    critic: Weights
    memory_size = 0

    @abstractmethod
    def act(self, observations: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        """The action means or logits for ``[seed, env, ...]``, and the memory afterwards."""

    @abstractmethod
    def value(self, observations: Tensor, memory: Tensor) -> Tensor:
        """Values, ``[seed, sample]``, of steps that each bring their own memory."""

    @abstractmethod
    def forward(self, batch: Batch) -> tuple[Tensor, Tensor, Tensor]:
        """The means or logits, the log standard deviation, and the values, with gradients."""


class FeedForward(ActorCritic):
    """Separate tanh networks for the actor and the critic."""

    def __init__(self, seeds: list[int], inputs: int, hidden: Sequence[int], actions: int) -> None:
        generators = [weight_generator(seed) for seed in seeds]
        log_std = torch.zeros(1, actions)
        self.actor = Weights(
            [[*orthogonal_layers([inputs, *hidden, actions], 0.01, g), log_std] for g in generators]
        )
        self.critic = Weights([orthogonal_layers([inputs, *hidden, 1], 1, g) for g in generators])

    def act(self, observations: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        return mlp(self.actor.tensors()[:-1], observations), memory

    def value(self, observations: Tensor, memory: Tensor) -> Tensor:
        return mlp(self.critic.tensors(), observations).squeeze(-1)

    def forward(self, batch: Batch) -> tuple[Tensor, Tensor, Tensor]:
        *layers, log_std = self.actor.tensors()
        values = mlp(self.critic.tensors(), batch.observations).squeeze(-1)
        return mlp(layers, batch.observations), log_std, values
