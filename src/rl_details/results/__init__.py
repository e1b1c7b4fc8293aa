"""Tables of runs and comparisons, and their files. Nothing here knows of learners or the cache."""

from rl_details.results.store import Results

__all__ = ["Results"]
