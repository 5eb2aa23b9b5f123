"""Decoding tagged vertices into boxes: the paper's Bi-DW and the three decoders of its Table 7."""

from typing import Literal

import torch
from torch import Tensor

from .tensors import LL, LR, UL, UR, Boxes

Decoder = Literal["bi-dw", "bi-dw-intersection", "s-dw", "rvw"]
# A step goes to the nearest vertex of a kind: (kind, axis, direction), with axis 0 down a column.
Step = tuple[int, int, int]
FORWARD: list[Step] = [(UR, 1, +1), (LR, 0, +1)]
BACKWARD: list[Step] = [(LL, 1, -1), (UL, 0, -1)]
AROUND: list[Step] = [*FORWARD, (LL, 1, -1)]


def decode(vertices: Boxes, size: int, decoder: Decoder = "bi-dw") -> Boxes:
    """Join vertices into boxes, by walking from each vertex to the nearest of the next kind.

    `size` is the number of words in the batch. A box gets the score of its walk's weakest vertex.
    """
    forward = _walk(vertices, size, UL, AROUND if decoder == "rvw" else FORWARD)
    if decoder in ("s-dw", "rvw"):
        return forward
    both = Boxes.join([forward, _walk(vertices, size, LR, BACKWARD)])
    triples, index, counts = torch.cat([both.boxes, both.labels[:, None]], 1).unique(
        dim=0, return_inverse=True, return_counts=True
    )
    scores = both.scores.new_zeros(len(triples)).scatter_reduce(0, index, both.scores, "amax")
    kept = counts >= (2 if decoder == "bi-dw-intersection" else 1)
    return Boxes(triples[kept, :4], triples[kept, 4], scores[kept])


def _walk(vertices: Boxes, size: int, first_kind: int, steps: list[Step]) -> Boxes:
    cells, labels = vertices.boxes[:, ::2], vertices.labels
    path = (labels % 4 == first_kind).nonzero()
    for kind, axis, direction in steps:
        here = path[:, -1]
        wanted = labels[here] // 4 * 4 + kind
        there = _nearest(cells, labels, cells[here], wanted, size, axis, direction)
        path = torch.cat([path, there[:, None]], 1)[there >= 0]
    if len(steps) == 3:
        # The walk around the rectangle must close: its last vertex lies under its first.
        path = path[cells[path[:, 0], 1] == cells[path[:, 3], 1]]
    low, high = cells[path].amin(1), cells[path].amax(1)
    boxes = torch.stack([low[:, 0], high[:, 0], low[:, 1], high[:, 1]], 1)
    return Boxes(boxes, labels[path[:, 0]] // 4, vertices.scores[path].amin(1))


def _nearest(
    cells: Tensor, labels: Tensor, start: Tensor, wanted: Tensor, size: int, axis: int, sign: int
) -> Tensor:
    """Return the nearest vertex with the `wanted` label along each start's row or column, or -1."""

    def key(cell: Tensor, label: Tensor) -> Tensor:
        along = cell[:, axis] if sign > 0 else size - 1 - cell[:, axis]
        return (label * size + cell[:, 1 - axis]) * size + along

    keys, order = key(cells, labels).sort()
    query = key(start, wanted)
    place = torch.searchsorted(keys, query).clamp(max=len(keys) - 1)
    on_line = (keys[place] >= query) & (keys[place] // size == query // size)
    return torch.where(on_line, order[place], -1)
