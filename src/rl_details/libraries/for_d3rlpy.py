"""d3rlpy before 2.6.0: returns-to-go that count their own step's reward.

Give the dataset `trajectory_slicer=AlignedSlicer()`. In later releases it changes nothing.
"""

from dataclasses import replace

import numpy as np
from d3rlpy.dataset import BasicTrajectorySlicer, EpisodeBase, PartialTrajectory


class AlignedSlicer(BasicTrajectorySlicer):
    def __call__(self, episode: EpisodeBase, end_index: int, size: int) -> PartialTrajectory:
        window = super().__call__(episode, end_index, size)
        # The window's rewards, and all those after it. Its padding has rewards of zero.
        within = np.cumsum(window.rewards[::-1], axis=0)[::-1]
        after = episode.rewards[end_index + 1 :].sum()
        returns_to_go = (within + after) * window.masks[:, None]
        return replace(window, returns_to_go=returns_to_go)
