"""OD-RTE as published (Ning et al., 2023): every cell is tagged, and walks join the vertices."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from ..runtime.ragged import pairs_within, starts_of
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
    PairLayer,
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
        """Equation 2: all of a window's relations, and random others up to the sample size."""
        priority = torch.rand(len(self.biases), device=positive.device).index_fill(0, positive, 2)
        count = min(len(priority), max(self.sampled_relations, len(positive.unique())))
        return priority.topk(count).indices.sort().values

    def loss(self, batch: Batch, gold: Gold) -> Tensor:
        """Equations 10 to 14. The type classifier only reads the encoder, which it leaves alone."""
        tokens, lengths, _ = batch
        self._folded = None
        projected = self.pair.project(tokens)
        windows = torch.repeat_interleave(lengths)[gold.boxes[:, 0]]
        samples = [self.sample_relations(gold.relations[windows == w]) for w in range(len(lengths))]
        weights = self.fold(torch.cat(samples)).split([len(sample) for sample in samples])
        total = self.type_loss(tokens.detach(), gold)
        for window, start in enumerate(starts_of(lengths).tolist()):
            rows, columns = pairs_within(lengths[window : window + 1])
            hidden = self.pair(projected, rows + start, columns + start).relu_()
            sample, length = samples[window], int(lengths[window])
            logits = functional.linear(
                hidden, weights[window].flatten(0, 1), self.biases[sample].flatten()
            ).view(length, length, len(sample), 4)
            boxes = gold.boxes[windows == window] - start
            slots = torch.searchsorted(sample, gold.relations[windows == window])
            region_logits = self.region(hidden).view(length, length)
            total = (
                total
                + _mean_loss(logits, vertex_targets(boxes, slots, length, len(sample)))
                + self.region_weight * _mean_loss(region_logits, region_targets(boxes, length))
            )
        return total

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
