"""The Extended Transformer Construction: a text's pieces and a graph's nodes, encoded together.

A batch is one matrix: the nodes of all its documents, and then all their pieces.
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from ...bridge.adam import FEATURE_GAIN
from ...ragged import enumerate_items
from ..activation import Gelu
from ..transformer import SHAPE_COUNT
from .attention import (
    ACROSS,
    NO_MEMBER,
    UNRELATED,
    AttentionLabels,
    GraphLabels,
    RelativeTerm,
    attend_nodes,
    attend_pieces,
)


class EncoderShape(NamedTuple):
    """What a pretrained encoder decides."""

    vocabulary_size: int
    position_count: int
    layer_count: int
    width: int
    head_count: int
    inner_width: int
    epsilon: float


class PieceBatch(NamedTuple):
    ids: Tensor  # [pieces], the documents end to end
    shapes: Tensor  # [pieces], see `Pieces`
    lengths: list[int]  # of each document
    opening: list[int]  # the ids that BERT puts before a text
    closing: list[int]


class TextStates(NamedTuple):
    """The states below the layer at which the graph's nodes enter."""

    anchors: Tensor  # [documents, anchors, width]
    pieces: Tensor  # [pieces, width]


class Encoding(NamedTuple):
    """One document's last states, and the last layer's queries and keys among its pieces."""

    nodes: Tensor  # [nodes, width], without the anchors
    pieces: Tensor  # [pieces, width]
    queries: Tensor  # [pieces, heads, head_width]
    keys: Tensor


class Projection(nn.Module):
    """A linear layer that nodes and pieces share, or one for each."""

    def __init__(self, input_width: int, width: int, *, separate: bool) -> None:
        super().__init__()
        self.of_pieces = nn.Linear(input_width, width)
        self.of_nodes = nn.Linear(input_width, width) if separate else None

    def forward(self, rows: Tensor, node_count: int) -> Tensor:
        if self.of_nodes is None:
            return self.of_pieces(rows)
        nodes, pieces = rows.split([node_count, len(rows) - node_count])
        return torch.cat([self.of_nodes(nodes), self.of_pieces(pieces)])


