"""Index arithmetic for sequences that lie end to end in one tensor, without padding."""

import torch
from torch import Tensor


def starts_of(lengths: Tensor) -> Tensor:
    """Where each sequence begins: [2, 3, 1] gives [0, 2, 5]."""
    return lengths.cumsum(0) - lengths


def enumerate_items(lengths: Tensor) -> tuple[Tensor, Tensor]:
    """Number each item's sequence and position: [2, 1] gives [0, 0, 1] and [0, 1, 0]."""
    sequence = torch.repeat_interleave(lengths)
    indices = torch.arange(len(sequence), device=lengths.device)
    return sequence, indices - starts_of(lengths)[sequence]


def pairs_within(lengths: Tensor) -> tuple[Tensor, Tensor]:
    """List the ordered pairs within each sequence: [2] gives [0, 0, 1, 1] and [0, 1, 0, 1]."""
    sequence = torch.repeat_interleave(lengths)
    row, position = enumerate_items(lengths[sequence])
    return row, starts_of(lengths)[sequence[row]] + position


def best_within(scores: Tensor, sequence: Tensor, limits: Tensor) -> Tensor:
    """Return the sorted indices of the `limits[s]` highest scores in each sequence `s`."""
    order = scores.argsort(descending=True, stable=True)
    order = order[sequence[order].argsort(stable=True)]
    _, rank = enumerate_items(torch.bincount(sequence, minlength=len(limits)))
    return order[rank < limits[sequence[order]]].sort().values
