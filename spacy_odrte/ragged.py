"""Index arithmetic for sequences that lie end to end in one tensor, without padding."""

import torch
from torch import Tensor


def starts_of(lengths: Tensor) -> Tensor:
    """Where each sequence begins: [2, 3, 1] gives [0, 2, 5]."""
    return lengths.cumsum(0) - lengths


def enumerate_items(lengths: Tensor) -> tuple[Tensor, Tensor]:
    """Each item's sequence and its place there: [2, 1] gives [0, 0, 1] and [0, 1, 0]."""
    owner = torch.repeat_interleave(lengths)
    return owner, torch.arange(len(owner), device=lengths.device) - starts_of(lengths)[owner]


def pairs_within(lengths: Tensor) -> tuple[Tensor, Tensor]:
    """Every ordered pair of items that share a sequence, row by row."""
    owner = torch.repeat_interleave(lengths)
    row, place = enumerate_items(lengths[owner])
    return row, starts_of(lengths)[owner[row]] + place


def best_within(scores: Tensor, owner: Tensor, limits: Tensor) -> Tensor:
    """The indices of each sequence's `limits[sequence]` highest scores, in ascending order."""
    order = scores.argsort(descending=True, stable=True)
    order = order[owner[order].argsort(stable=True)]
    _, rank = enumerate_items(torch.bincount(owner, minlength=len(limits)))
    return order[rank < limits[owner[order]]].sort().values
