"""One module per notebook, and the way to ask a question of your own."""

import sys

from rl_details.experiments import experiment
from rl_details.experiments.compare import Answer, compare
from rl_details.present import prose
from rl_details.results import Results

__all__ = ["Answer", "Results", "compare", "experiment", "prose"]

# Release 1's notebooks, which `rl-details init` copied out to users, import these two from here.
sys.modules[f"{__name__}.experiment"] = experiment
sys.modules[f"{__name__}.prose"] = prose
