"""Triples that state one fact with different entity boundaries."""

import torch
from torch import Tensor

from ...ragged import enumerate_items
from .network import Found, Gold

# A triple is dropped if it scores below this share of a rival's score.
SUPPRESSION = 0.9
# Data in which more triples than this have a rival means them, so none is dropped.
MAX_GOLD_SHARE = 0.05


def rival_pairs(boxes: Tensor, relations: Tensor, size: int) -> tuple[Tensor, Tensor]:
    """The pairs, in both orders, of one relation whose heads overlap and whose tails do."""
    firsts, order = (relations * size + boxes[:, 0]).sort()
    reach = torch.searchsorted(firsts, (relations * size + boxes[:, 1])[order], right=True)
    earlier, step = enumerate_items(reach - torch.arange(1, len(order) + 1, device=order.device))
    one, other = order[earlier], order[earlier + 1 + step]
    meet = (boxes[one, 2] <= boxes[other, 3]) & (boxes[other, 2] <= boxes[one, 3])
    one, other = one[meet], other[meet]
    return torch.cat([one, other]), torch.cat([other, one])


def suppression_for(gold: Gold, size: int) -> float:
    rivalled = rival_pairs(gold.boxes, gold.relations, size)[0].unique()
    return SUPPRESSION if len(rivalled) <= MAX_GOLD_SHARE * len(gold.boxes) else 0.0


def suppress(found: Found, size: int, share: float) -> Found:
    if not share or len(found.scores) < 2:
        return found
    one, other = rival_pairs(found.boxes, found.relations, size)
    strongest = found.scores.scatter_reduce(0, one, found.scores[other], "amax")
    return found.select((found.scores >= share * strongest).nonzero()[:, 0])
