import numpy as np
import pytest
import torch

from rl_details import audit


def by_cases(log_probs, old_log_probs, advantages, clip_range):
    """The ratio is held back only in the direction that the advantage would push it."""
    ratios = np.exp(log_probs - old_log_probs)
    held = np.where(advantages > 0, ratios.clip(max=1 + clip_range), ratios.clip(1 - clip_range))
    return -(held * advantages).mean()


def in_torch(log_probs, old_log_probs, advantages, clip_range):
    ratios = (log_probs - old_log_probs).exp()
    advantages = (advantages - advantages.mean()) / (advantages.std() + 1e-8)
    clipped = ratios.clamp(1 - clip_range, 1 + clip_range)
    return torch.max(-advantages * ratios, -advantages * clipped).mean()


@pytest.mark.parametrize("fn", [by_cases, in_torch])
def test_right_code_passes_until_its_advantages_are_a_column(fn):
    audit.check_policy_loss(fn).assert_passed()
    report = audit.check_policy_loss(lambda new, old, a, clip: fn(new, old, a[:, None], clip))
    assert report.faults == ["loss_broadcasts"]


@pytest.mark.parametrize(
    ("fn", "said"),
    [
        (lambda *given: -by_cases(*given), "gives the objective"),
        (lambda *given: by_cases(*given[:-1], 100), "never clips"),
        (lambda *given: by_cases(*given[:-1], 0.2), ""),
    ],
)
def test_other_mistakes_are_unrecognised(fn, said):
    (finding,) = audit.check_policy_loss(fn).findings
    assert finding.fault == "unrecognised"
    assert said in finding.detail
