"""One gradient step of PPO, for every seed of a stack."""

import torch
from torch import Tensor

from rl_details.learners.distributions import Distribution
from rl_details.learners.networks import ActorCritic, Batch
from rl_details.learners.on_policy_config import OnPolicyConfig

STATISTICS = ("value_loss", "approx_kl", "clip_fraction", "actor_grad_norm", "critic_grad_norm")


def mean(values: Tensor, mask: Tensor | None) -> Tensor:
    """Each seed's mean over its real samples."""
    return values.mean(-1) if mask is None else (values * mask).sum(-1) / mask.sum(-1)


def standardized(values: Tensor, mask: Tensor | None) -> Tensor:
    """Zero mean and unit sample deviation, over each seed's real samples."""
    centred = values - mean(values, mask)[:, None]
    count = values.shape[-1] if mask is None else mask.sum(-1).clamp(min=2)
    variance = mean(centred * centred, mask) * (count / (count - 1))
    return centred / (variance.sqrt() + 1e-8)[:, None]


def clipped_objective(ratio: Tensor, advantages: Tensor, clip_range: float) -> Tensor:
    """Equation 7 of Schulman et al. (2017): ``min(r A, clip(r, 1 - ε, 1 + ε) A)``."""
    ratio = ratio.double()  # the products are then exact, and rounding never picks the minimum
    clipped = ratio.clamp(1 - clip_range, 1 + clip_range)
    return torch.minimum(ratio * advantages, clipped * advantages).float()


def losses(
    network: ActorCritic, distribution: Distribution, batch: Batch, config: OnPolicyConfig
) -> tuple[Tensor, Tensor, Tensor]:
    """Each seed's whole loss and value loss, and each sample's log policy ratio."""
    outputs, log_std, values = network.forward(batch)
    advantages = batch.advantages
    if batch.normalized_advantages is not None:
        advantages = batch.normalized_advantages
    elif config.normalize_advantages:
        advantages = standardized(advantages, batch.mask)

    log_ratio = distribution.log_prob(outputs, log_std, batch.actions) - batch.log_probs
    ratio = (log_ratio if batch.mask is None else log_ratio * batch.mask).exp()
    policy_loss = -mean(clipped_objective(ratio, advantages, config.clip_range), batch.mask)

    targets = batch.values + batch.advantages if batch.targets is None else batch.targets
    errors = (values - targets).square()
    if config.value_clip is not None:
        near = batch.values + (values - batch.values).clamp(-config.value_clip, config.value_clip)
        errors = torch.maximum(errors, (near - targets).square())
    value_loss = mean(errors, batch.mask)

    loss = policy_loss + config.value_coef * value_loss
    if config.entropy_coef:
        loss = loss - config.entropy_coef * mean(distribution.entropy(outputs, log_std), batch.mask)
    return loss, value_loss.detach(), log_ratio.detach()


def gradient_step(
    network: ActorCritic,
    distribution: Distribution,
    batch: Batch,
    config: OnPolicyConfig,
    learning_rate: float,
) -> Tensor:
    """Step both networks, and return `STATISTICS` as ``[statistic, seed]``."""
    loss, value_loss, log_ratio = losses(network, distribution, batch, config)
    loss.sum().backward()
    both = [network.actor, network.critic]
    for weights in both:
        weights.gather_gradient()

    norms = torch.stack([torch.linalg.vector_norm(weights.gradient, dim=1) for weights in both])
    if config.max_grad_norm is not None:
        judged = norms.square().sum(0).sqrt() if config.clip_gradients == "together" else norms
        shrink = (config.max_grad_norm / (judged + 1e-6)).clamp(max=1).expand_as(norms)
        for weights, factor in zip(both, shrink, strict=True):
            weights.gradient.mul_(factor[:, None])
    for weights in both:
        weights.step(learning_rate, config.adam_eps)

    change = log_ratio.exp() - 1
    kl = mean(change - log_ratio, batch.mask)
    clipped = mean((change.abs() > config.clip_range).float(), batch.mask)
    return torch.stack([value_loss, kl, clipped, *norms])
