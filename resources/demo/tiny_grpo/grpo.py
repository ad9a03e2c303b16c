"""Defines the GRPO objective."""

from dataclasses import dataclass

import torch
from torch import Tensor

CLIP_RANGE = 0.2


@dataclass(frozen=True)
class Losses:
    policy_gradient: Tensor
    kl: Tensor
    entropy: Tensor


def group_advantages(rewards: Tensor, group_size: int) -> Tensor:
    """Returns how much better each response did than the others to its prompt, in standard
    deviations.
    """
    groups = rewards.view(-1, group_size)
    centred = groups - groups.mean(1, keepdim=True)
    return (centred / (groups.std(1, keepdim=True) + 1e-6)).flatten()


def grpo_losses(
    log_probs: Tensor,
    old_log_probs: Tensor,
    reference_log_probs: Tensor,
    responses: Tensor,
    advantages: Tensor,
    mask: Tensor,
) -> Losses:
    """Takes means over the masked tokens. With ten digits, KL and entropy are exact sums."""
    ratio = (log_probs - old_log_probs).gather(-1, responses[..., None]).squeeze(-1).exp()
    clipped = ratio.clamp(1 - CLIP_RANGE, 1 + CLIP_RANGE)
    gain = torch.minimum(ratio * advantages[:, None], clipped * advantages[:, None])
    probs = log_probs.exp()
    return Losses(
        policy_gradient=-gain[mask].mean(),
        kl=(probs * (log_probs - reference_log_probs)).sum(-1)[mask].mean(),
        entropy=-(probs * log_probs).sum(-1)[mask].mean(),
    )
