"""OD-RTE as published (Ning et al., 2023): every cell is tagged, and walks join the vertices."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from ...ragged import pairs_within, starts_of
from ..pairs import PairLayer
from . import walks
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
)

CELLS_AT_ONCE = 2048
# Nearly every cell is negative; starting there saves the epochs spent on learning just that.
INITIAL_BIAS = -7.0


class VertexNetwork(TableNetwork):
    """Vertex V of relation r at a cell scores `sigmoid(W_r W_V h + b_rV)` (equations 4 to 7)."""

    def __init__(
        self,
        *,
        input_width: int,
        relation_count: int,
        type_count: int,
        pair_width: int,
        sampled_relations: int | None,
        region_weight: float,
        decoder: walks.Decoder,
    ) -> None:
        super().__init__(input_width=input_width, type_count=type_count)
        self.sampled_relations = sampled_relations or relation_count
        self.region_weight = region_weight
        self.decoder = decoder
        self.pair = PairLayer(input_width=input_width, width=pair_width, distances=False)
        bound = pair_width**-0.5
        self.vertex_weights = nn.Parameter(
            torch.empty(4, pair_width, pair_width).uniform_(-bound, bound)
        )
        self.relation_weights = nn.Parameter(
            torch.empty(relation_count, pair_width).uniform_(-bound, bound)
        )
        self.biases = nn.Parameter(torch.full((relation_count, 4), INITIAL_BIAS))
        self.region = nn.Linear(pair_width, 1)
        self._folded: Tensor | None = None

    def fold(self, relations: Tensor | slice) -> Tensor:
        """`W_r W_V` as [relations, 4, pair_width], so that no cell pays for `W_V`."""
        return (self.relation_weights[relations] @ self.vertex_weights).transpose(0, 1)

    def sample_relations(self, positive: Tensor) -> Tensor:
        """Equation 2: all of a window's relations, and random others up to the sample size.

        Takes and returns a [windows, relations] mask.
        """
        priority = torch.rand(positive.shape, device=positive.device) + positive
        ranks = priority.argsort(descending=True).argsort()
        return positive | (ranks < self.sampled_relations)

    def loss(self, batch: Batch, gold: Gold) -> Tensor:
        """Equations 10 to 14. The type classifier only reads the encoder, which it leaves alone."""
        tokens, lengths, _ = batch
        self._folded = None
        windows = torch.repeat_interleave(lengths)[gold.boxes[:, 0]]
        positive = tokens.new_zeros(len(lengths), len(self.biases), dtype=torch.bool)
        positive[windows, gold.relations] = True
        sampled = self.sample_relations(positive)
        relations, slots = sampled.nonzero()[:, 1], sampled.cumsum(1)[windows, gold.relations] - 1
        # All sizes come to the host at once, so that a GPU waits for no single window.
        counts = torch.stack([lengths, sampled.sum(1), windows.bincount(minlength=len(lengths))])
        token_counts, relation_counts, triple_counts = counts.tolist()
        boxes = gold.boxes - starts_of(lengths)[windows, None]
        total = self.type_loss(tokens.detach(), gold)
        for window in zip(
            *(each.split(token_counts) for each in self.pair.project(tokens)),
            *(
                each.split(relation_counts)
                for each in (self.fold(relations), self.biases[relations])
            ),
            *(each.split(triple_counts) for each in (boxes, slots)),
            strict=True,
        ):
            total = total + self._window_loss(*window)
        return total

    def _window_loss(
        self,
        rows: Tensor,
        columns: Tensor,
        weights: Tensor,
        biases: Tensor,
        boxes: Tensor,
        slots: Tensor,
    ) -> Tensor:
        hidden, length = (rows[:, None] + columns).relu_(), len(rows)
        logits = functional.linear(hidden, weights.flatten(0, 1), biases.flatten())
        vertices = _mean_loss(logits, vertex_targets(boxes, slots, length, len(weights)).flatten(2))
        region = _mean_loss(self.region(hidden)[..., 0], region_targets(boxes, length))
        return vertices + self.region_weight * region

    def find_vertices(self, batch: Batch, threshold: float, entities: Entities | None) -> Found:
        tokens, lengths, _ = batch
        folded = self._folded
        if folded is None:
            folded = self.fold(slice(None)).flatten(0, 1).detach().float()
        if self.biases.grad is None:  # otherwise an update is about to outdate it
            self._folded = folded
        projected = self.pair.project(tokens)
        parts: list[Found] = []
        for cells in torch.stack(pairs_within(lengths), 1).split(CELLS_AT_ONCE):
            hidden = self.pair(projected, cells[:, 0], cells[:, 1]).relu_()
            scores = functional.linear(hidden, folded, self.biases.flatten()).float().sigmoid()
            # A cell keeps its best labels only, which matters just when nearly all of them fire.
            fired = (scores.amax(1) > threshold).nonzero()[:, 0]
            scores, labels = scores[fired].topk(min(scores.shape[1], 4 * MAX_RELATIONS_PER_PAIR))
            cell, rank = (scores > threshold).nonzero().T
            boxes = cells[fired[cell]].repeat_interleave(2, dim=1)
            parts.append(Found(boxes, labels[cell, rank], scores[cell, rank]))
        return Found.join(parts).best(lengths, 4 * MAX_TRIPLES_PER_TOKEN)

    def find(self, batch: Batch, threshold: float, entities: Entities | None) -> Found:
        tokens, lengths, _ = batch
        found = walks.decode(self.find_vertices(batch, threshold, None), len(tokens), self.decoder)
        if entities is not None:
            ends, size = found.boxes.view(-1, 2, 2), len(tokens)
            allowed = entities.spans[:, 0] * size + entities.spans[:, 1]
            kept = torch.isin(ends[..., 0] * size + ends[..., 1], allowed).all(1)
            found = found.select(kept)
        return found.best(lengths, MAX_TRIPLES_PER_TOKEN)


def vertex_targets(boxes: Tensor, relations: Tensor, length: int, relation_count: int) -> Tensor:
    """[length, length, relation_count, 4], with ones at each box's four vertices."""
    targets = torch.zeros(length, length, relation_count, 4, device=boxes.device)
    kinds = torch.arange(4, device=boxes.device)
    targets[boxes[:, VERTEX_ROWS], boxes[:, VERTEX_COLUMNS], relations[:, None], kinds] = 1
    return targets


def region_targets(boxes: Tensor, length: int) -> Tensor:
    """[length, length], with ones inside any box, as the paper's Figure 2 draws it."""
    position = torch.arange(length, device=boxes.device)
    inside = ((boxes[:, ::2, None] <= position) & (position <= boxes[:, 1::2, None])).float()
    return (inside[:, 0].T @ inside[:, 1] > 0).float()


def _mean_loss(logits: Tensor, targets: Tensor) -> Tensor:
    return functional.binary_cross_entropy_with_logits(logits.float(), targets)
