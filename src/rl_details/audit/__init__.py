"""Checks for other people's RL code. Each calls a function on small inputs and names its faults."""

from rl_details.audit.advantages import check_gae
from rl_details.audit.collector import check_collector
from rl_details.audit.importance import check_wis
from rl_details.audit.probing.function import probe
from rl_details.audit.probing.report import ProbeReport
from rl_details.audit.recurrent import check_recurrent
from rl_details.audit.report import Finding, Report
from rl_details.audit.returns_to_go import check_returns_to_go
from rl_details.audit.reward_scaling import check_reward_scaler

__all__ = [
    "Finding",
    "ProbeReport",
    "Report",
    "check_collector",
    "check_gae",
    "check_recurrent",
    "check_returns_to_go",
    "check_reward_scaler",
    "check_wis",
    "probe",
]
