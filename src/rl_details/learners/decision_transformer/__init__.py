"""Decision Transformer (Chen et al., 2021), trained offline and scored on hitting its target."""

from rl_details.learners.decision_transformer.config import Config
from rl_details.learners.decision_transformer.training import Training
from rl_details.learners.running import train

__all__ = ["Config", "Training", "train"]
