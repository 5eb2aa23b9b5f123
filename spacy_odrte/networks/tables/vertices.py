"""The vertex tables: four logits for each relation at each cell (OD-RTE, Ning et al., 2023)."""

import math
from typing import NamedTuple, Self

import torch
from torch import Tensor, nn
from torch.nn import functional

from ...ragged import enumerate_items, starts_of
from ..outputs import NEW_RELATION_BIAS, insert_outputs, insert_rows
from ..pairs import PairLayer


class Projections(NamedTuple):
    """Linear projections of each word, computed once and then summed into the cells' states."""

    ends: tuple[Tensor, Tensor]  # as a row and as a column
    context: Tensor | None  # as a word between them


class VertexTables(nn.Module):
    """Computes cells of the relations' tables. A cell depends only on its row and its column.

    Cell (i, j) has the state `h = ReLU(W [h_i; h_j] + b)`, the paper's equation 3. With a
    `context_width` it also sees the distance `j - i`, and the max-pooled words between i and j.
    """

    def __init__(
        self,
        *,
        input_width: int,
        width: int,
        context_width: int,
        relation_count: int,
        factored: bool,
    ) -> None:
        super().__init__()
        self.pair = PairLayer(input_width=input_width, width=width, distances=context_width > 0)
        self.has_context = context_width > 0
        if self.has_context:
            self.context_input = nn.Linear(input_width, context_width)
            self.context_output = nn.Linear(context_width, width)
        self.output: nn.Linear | FactoredOutput
        if factored:
            self.output = FactoredOutput(width, relation_count)
        else:
            self.output = nn.Linear(width, 4 * relation_count)
            # A bias that starts near the prior of a positive cell saves an epoch.
            nn.init.constant_(self.output.bias, -math.log(relation_count) - 3)
            nn.init.normal_(self.output.weight, std=0.01)

    @property
    def relation_count(self) -> int:
        return len(self.output.bias) // 4

    def add_relations(self, count: int) -> None:
        if isinstance(self.output, FactoredOutput):
            self.output.add_relations(count)
        else:
            insert_outputs(self.output, 4 * self.relation_count, 4 * count)

    def project(self, words: Tensor) -> Projections:
        context = self.context_input(words).float() if self.has_context else None
        return Projections(self.pair.project(words), context)

    def states(self, words: Projections, cells: Tensor, gaps: Tensor | None = None) -> Tensor:
        """Return [cells, width]. The context lies between a cell's two words, or its `gaps`."""
        states = self.pair(words.ends, *cells.T)
        if words.context is not None:
            before, after = cells.aminmax(dim=1) if gaps is None else gaps.T
            lengths = (after - before - 1).clamp(min=0)
            cell, position = enumerate_items(lengths)
            between = functional.embedding_bag(
                before[cell] + 1 + position, words.context, starts_of(lengths), mode="max"
            )
            states = states + self.context_output(between)
        return states.relu_()

    def forward(self, words: Projections, cells: Tensor, gaps: Tensor | None = None) -> Tensor:
        """Return the logits of [cells, 2] rows and columns, as [cells, relations, 4]."""
        return self.output(self.states(words, cells, gaps)).float().unflatten(1, (-1, 4))


class FactoredOutput(nn.Module):
    """The paper's output layer: vertex V of relation r has the logit `W_r W_V h + b` (eq. 4 to 7).

    `W_r W_V` is multiplied out first, so that no cell pays for `W_V`.
    """

    def __init__(self, width: int, relation_count: int) -> None:
        super().__init__()
        bound = width**-0.5
        self.vertex_weights = nn.Parameter(torch.empty(4, width, width).uniform_(-bound, bound))
        self.relation_weights = nn.Parameter(
            torch.empty(relation_count, width).uniform_(-bound, bound)
        )
        self.biases = nn.Parameter(torch.full((relation_count, 4), NEW_RELATION_BIAS))
        self._product: Tensor | None = None

    @property
    def weight(self) -> Tensor:
        """[relations * 4, width]. Inference keeps it until the next `train` or `eval`."""
        weight = self._product
        if weight is None:
            weight = (self.relation_weights @ self.vertex_weights).transpose(0, 1).flatten(0, 1)
        if not torch.is_grad_enabled():
            self._product = weight
        return weight

    @property
    def bias(self) -> Tensor:
        return self.biases.flatten()

    def train(self, mode: bool = True) -> Self:
        self._product = None
        return super().train(mode)

    def add_relations(self, count: int) -> None:
        end = len(self.biases)
        self.relation_weights = insert_rows(self.relation_weights, end, count)
        self.biases = insert_rows(self.biases, end, count, NEW_RELATION_BIAS)

    def forward(self, states: Tensor) -> Tensor:
        return functional.linear(states, self.weight, self.bias)
