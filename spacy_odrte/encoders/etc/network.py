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
    MEMBERSHIP_OFFSET,
    NO_MEMBER,
    UNRELATED,
    AttentionLabels,
    GraphLabels,
    RelativeTerm,
    attend_nodes,
    attend_pieces,
)


class EncoderShape(NamedTuple):
    """The sizes that an ETC takes from its pretrained encoder."""

    vocabulary_size: int
    position_count: int
    layer_count: int
    width: int
    head_count: int
    inner_width: int
    epsilon: float


class PieceBatch(NamedTuple):
    """The wordpieces of several documents, end to end."""

    ids: Tensor  # [pieces]
    shapes: Tensor  # [pieces]: ids of surface features, such as letter case
    lengths: list[int]  # pieces in each document
    opening: list[int]  # the ids that BERT puts before a text
    closing: list[int]


class TextStates(NamedTuple):
    """The output of the text-only layers, before the graph's nodes enter."""

    anchors: Tensor  # [documents, anchors, width]
    pieces: Tensor  # [pieces, width]


class Encoding(NamedTuple):
    """One document's final states, and its pieces' queries and keys in the last layer."""

    nodes: Tensor  # [nodes, width], without the anchors
    pieces: Tensor  # [pieces, width]
    queries: Tensor  # [pieces, heads, head_width]
    keys: Tensor


class Projection(nn.Module):
    """A linear layer for nodes and pieces, with shared or separate weights."""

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
    """One transformer layer over nodes and pieces.

    Each row is projected to a query, a key and a value. With separate projections, a row has a
    second key and value, which the nodes attend to.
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
        self, rows: Tensor, sizes: list[int], all_labels: Sequence[AttentionLabels]
    ) -> tuple[Tensor, Sequence[Tensor]]:
        """Return the new rows, and each document's projected pieces.

        `sizes` holds every document's node count, and then every document's piece count.
        """
        count, node_count = len(all_labels), sum(sizes[: len(all_labels)])
        projected = self.inputs(rows, node_count).unflatten(1, self.parts).split(sizes)
        node_rows, piece_rows = [], []
        for i, labels in enumerate(all_labels):
            nodes, pieces = projected[i], projected[count + i]
            node_rows.append(
                attend_nodes(nodes[:, 0], nodes[:, -2:], pieces[:, -2:], labels, self.node_term)
            )
            piece_rows.append(
                attend_pieces(pieces[:, 0], nodes[:, 1:3], pieces[:, 1:3], labels, self.piece_term)
            )
        attended = self.output(torch.cat(node_rows + piece_rows).flatten(1), node_count)
        rows = self.attention_norm(rows + self.dropout(attended))
        return self.output_norm(rows + self.dropout(self.feed_forward(rows))), projected[count:]


class ETC(nn.Module):
    """An encoder in two stages: `encode_text`, and then `encode_graph`.

    The lowest `text_layers` read the text alone, so that one pass can first find the entities and
    then relate them. With no such layers, this is the thesis's model. BERT's weights need absolute
    positions, so those repeat in a longer text, as in Longformer.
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
                bias = unrelated_bias / FEATURE_GAIN
                layer.node_term.biases.data[..., UNRELATED] = bias
                layer.piece_term.biases.data[..., MEMBERSHIP_OFFSET + NO_MEMBER] = bias
        self.layers = nn.ModuleList(layers)

    def encode_text(self, text: PieceBatch) -> TextStates:
        """Embed the pieces and anchors, and run the text-only layers."""
        lengths = text.ids.new_tensor(text.lengths)
        anchor_ids = text.ids.new_tensor(text.opening + text.closing).expand(len(lengths), -1)
        count, before = anchor_ids.shape[1], len(text.opening)
        period = self.shape.position_count - count
        order = torch.arange(count, device=lengths.device)
        anchor_positions = order + (order >= before) * lengths.clamp(max=period)[:, None]
        piece_positions = before + enumerate_items(lengths)[1] % period
        positions = torch.cat([anchor_positions.flatten(), piece_positions])
        shapes = torch.cat([torch.zeros_like(anchor_ids).flatten(), text.shapes])
        rows = self.words(torch.cat([anchor_ids.flatten(), text.ids])) + self.positions(positions)
        rows = self.dropout(self.norm(rows + self.shapes(shapes)))
        if self.text_layers:
            empty = [
                GraphLabels(lengths.new_zeros(0, 0), lengths.new_zeros(0, n)) for n in text.lengths
            ]
            all_labels = [self._attention_labels(graph, count) for graph in empty]
            for layer in self.layers[: self.text_layers]:
                rows, _ = layer(rows, [count] * len(all_labels) + text.lengths, all_labels)
        anchors, pieces = rows.split([anchor_ids.numel(), len(text.ids)])
        return TextStates(anchors.view(*anchor_ids.shape, self.shape.width), pieces)

    def encode_graph(
        self, text_states: TextStates, nodes: Sequence[Tensor], graphs: Sequence[GraphLabels]
    ) -> list[Encoding]:
        """Run the remaining layers. `nodes` holds each document's initial node states."""
        anchors, count = text_states.anchors, len(nodes)
        all_labels = [self._attention_labels(graph, anchors.shape[1]) for graph in graphs]
        sizes = [len(labels.node_rows) for labels in all_labels]
        sizes += [graph.memberships.shape[1] for graph in graphs]
        parts = (part for pair in zip(anchors, nodes, strict=True) for part in pair)
        rows = torch.cat([*parts, text_states.pieces])
        for layer in self.layers[self.text_layers :]:
            rows, projected = layer(rows, sizes, all_labels)
        states = rows.split(sizes)
        return [
            Encoding(states[i][anchors.shape[1] :], states[count + i], pieces[:, 0], pieces[:, 1])
            for i, pieces in enumerate(projected)
        ]

    def _attention_labels(self, graph: GraphLabels, anchor_count: int) -> AttentionLabels:
        anchored = graph.with_anchors(anchor_count)
        return AttentionLabels.build(anchored, radius=self.radius, hard_masking=self.hard_masking)
