"""Code that runs inside other libraries: a recipe for each, and the runs of their stock learners.

Each module imports its library, and none is imported by the rest of this package. The notebook
`12_in_your_library.ipynb` shows them as text.
"""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class StockConfig:
    """Everything but the seed that decides a run of another library's own learner."""

    library: str  # its name on PyPI
    env_id: str
    total_steps: int
    options: dict[str, Any]  # the other arguments of that library's `train`
