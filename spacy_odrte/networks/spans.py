"""Scoring spans of words as entities. Both components find their entities this way."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from ..ragged import enumerate_items
from .pairs import PairLayer

NO_TYPE = -1  # the type index of an entity whose type is unknown
# Few spans are entities, and starting near their share saves an epoch.
INITIAL_BIAS = -4.0


def all_spans(lengths: Tensor, max_length: int | None = None) -> Tensor:
    """Return the first and last word of every span of every sequence: [spans, 2], sorted."""
    sequence, position = enumerate_items(lengths)
    room = lengths[sequence] - position
    first, extra = enumerate_items(room if max_length is None else room.clamp(max=max_length))
    return torch.stack([first, first + extra], 1)


def pair_keys(pairs: Tensor) -> Tensor:
    """Turn [..., 2] indices into single numbers that sort as the pairs do."""
    return (pairs[..., 0] << 32) + pairs[..., 1]


def find_pairs(table: Tensor, pairs: Tensor) -> Tensor:
    """Return the row of each of [..., 2] `pairs` in a sorted [rows, 2] table."""
    return torch.searchsorted(pair_keys(table), pair_keys(pairs))


def span_loss(spans: Tensor, logits: Tensor, gold: Tensor) -> Tensor:
    """Return the summed cross-entropy of whether each span is among the `gold` spans."""
    targets = torch.isin(pair_keys(spans), pair_keys(gold)).float()
    return functional.binary_cross_entropy_with_logits(logits, targets, reduction="sum")


class SpanScorer(nn.Module):
    """Gives a span one logit, from its first and last word and its length."""

    def __init__(self, *, input_width: int, width: int) -> None:
        super().__init__()
        self.ends = PairLayer(input_width=input_width, width=width, distances=True)
        self.output = nn.Linear(width, 1)
        nn.init.constant_(self.output.bias, INITIAL_BIAS)

    def hidden(self, words: Tensor, spans: Tensor) -> Tensor:
        """Return [spans, width], before the ReLU."""
        return self.ends(self.ends.project(words), *spans.T)

    def logits(self, hidden: Tensor) -> Tensor:
        return self.output(hidden.relu_())[:, 0].float()
