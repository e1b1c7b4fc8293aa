"""Decision Transformer (Chen et al., 2021), trained offline and scored on hitting its target."""

from collections.abc import Iterable

from rl_details.learners.base import Result, train_here
from rl_details.learners.decision_transformer.config import Config
from rl_details.learners.decision_transformer.training import Training

__all__ = ["Config", "train"]


def train(config: Config, seeds: Iterable[int] = (0,)) -> list[Result]:
    """Train in this process, with no cache: one result per seed."""
    return train_here(Training, config, seeds)
