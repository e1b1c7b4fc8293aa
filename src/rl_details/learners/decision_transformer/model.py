"""The transformer: return, state and action tokens under causal attention."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention

EVERY_TOKEN = slice(None)
STATE_TOKENS = slice(1, None, 3)  # each step has three: its return, its state and its action


class Inputs(NamedTuple):
    """Windows of ``context`` steps, padded on the left."""

    returns: Tensor  # [window, step, 1]
    observations: Tensor  # [window, step, observation]
    actions: Tensor  # [window, step - 1, action]: the last one is yet to be chosen
    timesteps: Tensor  # [window, step]
    mask: Tensor  # [window, step], False on padding


class TimestepEmbedding(nn.Module):
    """A learned mix of the 16 slowest cosines over an episode.

    Up to 16 steps, that is as free as a table with a row per step. Over 1000, it is smooth, where a
    table would be mostly noise after so short a training.
    """

    def __init__(self, timesteps: int, width: int) -> None:
        super().__init__()
        self.frequencies = torch.arange(min(timesteps, 16)) * torch.pi / timesteps
        self.mix = nn.Linear(len(self.frequencies), width, bias=False)
        nn.init.normal_(self.mix.weight, std=0.02)

    def forward(self, timesteps: Tensor) -> Tensor:
        return self.mix(torch.cos((timesteps[..., None] + 0.5) * self.frequencies))


class Block(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.norm = nn.LayerNorm(width)
        self.query, self.key, self.value, self.mix = (nn.Linear(width, width) for _ in range(4))
        self.mlp = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 4 * width), nn.ReLU(), nn.Linear(4 * width, width)
        )

    def forward(self, tokens: Tensor, visible: Tensor, wanted: slice) -> Tensor:
        """The ``wanted`` tokens' outputs. ``visible`` is ``[window, token, token it may see]``."""
        normed = self.norm(tokens)
        query = self._by_head(self.query(normed[:, wanted]))
        key = self._by_head(self.key(normed))
        value = self._by_head(self.value(normed))
        attended = scaled_dot_product_attention(query, key, value, visible[:, None, wanted])
        tokens = tokens[:, wanted] + self.mix(attended.transpose(1, 2).flatten(2))
        return tokens + self.mlp(tokens)

    def _by_head(self, tokens: Tensor) -> Tensor:
        """From ``[window, token, width]`` to ``[window, head, token, width / heads]``."""
        return tokens.unflatten(-1, (self.heads, -1)).transpose(1, 2)


class Transformer(nn.Module):
    def __init__(
        self, observations: int, actions: int, timesteps: int, width: int, layers: int, heads: int
    ) -> None:
        super().__init__()
        self.returns = nn.Linear(1, width)
        self.observations = nn.Linear(observations, width)
        self.actions = nn.Linear(actions, width)
        self.timesteps = TimestepEmbedding(timesteps, width)
        self.norm = nn.LayerNorm(width)
        self.blocks = nn.ModuleList(Block(width, heads) for _ in range(layers))
        self.head = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, actions))

    def forward(self, inputs: Inputs) -> Tensor:
        """Each step's action, or its logits, read from the step's state token."""
        actions = nn.functional.pad(self.actions(inputs.actions), (0, 0, 0, 1))
        kinds = [self.returns(inputs.returns), self.observations(inputs.observations), actions]
        tokens = torch.stack(kinds, dim=2) + self.timesteps(inputs.timesteps)[:, :, None]
        tokens = self.norm(tokens.flatten(1, 2)[:, :-1])

        itself = torch.eye(tokens.shape[1], dtype=torch.bool)  # so that padding sees something
        is_not_later = torch.ones_like(itself).tril()
        is_real = inputs.mask.repeat_interleave(3, dim=1)[:, None, :-1]
        visible = (is_not_later & is_real) | itself
        *inner, last = self.blocks
        for block in inner:
            tokens = block(tokens, visible, EVERY_TOKEN)
        return self.head(last(tokens, visible, STATE_TOKENS))
