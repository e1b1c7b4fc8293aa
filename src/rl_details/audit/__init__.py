"""Checks for other people's RL code: `probe` for a whole agent, and a `check_` for each function.

The command offers every `check_` that is listed here.
"""

from rl_details.audit.advantages import check_gae
from rl_details.audit.collector import check_collector
from rl_details.audit.importance import check_wis
from rl_details.audit.moments import check_moments
from rl_details.audit.n_step import check_n_step
from rl_details.audit.policy_loss import check_policy_loss
from rl_details.audit.probing.function import probe
from rl_details.audit.probing.report import ProbeReport
from rl_details.audit.recurrent import check_recurrent
from rl_details.audit.report import Finding, Report, Term
from rl_details.audit.returns_to_go import check_returns_to_go
from rl_details.audit.reward_scaling import check_reward_scaler

__all__ = [
    "Finding",
    "ProbeReport",
    "Report",
    "Term",
    "check_collector",
    "check_gae",
    "check_moments",
    "check_n_step",
    "check_policy_loss",
    "check_recurrent",
    "check_returns_to_go",
    "check_reward_scaler",
    "check_wis",
    "probe",
]