class Layer(nn.Module):
    """A row is projected to a query, and to a key and a value for the pieces that attend to it.

    With separate projections it has a second key and value, for the nodes that do.
    """

    def __init__(
        self, shape: EncoderShape, *, separate: bool, relative: bool, dropout: float
    ) -> None:
        super().__init__()
        width, heads = shape.width, shape.head_count
        self.parts = 5 if separate else 3, heads, width // heads
        self.inputs = Projection(width, self.parts[0] * width, separate=separate)
        self.output = Projection(width, width, separate=separate)
        self.node_term, self.piece_term = (
            RelativeTerm(head_count=heads, head_width=width // heads) if relative else None
            for _ in range(2)
        )
        self.attention_norm = nn.LayerNorm(width, shape.epsilon)
        self.feed_forward = nn.Sequential(
            nn.Linear(width, shape.inner_width), Gelu(), nn.Linear(shape.inner_width, width)
        )
        self.output_norm = nn.LayerNorm(width, shape.epsilon)
        self.dropout = nn.Dropout(dropout)

    def forward(
        self, rows: Tensor, sizes: list[int], plans: Sequence[AttentionLabels]
    ) -> tuple[Tensor, Sequence[Tensor]]:
        """`sizes` are each document's nodes, and then each one's pieces.

        Also returns each document's projected pieces.
        """
        count, node_count = len(plans), sum(sizes[: len(plans)])
        projected = self.inputs(rows, node_count).unflatten(1, self.parts).split(sizes)
        of_nodes, of_pieces = [], []
        for nodes, pieces, plan in zip(projected[:count], projected[count:], plans, strict=True):
            of_nodes.append(
                attend_nodes(nodes[:, 0], nodes[:, -2:], pieces[:, -2:], plan, self.node_term)
            )
            of_pieces.append(
                attend_pieces(pieces[:, 0], nodes[:, 1:3], pieces[:, 1:3], plan, self.piece_term)
            )
        attended = self.output(torch.cat(of_nodes + of_pieces).flatten(1), node_count)
        rows = self.attention_norm(rows + self.dropout(attended))
        return self.output_norm(rows + self.dropout(self.feed_forward(rows))), projected[count:]


class ETC(nn.Module):
    """The lowest `text_layers` read the text alone, so that its entities can be found in the
    same pass that then relates them. With none, this is the thesis's model.

    A lifted BERT needs its absolute positions. Past its last they begin again, as in Longformer.
    """

    def __init__(
        self,
        shape: EncoderShape,
        *,
        text_layers: int,
        radius: int,
        separate_projections: bool,
        hard_masking: bool,
        unrelated_bias: float,
        dropout: float,
    ) -> None:
        super().__init__()
        self.shape, self.text_layers = shape, text_layers
        self.radius, self.hard_masking = radius, hard_masking
        self.words = nn.Embedding(shape.vocabulary_size, shape.width, sparse=True)
        self.positions = nn.Embedding(shape.position_count, shape.width)
        self.shapes = nn.Embedding.from_pretrained(torch.zeros(SHAPE_COUNT, shape.width), False)
        self.norm = nn.LayerNorm(shape.width, shape.epsilon)
        self.dropout = nn.Dropout(dropout)
        layers = [
            Layer(shape, separate=separate_projections, relative=i >= text_layers, dropout=dropout)
            for i in range(shape.layer_count)
        ]
        for layer in layers:
            # Untrained nodes would otherwise draw away much of the pretrained attention.
            if layer.node_term and layer.piece_term:
                layer.node_term.biases.data[..., UNRELATED] = unrelated_bias / FEATURE_GAIN
                layer.piece_term.biases.data[..., ACROSS + NO_MEMBER] = (
                    unrelated_bias / FEATURE_GAIN
                )
        self.layers = nn.ModuleList(layers)

    def encode_text(self, text: PieceBatch) -> TextStates:
        lengths = text.ids.new_tensor(text.lengths)
        anchor_ids = text.ids.new_tensor(text.opening + text.closing).expand(len(lengths), -1)
        count, before = anchor_ids.shape[1], len(text.opening)
        room = self.shape.position_count - count
        order = torch.arange(count, device=lengths.device)
        anchor_places = order + (order >= before) * lengths.clamp(max=room)[:, None]
        places = torch.cat([anchor_places.flatten(), before + enumerate_items(lengths)[1] % room])
        shapes = torch.cat([torch.zeros_like(anchor_ids).flatten(), text.shapes])
        rows = self.words(torch.cat([anchor_ids.flatten(), text.ids])) + self.positions(places)
        rows = self.dropout(self.norm(rows + self.shapes(shapes)))
        if self.text_layers:
            empty = [
                GraphLabels(lengths.new_zeros(0, 0), lengths.new_zeros(0, n)) for n in text.lengths
            ]
            plans = [self._plan(structure, count) for structure in empty]
            for layer in self.layers[: self.text_layers]:
                rows, _ = layer(rows, [count] * len(plans) + text.lengths, plans)
        anchors, pieces = rows.split([anchor_ids.numel(), len(text.ids)])
        return TextStates(anchors.view(*anchor_ids.shape, self.shape.width), pieces)

    def encode_graph(
        self, text_states: TextStates, nodes: Sequence[Tensor], structures: Sequence[GraphLabels]
    ) -> list[Encoding]:
        """`nodes` are the first states of each document's nodes."""
        anchors, count = text_states.anchors, len(nodes)
        plans = [self._plan(structure, anchors.shape[1]) for structure in structures]
        sizes = [len(plan.node_rows) for plan in plans] + [
            s.memberships.shape[1] for s in structures
        ]
        parts = (part for pair in zip(anchors, nodes, strict=True) for part in pair)
        rows = torch.cat([*parts, text_states.pieces])
        for layer in self.layers[self.text_layers :]:
            rows, projected = layer(rows, sizes, plans)
        states = rows.split(sizes)
        return [
            Encoding(states[i][anchors.shape[1] :], states[count + i], own[:, 0], own[:, 1])
            for i, own in enumerate(projected)
        ]

    def _plan(self, structure: GraphLabels, anchor_count: int) -> AttentionLabels:
        anchored = structure.with_anchors(anchor_count)
        return AttentionLabels.build(anchored, radius=self.radius, hard_masking=self.hard_masking)
