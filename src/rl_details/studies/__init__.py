"""One module per notebook, and the way to ask a question of your own."""

from rl_details.studies.ask import Answer, compare
from rl_details.studies.results import Results

__all__ = ["Answer", "Results", "compare"]
