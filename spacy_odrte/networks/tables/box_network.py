"""The tuned network: an entity table prunes the cells, and a box is scored as a whole."""

import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from ...bridge.adam import FEATURE_GAIN
from ...ragged import best_within, enumerate_items, pairs_within, starts_of
from ..pairs import PairLayer
from . import overlaps as rivals
from .lexicon import CLASS_COUNT, Lexicon
from .network import (
    MAX_RELATIONS_PER_PAIR,
    MAX_TRIPLES_PER_TOKEN,
    VERTEX_COLUMNS,
    VERTEX_ROWS,
    Batch,
    Entities,
    Found,
    Gold,
    TableNetwork,
    Writing,
)

BOXES_AT_ONCE = 2048
# A window keeps its best entities: one for each token, and these few more for nested ones.
SPARE_ENTITIES = 4
INITIAL_ENTITY_BIAS = -4.0
JOIN_COUNT = 4


class BoxNetwork(TableNetwork):
    """A triple scores `P(head) P(tail) P(relation | head, tail)`.

    `P(entity)` is cell (first, last) of one more table. `P(relation | head, tail)` adds the logits
    of the box's four vertices in that relation's table, each of which also sees the max-pooled
    words between head and tail. Only boxes whose two entities pass the threshold can pass it
    themselves, so pruning the other cells changes no result.
    """

    threshold_only_filters = True

    def __init__(
        self,
        *,
        input_width: int,
        relation_count: int,
        type_count: int,
        pair_width: int,
        entity_width: int,
        context_width: int,
        dropout: float,
        uses_lexicon: bool = False,
        lexicon_size: int = 0,
        suppression: float = 0.0,
        reads_joins: bool = False,
    ) -> None:
        super().__init__(input_width=input_width, type_count=type_count)
        self.dropout = nn.Dropout(dropout)
        self.entity_pair = PairLayer(input_width=input_width, width=entity_width, distances=True)
        self.entity_output = nn.Linear(entity_width, 1)
        self.pair = PairLayer(input_width=input_width, width=pair_width, distances=True)
        self.context_input = nn.Linear(input_width, context_width)
        self.context_output = nn.Linear(context_width, pair_width)
        self.vertex_output = nn.Linear(4 * pair_width, relation_count)
        # Starting near the share of positives saves the first epoch.
        nn.init.constant_(self.entity_output.bias, INITIAL_ENTITY_BIAS)
        nn.init.constant_(self.vertex_output.bias, -math.log(relation_count) - 1.5)
        nn.init.normal_(self.vertex_output.weight, std=0.005)
        self.uses_lexicon = uses_lexicon
        self.suppression = suppression
        self.lexicon: Lexicon | None = None
        if lexicon_size:
            self._take_lexicon(Lexicon(lexicon_size))
        self.joins: nn.Embedding | None = None
        if reads_joins:
            self._read_joins()

    def _read_joins(self) -> None:
        zeros = self.entity_output.weight.new_zeros(JOIN_COUNT, self.entity_pair.row.in_features)
        self.joins = nn.Embedding.from_pretrained(zeros, freeze=False, padding_idx=0)

    def _take_lexicon(self, lexicon: Lexicon) -> None:
        self.lexicon = lexicon
        weight = self.entity_output.weight
        self.class_hidden = nn.Parameter(weight.new_zeros(CLASS_COUNT, weight.shape[1]))
        # The last of these is added to every span, so that unknown ones can move as quickly.
        self.class_logits = nn.Parameter(weight.new_zeros(CLASS_COUNT + 1))

    def adapt(self, lengths: Tensor, writing: Writing, gold: Gold) -> dict[str, Any]:
        self.suppression = rivals.suppression_for(gold, len(writing.words))
        if self.uses_lexicon and len(gold.entities):
            self._take_lexicon(Lexicon.count(writing.words, lengths, gold.entities))
        if writing.joins.any():
            self._read_joins()
        return {
            "lexicon_size": 0 if self.lexicon is None else len(self.lexicon.keys),
            "suppression": self.suppression,
            "reads_joins": self.joins is not None,
        }

    def entity_table(self, batch: Batch, gold: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """Every span of every window as [spans, 2], sorted, and their logits."""
        tokens, lengths, writing = batch
        if self.joins is not None:
            tokens = tokens + FEATURE_GAIN * self.joins(writing.joins)
        window, place = enumerate_items(lengths)
        first, width = enumerate_items(lengths[window] - place)
        spans = torch.stack([first, first + width], 1)
        hidden = self.entity_pair(self.entity_pair.project(tokens), first, first + width)
        if self.lexicon is None:
            return spans, self.entity_output(hidden.relu_())[:, 0].float()
        listed, classes = self.lexicon(writing.words, lengths, spans, gold)
        hidden = hidden.index_add_(0, listed, self.class_hidden[classes].to(hidden.dtype))
        logits = self.entity_output(hidden.relu_())[:, 0].float()
        logits = logits + FEATURE_GAIN * self.class_logits[-1]
        return spans, logits.index_add(0, listed, FEATURE_GAIN * self.class_logits[classes])

    def project(self, tokens: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        return *self.pair.project(tokens), self.context_input(tokens).float()

    def box_logits(self, projected: tuple[Tensor, Tensor, Tensor], boxes: Tensor) -> Tensor:
        """Returns [boxes, relations]."""
        rows, columns = boxes[:, VERTEX_ROWS].flatten(), boxes[:, VERTEX_COLUMNS].flatten()
        vertices = self.pair(projected[:2], rows, columns).unflatten(0, (-1, 4))
        gap_start = boxes[:, 1::2].amin(1) + 1
        gap_lengths = (boxes[:, ::2].amax(1) - gap_start).clamp(min=0)
        box, place = enumerate_items(gap_lengths)
        between = functional.embedding_bag(
            gap_start[box] + place, projected[2], starts_of(gap_lengths), mode="max"
        )
        hidden = (vertices + self.context_output(between)[:, None]).relu_()
        return self.vertex_output(hidden.flatten(1)).float()

    def loss(self, batch: Batch, gold: Gold) -> Tensor:
        """Cross-entropy, summed over all spans and over all ordered pairs of gold entities."""
        tokens, lengths, size = self.dropout(batch.tokens), batch.lengths, len(batch.tokens)
        spans, logits = self.entity_table(batch._replace(tokens=tokens), gold.entities)
        targets = torch.zeros_like(logits)
        targets[_find_pairs(spans, gold.entities, size)] = 1
        total = _summed_loss(logits, targets) + self.type_loss(tokens, gold)
        if len(gold.entities):
            pairs = _entity_pairs(gold.entities, lengths)
            logits = self.box_logits(self.project(tokens), gold.entities[pairs].flatten(1))
            related = _find_pairs(gold.entities, gold.boxes.reshape(-1, 2), size).view(-1, 2)
            targets = torch.zeros_like(logits)
            targets[_find_pairs(pairs, related, len(gold.entities)), gold.relations] = 1
            total = total + _summed_loss(logits, targets)
        return total

    def find_entities(self, batch: Batch, threshold: float) -> Entities:
        spans, logits = self.entity_table(batch)
        chances, lengths = logits.sigmoid(), batch.lengths
        likely = (chances > threshold).nonzero()[:, 0]
        window = torch.repeat_interleave(lengths)[spans[likely, 0]]
        likely = likely[best_within(chances[likely], window, lengths + SPARE_ENTITIES)]
        return Entities(spans[likely], chances[likely])

    def find(self, batch: Batch, threshold: float, entities: Entities | None) -> Found:
        tokens, lengths, _ = batch
        assert entities is not None
        spans, chances = entities
        pairs = _entity_pairs(spans, lengths)
        heads, tails = pairs.T
        # An entity paired with itself has to be found only once.
        priors = chances[heads] * torch.where(heads == tails, 1, chances[tails])
        possible = (priors > threshold).nonzero()[:, 0]
        parts = [Found(spans.new_zeros(0, 4), spans.new_zeros(0), chances.new_zeros(0))]
        if len(possible):
            projected = self.project(tokens)
            for chunk in possible.split(BOXES_AT_ONCE):
                boxes = spans[pairs[chunk]].flatten(1)
                scores = self.box_logits(projected, boxes).sigmoid() * priors[chunk, None]
                scores, relations = scores.topk(min(scores.shape[1], MAX_RELATIONS_PER_PAIR))
                box, rank = (scores > threshold).nonzero().T
                parts.append(Found(boxes[box], relations[box, rank], scores[box, rank]))
        found = Found.join(parts).best(lengths, MAX_TRIPLES_PER_TOKEN)
        return rivals.suppress(found, len(tokens), self.suppression)


def _entity_pairs(entities: Tensor, lengths: Tensor) -> Tensor:
    """[pairs, 2] indices into sorted `entities`: each with each of its window, itself included."""
    window = torch.repeat_interleave(lengths)[entities[:, 0]]
    return torch.stack(pairs_within(torch.bincount(window, minlength=len(lengths))), 1)


def _find_pairs(table: Tensor, pairs: Tensor, size: int) -> Tensor:
    """The place of each of `pairs` in a sorted [rows, 2] table of numbers below `size`."""
    return torch.searchsorted(table[:, 0] * size + table[:, 1], pairs[:, 0] * size + pairs[:, 1])


def _summed_loss(logits: Tensor, targets: Tensor) -> Tensor:
    return functional.binary_cross_entropy_with_logits(logits, targets, reduction="sum")
