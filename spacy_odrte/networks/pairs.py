"""Representing pairs of tokens, and the distance between them."""

import torch
from torch import Tensor, nn

MAX_DISTANCE_BUCKET = 15


class PairLayer(nn.Module):
    """OD-RTE's equation 3, `ReLU(W [h_i; h_j] + b)`, with an optional term for `j - i`.

    `W [h_i; h_j]` is `W_1 h_i + W_2 h_j`, so each token is projected once rather than each pair.
    """

    def __init__(self, *, input_width: int, width: int, distances: bool) -> None:
        super().__init__()
        self.row = nn.Linear(input_width, width)
        self.column = nn.Linear(input_width, width, bias=False)
        self.distance = DistanceEmbedding(width) if distances else None

    def project(self, tokens: Tensor) -> tuple[Tensor, Tensor]:
        return self.row(tokens), self.column(tokens)

    def forward(self, projected: tuple[Tensor, Tensor], rows: Tensor, columns: Tensor) -> Tensor:
        """Returns [cells, width], before the ReLU."""
        hidden = projected[0].index_select(0, rows).add_(projected[1].index_select(0, columns))
        if self.distance is not None:
            hidden = hidden.add_(self.distance(columns - rows))
        return hidden


class DistanceEmbedding(nn.Embedding):
    """Embeds a signed distance: exactly below 8, and then in two buckets for each doubling."""

    def __init__(self, width: int) -> None:
        super().__init__(2 * MAX_DISTANCE_BUCKET + 1, width)
        nn.init.normal_(self.weight, std=0.1)

    def forward(self, distance: Tensor) -> Tensor:
        size = distance.abs()
        logarithmic = (2 + (size * size).clamp(min=1).log2()).long().clamp(max=MAX_DISTANCE_BUCKET)
        bucket = torch.where(size < 8, size, logarithmic) * distance.sign()
        return super().forward(bucket + MAX_DISTANCE_BUCKET)
