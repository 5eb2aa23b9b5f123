"""The network of `odrte`: from word vectors to vertex tables, and from those to triples."""

from collections.abc import Mapping
from typing import Any, Literal

import torch
from torch import Tensor, nn
from torch.nn import functional

from ...ragged import pairs_within
from ..outputs import insert_outputs
from ..spans import NO_TYPE, find_pairs, pair_keys, span_loss
from . import losses, overlaps, walks
from .entities import EntityTable
from .migration import FORMAT, upgrade_weights
from .tensors import Batch, Boxes, Candidates, Gold, vertices_of
from .vertices import Projections, VertexTables

Decoder = Literal["boxes", walks.Decoder]
CELLS_AT_ONCE = 2048
# Caps on a window's output, which only an untrained model or a threshold near 0 reaches.
MAX_TRIPLES_PER_WORD = 4
MAX_RELATIONS_PER_PAIR = 16
# The weight of the loss on single vertices, beside those on entities and on whole boxes.
VERTEX_WEIGHT = 0.15


class TableNetwork(nn.Module):
    """Predicts a vertex table for each relation, and decodes triples from the tables.

    With an `entity_width`, an entity table proposes candidate spans, and only the cells at their
    first and last words are computed. Without one, every cell is computed, as in the paper.
    The arguments from `format` on are decided by the training data, and are saved with the weights.
    """

    def __init__(
        self,
        *,
        pair_width: int,
        entity_width: int,
        context_width: int,
        factored: bool,
        dropout: float,
        wrong_spans: float,
        sampled_relations: int | None,
        region_weight: float,
        decoder: Decoder,
        format: int = 2,
        input_width: int,
        relation_count: int,
        type_count: int,
        lexicon_size: int = 0,
        reads_joins: bool = False,
        suppression: float = 0.0,
    ) -> None:
        super().__init__()
        self.wrong_spans, self.sampled_relations = wrong_spans, sampled_relations
        self.region_weight, self.decoder, self.suppression = region_weight, decoder, suppression
        # Networks saved before format 3 were trained to score whole boxes. See `_box_logits`.
        self.is_legacy = format < FORMAT and entity_width > 0
        self.dropout = nn.Dropout(dropout)
        self.entities = None
        if entity_width:
            self.entities = EntityTable(
                input_width=input_width,
                width=entity_width,
                lexicon_size=lexicon_size,
                reads_joins=reads_joins,
            )
        self.tables = VertexTables(
            input_width=input_width,
            width=pair_width,
            context_width=context_width,
            relation_count=relation_count,
            factored=factored,
        )
        self.region = nn.Linear(pair_width, 1)
        self.type_layer = nn.Linear(2 * input_width, type_count) if type_count else None

    @property
    def threshold_only_filters(self) -> bool:
        """Whether a higher threshold only removes triples, so that one pass can try them all."""
        return self.decoder == "boxes"

    def add_relations(self, count: int) -> None:
        self.tables.add_relations(count)

    def add_types(self, count: int, existing: int) -> None:
        if self.type_layer is None:
            self.type_layer = nn.Linear(2 * self.tables.pair.row.in_features, count)
        else:
            insert_outputs(self.type_layer, existing, count)

    def load_state_dict(self, state_dict: Mapping[str, Any], *args: Any, **kwargs: Any) -> Any:
        weights = upgrade_weights(state_dict, self.state_dict())
        return super().load_state_dict(weights, *args, **kwargs)

    def forward(self, batch: Batch, threshold: float) -> tuple[Boxes, Candidates | None]:
        """Return the triples that score above `threshold`, and the candidates considered."""
        candidates = self.find_candidates(batch, threshold)
        if self.decoder == "boxes":
            assert candidates is not None
            triples = self._score_boxes(batch, candidates, threshold)
        else:
            vertices = self.find_vertices(batch, candidates, threshold)
            triples = walks.decode(vertices, len(batch.vectors), self.decoder)
            if candidates is not None:
                triples = _apply_candidates(triples, candidates, threshold)
        triples = triples.best(batch.lengths, MAX_TRIPLES_PER_WORD)
        return overlaps.suppress(triples, len(batch.vectors), self.suppression), candidates

    def find_candidates(self, batch: Batch, threshold: float) -> Candidates | None:
        """Return the spans that may be heads and tails, or None if any span may be."""
        # A legacy network keeps its results by trusting the user's entities, as it always did.
        if batch.entities is not None and (self.entities is None or self.is_legacy):
            return Candidates(batch.entities, batch.vectors.new_ones(len(batch.entities)))
        return None if self.entities is None else self.entities.candidates(batch, threshold)

    def find_vertices(self, batch: Batch, candidates: Candidates | None, threshold: float) -> Boxes:
        """Return the vertices that score above `threshold`, in the cells that are not pruned."""
        parts, words = [Boxes.empty(batch.lengths.device)], self._project(batch)
        spans = None if candidates is None else candidates.spans
        for cells in _cells_at(spans, batch.lengths).split(CELLS_AT_ONCE):
            scores = self.tables(words, cells).flatten(1).sigmoid()
            fired = (scores.amax(1) > threshold).nonzero()[:, 0]
            boxes = cells[fired].repeat_interleave(2, dim=1)
            parts.append(_top_labels(boxes, scores[fired], threshold, 4 * MAX_RELATIONS_PER_PAIR))
        return Boxes.join(parts).best(batch.lengths, 4 * MAX_TRIPLES_PER_WORD)

    def _score_boxes(self, batch: Batch, candidates: Candidates, threshold: float) -> Boxes:
        """Score each box as `P(head) P(tail)` times the geometric mean of its vertices.

        A product passes the threshold only if each factor does, so unlikely boxes are skipped.
        """
        pairs = _pairs_of(candidates.spans, batch.lengths)
        priors = _pair_probabilities(candidates, pairs)
        parts = [Boxes.empty(pairs.device)]
        if len(possible := (priors > threshold).nonzero()[:, 0]):
            words = self._project(batch)
            for chunk in possible.split(CELLS_AT_ONCE):
                boxes = candidates.spans[pairs[chunk]].flatten(1)
                vertices = functional.logsigmoid(self._box_logits(words, boxes)).mean(1).exp()
                scores = vertices * priors[chunk, None]
                parts.append(_top_labels(boxes, scores, threshold, MAX_RELATIONS_PER_PAIR))
        return Boxes.join(parts)

    def _project(self, batch: Batch) -> Projections:
        if self.entities is None or self.is_legacy:
            return self.tables.project(batch.vectors)
        return self.tables.project(self.entities.with_joins(batch))

    def _box_logits(self, words: Projections, boxes: Tensor) -> Tensor:
        """Look up each box's four vertices in the tables. Returns [boxes, 4, relations]."""
        vertices, kinds = vertices_of(boxes), torch.arange(4, device=boxes.device)
        if self.is_legacy:
            # All four vertices see the words between head and tail, and only their mean counts.
            gaps = torch.stack([boxes[:, 1::2].amin(1), boxes[:, ::2].amax(1)], 1)
            logits = self.tables(words, vertices.flatten(0, 1), gaps.repeat_interleave(4, dim=0))
            return logits.unflatten(0, (-1, 4)).diagonal(dim1=1, dim2=3).mean(2)[:, None]
        keys, index = pair_keys(vertices).unique(return_inverse=True)
        cells = torch.stack([keys >> 32, keys & 0xFFFFFFFF], 1)
        return self.tables(words, cells)[index, :, kinds]

    def types(self, vectors: Tensor, spans: Tensor) -> Tensor:
        """Return the type of each of [spans, 2], judged from its first and last word."""
        if self.type_layer is None:
            return torch.full_like(spans[:, 0], NO_TYPE)
        return self.type_layer(vectors[spans].flatten(1)).argmax(1)

    def loss(self, batch: Batch, gold: Gold) -> Tensor:
        """Return the loss of the entity table, the vertex tables and the types, for a batch."""
        entities = batch.entities
        assert entities is not None
        batch = batch._replace(vectors=self.dropout(batch.vectors))
        words = self._project(batch)
        if self.entities is None:
            # The paper predicts no types, so they must not change what its encoder learns.
            types = self._type_loss(batch.vectors.detach(), entities, gold)
            return types + self._vertex_loss(words, batch.lengths, None, gold)
        spans, logits = self.entities(batch)
        total = span_loss(spans, logits, entities) + self._type_loss(batch.vectors, entities, gold)
        total = total + self._box_loss(words, batch.lengths, entities, gold)
        if self.is_legacy:
            return total
        # The tables also see the mistakes that the entity table is likeliest to make.
        logits = logits.index_fill(0, find_pairs(spans, entities), -torch.inf)
        wrong = losses.sample_spans(spans, logits, batch.lengths, self.wrong_spans)
        seen = torch.cat([entities, wrong])
        return total + VERTEX_WEIGHT * self._vertex_loss(words, batch.lengths, seen, gold)

    def _vertex_loss(
        self, words: Projections, lengths: Tensor, spans: Tensor | None, gold: Gold
    ) -> Tensor:
        """Return the vertex loss: summed at the cells of `spans`, or a mean over all cells.

        The latter is the paper's equations 10 to 14.
        """
        cells = _cells_at(spans, lengths)
        if not len(cells):
            return words.ends[0].new_zeros(())
        windows, states = (
            torch.repeat_interleave(lengths)[cells[:, 0]],
            self.tables.states(words, cells),
        )
        by_cell, logit_counts = losses.vertex_losses(
            self.tables, states, cells, windows, gold, self.sampled_relations
        )
        if spans is None:
            by_cell = by_cell / logit_counts
        if self.region_weight:
            logits, targets = self.region(states)[:, 0], losses.region_targets(cells, gold.boxes)
            by_cell = by_cell + self.region_weight * losses.cross_entropy(logits, targets)
        return (by_cell / lengths[windows] ** 2 if spans is None else by_cell).sum()

    def _box_loss(self, words: Projections, lengths: Tensor, spans: Tensor, gold: Gold) -> Tensor:
        """Return the loss of each box between gold entities, judged by its vertices' mean logit."""
        pairs = _pairs_of(spans, lengths)
        logits = self._box_logits(words, spans[pairs].flatten(1)).mean(1)
        targets = torch.zeros_like(logits)
        related = find_pairs(spans, gold.boxes.view(-1, 2, 2))
        targets[find_pairs(pairs, related), gold.relations] = 1
        windows = torch.repeat_interleave(lengths)[spans[pairs[:, 0], 0]]
        return losses.annotated_only(losses.cross_entropy(logits, targets), windows, gold).sum()

    def _type_loss(self, vectors: Tensor, spans: Tensor, gold: Gold) -> Tensor:
        if self.type_layer is None:
            return vectors.new_zeros(())
        logits = self.type_layer(vectors[spans].flatten(1)).float()
        return functional.cross_entropy(logits, gold.types, ignore_index=NO_TYPE, reduction="sum")


