"""Off-policy estimates from people's own logs, CSV or Parquet."""

from rl_details.logs.bootstrap import weighted_importance_interval
from rl_details.logs.report import LogEstimate, estimate

__all__ = ["LogEstimate", "estimate", "weighted_importance_interval"]
