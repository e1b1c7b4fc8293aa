"""Each study's plan, and the ways to train: a study's own arms, or a question of your own."""

from rl_details.answers.reports import Answer, Effects
from rl_details.experiments.compare import compare, factorial
from rl_details.results import Results
from rl_details.studies.catalog import run

__all__ = ["Answer", "Effects", "Results", "compare", "factorial", "run"]
