"""What the vertex tables learn from: which cells, which relations, and their targets."""

import torch
from torch import Tensor
from torch.nn import functional

from ...ragged import best_within
from ..spans import find_pairs
from .tensors import Gold, vertices_of
from .vertices import VertexTables


def sample_spans(spans: Tensor, logits: Tensor, lengths: Tensor, rate: float) -> Tensor:
    """Draw `rate` spans for each word of a window, in proportion to their odds (Gumbel top-k)."""
    keys = logits.detach() - (-torch.rand_like(logits).log()).log()
    window = torch.repeat_interleave(lengths)[spans[:, 0]]
    return spans[best_within(keys, window, (rate * lengths).ceil())]


def sample_relations(positive: Tensor, size: int) -> Tensor:
    """Keep a window's own relations, and add random others up to `size` (equation 2).

    Takes and returns a mask of [windows, relations].
    """
    priority = torch.rand(positive.shape, device=positive.device) + positive
    return positive | (priority.argsort(descending=True).argsort() < size)


def vertex_losses(
    tables: VertexTables,
    states: Tensor,
    cells: Tensor,
    windows: Tensor,
    gold: Gold,
    sample_size: int | None,
) -> tuple[Tensor, Tensor | int]:
    """Return each cell's summed cross-entropy, and the number of logits in that sum.

    `cells` are sorted and hold every gold vertex, and `windows` gives the window of each.
    """
    targets = torch.zeros(len(cells), tables.relation_count, 4, device=cells.device)
    gold_cells = find_pairs(cells, vertices_of(gold.boxes))
    targets[gold_cells, gold.relations[:, None], torch.arange(4, device=cells.device)] = 1
    if sample_size is None:
        by_logit = cross_entropy(tables.output(states), targets.flatten(1)).view_as(targets)
        return annotated_only(by_logit.sum(2), windows, gold).sum(1), targets[0].numel()

    cell_counts = windows.bincount()
    positive = targets.new_zeros(len(cell_counts), tables.relation_count, dtype=torch.bool)
    positive[windows[gold_cells[:, 0]], gold.relations] = True
    sampled = sample_relations(positive, sample_size)
    if gold.annotated is not None:
        sampled &= gold.annotated[: len(sampled)].bool()
    relations, relation_counts = sampled.nonzero()[:, 1], sampled.sum(1)
    weights, biases = (
        parameter.unflatten(0, (-1, 4))[relations]
        for parameter in (tables.output.weight, tables.output.bias)
    )
    # Both lists come to the host at once, so that a GPU waits for no single window.
    by_cell, by_relation = torch.stack([cell_counts, relation_counts]).tolist()
    losses = [
        cross_entropy(
            functional.linear(state, weight.flatten(0, 1), bias.flatten()),
            target[:, chosen].flatten(1),
        ).sum(1)
        for state, target, weight, bias, chosen in zip(
            *(tensor.split(by_cell) for tensor in (states, targets)),
            *(tensor.split(by_relation) for tensor in (weights, biases, relations)),
            strict=True,
        )
    ]
    return torch.cat(losses), 4 * relation_counts[windows].clamp(min=1)


def annotated_only(losses: Tensor, windows: Tensor, gold: Gold) -> Tensor:
    """Zero the [rows, relations] losses of relations that a row's window was not annotated for."""
    return losses if gold.annotated is None else losses * gold.annotated[windows]


def region_targets(cells: Tensor, boxes: Tensor) -> Tensor:
    """Return 1 for each cell that lies inside any box, as the paper's Figure 2 draws it."""
    is_inside = (boxes[:, ::2] <= cells[:, None]) & (cells[:, None] <= boxes[:, 1::2])
    return is_inside.all(2).any(1).float()


def cross_entropy(logits: Tensor, targets: Tensor) -> Tensor:
    return functional.binary_cross_entropy_with_logits(logits.float(), targets, reduction="none")
