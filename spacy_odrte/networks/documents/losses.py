"""Relation losses. Each takes [pairs, relations] logits and targets, and returns a sum."""

from typing import Literal

import torch
from torch import Tensor
from torch.nn import functional

Loss = Literal["bce", "afl", "kd-afl"]


def weighted_cross_entropy(logits: Tensor, targets: Tensor, *, negative_weight: float) -> Tensor:
    weights = torch.where(targets, 1.0, negative_weight)
    return functional.binary_cross_entropy_with_logits(
        logits, targets.float(), weights, reduction="sum"
    )


def adaptive_focal_loss(margins: Tensor, targets: Tensor, *, gamma: float, floor: float) -> Tensor:
    """Rank gold relations above a learned threshold class, and others below (Tan et al., 2022).

        loss = -sum over gold r of (floor + (1 - p_r)^gamma) log p_r - log p_TH

    A margin is a relation's logit minus the threshold's, so `p_r` is its sigmoid. `p_TH` is the
    threshold's softmax share among itself and the other relations. The thesis has a `floor` of 0,
    and KD-DocRE's code one of 1.
    """
    # In log space, since the power's gradient is infinite at p = 1 for a gamma below 1.
    weights = floor + (gamma * functional.logsigmoid(-margins)).exp()
    positive = -(weights * functional.logsigmoid(margins) * targets).sum()
    others = functional.pad(margins.masked_fill(targets, -torch.inf), (0, 1))
    return positive + others.logsumexp(1).sum()
