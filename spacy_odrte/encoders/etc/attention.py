"""ETC's global-local attention with relative labels (Ainslie et al., 2020), for one document.

A node (the paper's global token) attends to all nodes and to the wordpieces that belong to it. A
piece (long token) attends to all nodes and to the pieces within a radius. For query i, key j and
their label r, the logit is `(q_i . k_j + q_i . A[r] + b[r]) / sqrt(head_width)`.
"""

from typing import NamedTuple, Self

import torch
from torch import Tensor, nn
from torch.nn import functional

from ...bridge.adam import FEATURE_GAIN

MAX_DISTANCE = 12
# Labels between two nodes. Labels 0 to 24 are relative positions.
UNRELATED, CONTAINED_IN, CONTAINS, TO_ANCHOR = 25, 26, 27, 28
# Labels between a node and a piece. Labels 2 to 31 say how the piece belongs to the node.
NO_MEMBER, ANCHORED = 0, 1
# Node-piece labels are shifted by this, so that the two kinds share no row of `A` or `b`.
MEMBERSHIP_OFFSET = 32
MASKED = LABEL_COUNT = 2 * MEMBERSHIP_OFFSET
# Pieces attend in blocks of this many, which makes the cost linear in the text.
BLOCK_SIZE = 384


def position_labels(rows: Tensor, columns: Tensor) -> Tensor:
    """Label each distance d = column - row as `min(d, 12)`, or `12 + min(-d, 12)` if d < 0."""
    distance = (columns - rows[:, None]).clamp(-MAX_DISTANCE, MAX_DISTANCE)
    return torch.where(distance < 0, MAX_DISTANCE - distance, distance)


class GraphLabels(NamedTuple):
    """The relative labels that tie one document's nodes to each other and to its pieces."""

    between_nodes: Tensor  # [nodes, nodes]
    memberships: Tensor  # [nodes, pieces]

    def with_anchors(self, count: int) -> Self:
        """Put BERT's [CLS] and [SEP] first, as anchor nodes that attend to the whole text."""
        between = functional.pad(self.between_nodes, (0, 0, count, 0), value=UNRELATED)
        return type(self)(
            functional.pad(between, (count, 0), value=TO_ANCHOR),
            functional.pad(self.memberships, (0, 0, count, 0), value=ANCHORED),
        )


class AttentionLabels(NamedTuple):
    """The label, or MASKED, for each query and key of one document."""

    node_rows: Tensor  # [nodes, nodes + pieces]
    piece_blocks: list[Tensor]  # [block's pieces, nodes + pieces near the block]
    radius: int

    @classmethod
    def build(cls, graph: GraphLabels, *, radius: int, hard_masking: bool) -> Self:
        between, memberships = graph
        shifted = memberships + MEMBERSHIP_OFFSET
        to_pieces = shifted.masked_fill((memberships == NO_MEMBER) & hard_masking, MASKED)
        places, blocks = torch.arange(shifted.shape[1], device=shifted.device), []
        for start in range(0, len(places), size := max(BLOCK_SIZE, radius)):
            rows = places[start : start + size]
            columns = places[max(0, start - radius) : start + size + radius]
            is_far = (columns - rows[:, None]).abs() > radius
            local = position_labels(rows, columns).masked_fill(is_far, MASKED)
            blocks.append(torch.cat([shifted[:, start : start + size].T, local], 1))
        return cls(torch.cat([between, to_pieces], 1), blocks, radius)


class RelativeTerm(nn.Module):
    """The label terms `A` and `b`. They start at zero, which keeps the pretrained attention."""

    def __init__(self, *, head_count: int, head_width: int) -> None:
        super().__init__()
        self.vectors = nn.Parameter(torch.zeros(head_count, head_width, LABEL_COUNT))
        self.biases = nn.Parameter(torch.zeros(head_count, 1, LABEL_COUNT))

    def forward(self, queries: Tensor, labels: Tensor) -> Tensor:
        """Map queries [heads, queries, head_width] to logit terms [heads, queries, keys]."""
        scale = queries.shape[2] ** -0.5
        table = FEATURE_GAIN * torch.baddbmm(self.biases, queries, self.vectors, alpha=scale)
        table = functional.pad(table, (0, 1), value=-torch.inf)
        return table.gather(2, labels.expand(len(table), -1, -1))


Term = RelativeTerm | None  # the text-only layers have no label terms


def attend_nodes(
    queries: Tensor, nodes: Tensor, pieces: Tensor, labels: AttentionLabels, term: Term
) -> Tensor:
    """Attend from the nodes, whose `queries` are [nodes, heads, head_width].

    `nodes` and `pieces` hold the keys and values: [rows, 2, heads, head_width].
    """
    return _attend(queries, torch.cat([nodes, pieces]), labels.node_rows, term, is_masked=False)


def attend_pieces(
    queries: Tensor, nodes: Tensor, pieces: Tensor, labels: AttentionLabels, term: Term
) -> Tensor:
    """Attend from each block of pieces to the nodes and to the pieces within the radius."""
    sizes, radius = list(map(len, labels.piece_blocks)), labels.radius
    blocks, results = pieces.split(sizes), []
    is_masked = len(pieces) > radius + 1
    for i, block_queries in enumerate(queries.split(sizes)):
        before = [block[-radius:] for block in blocks[max(0, i - 1) : i]]
        after = [block[:radius] for block in blocks[i + 1 : i + 2]]
        memory = torch.cat([nodes, *before, blocks[i], *after])
        results.append(_attend(block_queries, memory, labels.piece_blocks[i], term, is_masked))
    return torch.cat(results) if len(results) > 1 else results[0]


def _attend(queries: Tensor, memory: Tensor, labels: Tensor, term: Term, is_masked: bool) -> Tensor:
    """Compute attention. The mask is part of `term`; with no term it is used if `is_masked`."""
    queries, (keys, values) = queries.transpose(0, 1), memory.permute(1, 2, 0, 3)
    bias = term(queries, labels) if term else (labels != MASKED)[None] if is_masked else None
    scale = queries.shape[2] ** -0.5
    if bias is not None and bias.requires_grad:
        # The fused kernel gives no gradient for its mask, and its fallback is slower than this.
        mixed = bias.baddbmm_(queries, keys.mT, alpha=scale).softmax(2) @ values
    elif bias is None and queries.requires_grad and queries.is_cpu:
        mixed = (scale * queries @ keys.mT).softmax(2) @ values  # the fused backward is slower
    else:
        mask = None if bias is None else bias[None]
        mixed = functional.scaled_dot_product_attention(
            queries[None], keys[None], values[None], mask
        )[0]
    return mixed.transpose(0, 1)