def _pairs_of(spans: Tensor, lengths: Tensor) -> Tensor:
    """Return all ordered pairs of sorted `spans` in one window, self-pairs too, as indices."""
    window = torch.repeat_interleave(lengths)[spans[:, 0]]
    return torch.stack(pairs_within(torch.bincount(window, minlength=len(lengths))), 1)


def _cells_at(spans: Tensor | None, lengths: Tensor) -> Tensor:
    """Return the sorted cells whose row and column each begin or end a span, or else all cells."""
    if spans is None:
        return torch.stack(pairs_within(lengths), 1)
    edges = spans.unique()
    return edges[_pairs_of(edges[:, None], lengths)]


def _pair_probabilities(candidates: Candidates, pairs: Tensor) -> Tensor:
    heads, tails = candidates.probabilities[pairs].T
    # An entity that is paired with itself has to be found only once.
    return torch.where(pairs[:, 0] == pairs[:, 1], heads, heads * tails)


def _apply_candidates(triples: Boxes, candidates: Candidates, threshold: float) -> Boxes:
    """Keep the triples that join two candidates, and multiply in their probabilities."""
    ends = triples.boxes.view(-1, 2, 2)
    triples = triples.select(torch.isin(pair_keys(ends), pair_keys(candidates.spans)).all(1))
    pairs = find_pairs(candidates.spans, triples.boxes.view(-1, 2, 2))
    scores = triples.scores * _pair_probabilities(candidates, pairs)
    return triples._replace(scores=scores).select(scores > threshold)


def _top_labels(boxes: Tensor, scores: Tensor, threshold: float, limit: int) -> Boxes:
    """Pick from [boxes, labels] scores those above `threshold`, at most `limit` for a box."""
    scores, labels = scores.topk(min(scores.shape[1], limit))
    box, rank = (scores > threshold).nonzero().T
    return Boxes(boxes[box], labels[box, rank], scores[box, rank])
