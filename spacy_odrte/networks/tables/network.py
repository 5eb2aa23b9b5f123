"""What the two table networks share: their tensors, the pair representation, and entity types.

A batch is the token vectors of its windows, end to end, and every index counts through it.
A triple is a box in its relation's table, where rows are head tokens and columns tail tokens.
"""

from typing import Any, NamedTuple, Self

import torch
from torch import Tensor, nn
from torch.nn import functional

from ...ragged import best_within

# The vertices UL, UR, LL and LR, within a box [head_first, head_last, tail_first, tail_last].
VERTEX_ROWS = [0, 0, 1, 1]
VERTEX_COLUMNS = [2, 3, 2, 3]
NO_TYPE = -1
# What a window may yield when every cell fires, as in an untrained model or at threshold 0.
MAX_TRIPLES_PER_TOKEN = 4
MAX_RELATIONS_PER_PAIR = 16


class Writing(NamedTuple):
    """How the tokens are written, which an encoder may not pass on."""

    words: Tensor  # [tokens]: a hash of each token's text
    joins: Tensor  # [tokens]: see `Words.joins`


class Batch(NamedTuple):
    tokens: Tensor  # [tokens, input_width]
    lengths: Tensor  # [windows]
    writing: Writing


class Gold(NamedTuple):
    boxes: Tensor  # [triples, 4]
    relations: Tensor  # [triples]
    entities: Tensor  # [entities, 2]: first and last token, sorted; holds every head and tail
    types: Tensor  # [entities]


class Entities(NamedTuple):
    spans: Tensor  # [entities, 2]: first and last token, sorted
    chances: Tensor  # [entities]


class Found(NamedTuple):
    boxes: Tensor  # [triples, 4]
    relations: Tensor  # [triples]
    scores: Tensor  # [triples]

    @classmethod
    def join(cls, parts: list[Self]) -> Self:
        return cls(*map(torch.cat, zip(*parts, strict=True)))

    def best(self, lengths: Tensor, per_token: int) -> Self:
        """At most `per_token` times a window's length from each window."""
        window = torch.repeat_interleave(lengths)[self.boxes[:, 0]]
        return self.select(best_within(self.scores, window, lengths * per_token))

    def select(self, kept: Tensor) -> Self:
        return type(self)(*(column[kept] for column in self))


class TableNetwork(nn.Module):
    """The interface of a table network, and a type classifier on an entity's two end tokens."""

    # Whether raising the threshold only removes triples, so that one pass can try all thresholds.
    threshold_only_filters = False

    def __init__(self, *, input_width: int, type_count: int) -> None:
        super().__init__()
        self.type_layer = nn.Linear(2 * input_width, type_count) if type_count else None

    def adapt(self, lengths: Tensor, writing: Writing, gold: Gold) -> dict[str, Any]:
        """Study all the training texts. Returns the arguments that rebuild the changed network."""
        return {}

    def loss(self, batch: Batch, gold: Gold) -> Tensor:
        """Summed over windows."""
        raise NotImplementedError

    def find_entities(self, batch: Batch, threshold: float) -> Entities | None:
        """None if the network finds entities only as parts of triples."""
        return None

    def find(self, batch: Batch, threshold: float, entities: Entities | None) -> Found:
        """Heads and tails come from `entities`: those of `find_entities`, or the user's."""
        raise NotImplementedError

    def find_vertices(self, batch: Batch, threshold: float, entities: Entities | None) -> Found:
        """Each vertex as the box of one cell, with the label `4 * relation + kind`."""
        boxes, relations, scores = self.find(batch, threshold, entities)
        cells = torch.stack([boxes[:, VERTEX_ROWS], boxes[:, VERTEX_COLUMNS]], 2).flatten(0, 1)
        labels = (4 * relations[:, None] + torch.arange(4, device=boxes.device)).flatten()
        return Found(cells.repeat_interleave(2, dim=1), labels, scores.repeat_interleave(4))

    def types(self, tokens: Tensor, entities: Tensor) -> Tensor:
        if self.type_layer is None:
            return torch.full_like(entities[:, 0], NO_TYPE)
        return self.type_layer(tokens[entities].flatten(1)).argmax(1)

    def type_loss(self, tokens: Tensor, gold: Gold) -> Tensor:
        if self.type_layer is None:
            return tokens.new_zeros(())
        logits = self.type_layer(tokens[gold.entities].flatten(1)).float()
        return functional.cross_entropy(logits, gold.types, ignore_index=NO_TYPE, reduction="sum")
