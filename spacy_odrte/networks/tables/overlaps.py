"""Overlap suppression: of two triples that state one fact with different boundaries, keep one."""

import torch
from torch import Tensor

from ...ragged import enumerate_items
from .tensors import Boxes, Gold

# A triple is dropped if it scores below this share of an overlapping triple's score.
SUPPRESSION = 0.9
# If a larger share of the training triples overlap, the annotators meant it, and none is dropped.
MAX_GOLD_SHARE = 0.05


def overlapping_pairs(boxes: Tensor, relations: Tensor, size: int) -> tuple[Tensor, Tensor]:
    """Return the pairs of one relation's boxes that overlap, in both orders.

    `size` is the number of words in the batch.
    """
    firsts, order = (relations * size + boxes[:, 0]).sort()
    reach = torch.searchsorted(firsts, (relations * size + boxes[:, 1])[order], right=True)
    earlier, step = enumerate_items(reach - torch.arange(1, len(order) + 1, device=order.device))
    left, right = order[earlier], order[earlier + 1 + step]
    tails_meet = (boxes[left, 2] <= boxes[right, 3]) & (boxes[right, 2] <= boxes[left, 3])
    left, right = left[tails_meet], right[tails_meet]
    return torch.cat([left, right]), torch.cat([right, left])


def suppression_for(gold: Gold, size: int) -> float:
    """Return the score ratio for `suppress`, or 0 if the gold triples often overlap."""
    overlapping = overlapping_pairs(gold.boxes, gold.relations, size)[0].unique()
    return SUPPRESSION if len(overlapping) <= MAX_GOLD_SHARE * len(gold.boxes) else 0.0


def suppress(triples: Boxes, size: int, share: float) -> Boxes:
    """Drop each triple that scores below `share` times the score of one that it overlaps."""
    if not share or len(triples.scores) < 2:
        return triples
    index, other = overlapping_pairs(triples.boxes, triples.labels, size)
    strongest = triples.scores.scatter_reduce(0, index, triples.scores[other], "amax")
    return triples.select((triples.scores >= share * strongest).nonzero()[:, 0])
