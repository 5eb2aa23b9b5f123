"""The tensors that go into and come out of the table network.

A batch holds the words of several windows end to end, and every index counts through the batch.
A triple is a box in its relation's table, whose rows are head words and whose columns are tail
words. A box is written as [head_first, head_last, tail_first, tail_last].
"""

from typing import NamedTuple, Self

import torch
from torch import Tensor

from ...ragged import best_within

# The kinds of vertex: upper left, upper right, lower left and lower right.
UL, UR, LL, LR = range(4)


class Batch(NamedTuple):
    vectors: Tensor  # [words, input_width]
    lengths: Tensor  # [windows]
    hashes: Tensor  # [words], what the lexicon looks up
    joins: Tensor  # [words], see `Words.joins`
    # The gold entities in training. In prediction, the user's entities, or None to find them.
    entities: Tensor | None = None  # [entities, 2]: the first and last word, sorted


class Gold(NamedTuple):
    boxes: Tensor  # [triples, 4]
    relations: Tensor  # [triples]
    types: Tensor  # [entities]
    # [windows, relations]: 0 where a window was not annotated for a relation. None if all were.
    annotated: Tensor | None = None


class Candidates(NamedTuple):
    """The spans that may be heads and tails."""

    spans: Tensor  # [candidates, 2], sorted
    probabilities: Tensor  # [candidates]


class Boxes(NamedTuple):
    """Scored triples. A vertex is the box of one cell, with the label `4 * relation + kind`."""

    boxes: Tensor  # [boxes, 4]
    labels: Tensor  # [boxes]
    scores: Tensor  # [boxes]

    @classmethod
    def empty(cls, device: torch.device) -> Self:
        scores = torch.zeros(0, device=device)
        return cls(scores.long().view(0, 4), scores.long(), scores)

    @classmethod
    def join(cls, parts: list[Self]) -> Self:
        return cls(*map(torch.cat, zip(*parts, strict=True)))

    def best(self, lengths: Tensor, per_word: int) -> Self:
        """Keep the highest scores of each window: at most `per_word` for each of its words."""
        window = torch.repeat_interleave(lengths)[self.boxes[:, 0]]
        return self.select(best_within(self.scores, window, lengths * per_word))

    def select(self, kept: Tensor) -> Self:
        return type(self)(*(column[kept] for column in self))


def vertices_of(boxes: Tensor) -> Tensor:
    """Return the row and column of each box's UL, UR, LL and LR vertex: [boxes, 4, 2]."""
    return torch.stack(torch.broadcast_tensors(boxes[:, :2, None], boxes[:, None, 2:]), 3).flatten(
        1, 2
    )
