"""ETC's global-local attention with relative labels (Ainslie et al., 2020), for one document.

A node, or global token, attends to all nodes and to its own pieces. A piece, or long token,
attends to all nodes and to the pieces within a radius. For query i, key j and their label r the
logit is `(q_i . k_j + q_i . A[r] + b[r]) / sqrt(head_width)`.
"""

from typing import NamedTuple, Self

import torch
from torch import Tensor, nn
from torch.nn import functional

from ...bridge.adam import FEATURE_GAIN

MAX_DISTANCE = 12
# Between two nodes, after the labels of relative position.
UNRELATED, CONTAINED_IN, CONTAINS, TO_ANCHOR = 25, 26, 27, 28
# Between a node and a piece. Those from 2 to 31 say how the piece belongs to the node.
NO_MEMBER, ANCHORED = 0, 1
# The thesis numbers both kinds from 0. Here they get rows of their own in `A` and `b`.
ACROSS = 32
MASKED = LABEL_COUNT = 2 * ACROSS
# Pieces attend in blocks of this many, which makes the cost linear in the text.
BLOCK_SIZE = 384


def position_labels(rows: Tensor, columns: Tensor) -> Tensor:
    """For d = column - row: 0, `min(d, 12)` to the right and `12 + min(-d, 12)` to the left."""
    distance = (columns - rows[:, None]).clamp(-MAX_DISTANCE, MAX_DISTANCE)
    return torch.where(distance < 0, MAX_DISTANCE - distance, distance)


class GraphLabels(NamedTuple):
    """The labels that tie one document's nodes to each other and to its text."""

    between_nodes: Tensor  # [nodes, nodes]
    memberships: Tensor  # [nodes, pieces]

    def with_anchors(self, count: int) -> Self:
        """Anchors are BERT's [CLS] and [SEP]. They come first, and see the whole text."""
        between = functional.pad(self.between_nodes, (0, 0, count, 0), value=UNRELATED)
        return type(self)(
            functional.pad(between, (count, 0), value=TO_ANCHOR),
            functional.pad(self.memberships, (0, 0, count, 0), value=ANCHORED),
        )


class AttentionLabels(NamedTuple):
    """The label of each query and key, or MASKED. Keys are the nodes and then some pieces."""

    node_rows: Tensor
    piece_blocks: list[Tensor]
    radius: int

    @classmethod
    def build(cls, structure: GraphLabels, *, radius: int, hard_masking: bool) -> Self:
        between, memberships = structure
        across = memberships + ACROSS
        to_pieces = across.masked_fill(memberships == NO_MEMBER, MASKED) if hard_masking else across
        places, blocks = torch.arange(across.shape[1], device=across.device), []
        for start in range(0, len(places), size := max(BLOCK_SIZE, radius)):
            rows = places[start : start + size]
            columns = places[max(0, start - radius) : start + size + radius]
            is_far = (columns - rows[:, None]).abs() > radius
            local = position_labels(rows, columns).masked_fill(is_far, MASKED)
            blocks.append(torch.cat([across[:, start : start + size].T, local], 1))
        return cls(torch.cat([between, to_pieces], 1), blocks, radius)


class RelativeTerm(nn.Module):
    """`A` and `b`. At zero, as they start, they leave the pretrained attention as it is."""

    def __init__(self, *, head_count: int, head_width: int) -> None:
        super().__init__()
        self.vectors = nn.Parameter(torch.zeros(head_count, head_width, LABEL_COUNT))
        self.biases = nn.Parameter(torch.zeros(head_count, 1, LABEL_COUNT))

    def forward(self, queries: Tensor, labels: Tensor) -> Tensor:
        """From [heads, queries, head_width], what to add to the logits: [heads, queries, keys]."""
        scale = queries.shape[2] ** -0.5
        table = FEATURE_GAIN * torch.baddbmm(self.biases, queries, self.vectors, alpha=scale)
        table = functional.pad(table, (0, 1), value=-torch.inf)
        return table.gather(2, labels.expand(len(table), -1, -1))


def attend_nodes(
    queries: Tensor, nodes: Tensor, pieces: Tensor, plan: AttentionLabels, term: RelativeTerm | None
) -> Tensor:
    """`queries` are [nodes, heads, head_width], and the others [rows, key or value, ...]."""
    return _attend(queries, torch.cat([nodes, pieces]), plan.node_rows, term, is_masked=False)


def attend_pieces(
    queries: Tensor, nodes: Tensor, pieces: Tensor, plan: AttentionLabels, term: RelativeTerm | None
) -> Tensor:
    sizes, radius = list(map(len, plan.piece_blocks)), plan.radius
    blocks, results = pieces.split(sizes), []
    for i, (own, labels) in enumerate(zip(queries.split(sizes), plan.piece_blocks, strict=True)):
        before = [block[-radius:] for block in blocks[max(0, i - 1) : i]]
        after = [block[:radius] for block in blocks[i + 1 : i + 2]]
        memory = torch.cat([nodes, *before, blocks[i], *after])
        results.append(_attend(own, memory, labels, term, is_masked=len(pieces) > radius + 1))
    return torch.cat(results) if len(results) > 1 else results[0]


def _attend(
    queries: Tensor, memory: Tensor, labels: Tensor, term: RelativeTerm | None, *, is_masked: bool
) -> Tensor:
    """`is_masked` says whether a mask is needed where there is no relative term to carry it."""
    queries, (keys, values) = queries.transpose(0, 1), memory.permute(1, 2, 0, 3)
    added = term(queries, labels) if term else (labels != MASKED)[None] if is_masked else None
    scale = queries.shape[2] ** -0.5
    if added is not None and added.requires_grad:
        # The fused kernel gives no gradient for its mask, and its fallback is slower than this.
        mixed = added.baddbmm_(queries, keys.mT, alpha=scale).softmax(2) @ values
    elif added is None and queries.requires_grad and queries.is_cpu:
        mixed = (scale * queries @ keys.mT).softmax(2) @ values  # its backward pass is faster
    else:
        mask = None if added is None else added[None]
        mixed = functional.scaled_dot_product_attention(
            queries[None], keys[None], values[None], mask
        )[0]
    return mixed.transpose(0, 1)
