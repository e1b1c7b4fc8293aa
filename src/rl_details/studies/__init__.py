"""One module per notebook, and the way to ask a question of your own."""

import sys

from rl_details.answers.reports import Answer, Effects
from rl_details.experiments import experiment
from rl_details.experiments.compare import compare, factorial
from rl_details.present import prose
from rl_details.results import Results

__all__ = ["Answer", "Effects", "Results", "compare", "experiment", "factorial", "prose"]

# Notebooks, which `rl-details init` copies out to users, have imported these two from here since
# release 1, so they stay here wherever their files move.
sys.modules[f"{__name__}.experiment"] = experiment
sys.modules[f"{__name__}.prose"] = prose
