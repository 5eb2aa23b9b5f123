"""OD-RTE written straight from the paper, dense and with loops: the oracle for our tests.

A box is (head_first, head_last, tail_first, tail_last). Nothing here imports the package.
"""

from dataclasses import dataclass
from itertools import product

import torch
from torch import Tensor

UL, UR, LL, LR = range(4)
Box = tuple[int, int, int, int]
Triples = set[tuple[Box, int]]


@dataclass
class Weights:
    pair: Tensor  # W_tp: [pair_width, 2 * hidden_width]
    pair_bias: Tensor
    vertices: Tensor  # W_V: [4, pair_width, pair_width]
    relations: Tensor  # W_r: [relations, pair_width]
    biases: Tensor  # [relations, 4]
    region: Tensor  # [pair_width]
    region_bias: Tensor


def concatenate_pairs(tokens: Tensor) -> Tensor:
    """[..., length, width] to [..., length, length, 2 * width]."""
    return torch.cat(torch.broadcast_tensors(tokens.unsqueeze(-2), tokens.unsqueeze(-3)), dim=-1)


def tables(tokens: Tensor, weights: Weights) -> tuple[Tensor, Tensor]:
    """Equations 3 to 8: vertex scores [length, length, relations, 4] and region scores."""
    pairs = torch.relu(concatenate_pairs(tokens) @ weights.pair.T + weights.pair_bias)
    logits = [(pairs @ weights.vertices[kind].T) @ weights.relations.T for kind in range(4)]
    vertices = torch.sigmoid(torch.stack(logits, dim=-1) + weights.biases)
    return vertices, torch.sigmoid(pairs @ weights.region + weights.region_bias)


def tag(triples: Triples, length: int, relation_count: int) -> tuple[Tensor, Tensor]:
    """Section 3.2.1: the gold vertex tables and the gold region table."""
    vertices, region = torch.zeros(length, length, relation_count, 4), torch.zeros(length, length)
    for (top, bottom, left, right), relation in triples:
        vertices[top, left, relation, UL] = 1
        vertices[top, right, relation, UR] = 1
        vertices[bottom, left, relation, LL] = 1
        vertices[bottom, right, relation, LR] = 1
        region[top : bottom + 1, left : right + 1] = 1
    return vertices, region


def loss(
    tokens: Tensor, weights: Weights, triples: Triples, sample: list[int], region_weight: float
) -> Tensor:
    """Equations 10 to 14 for one text, with the minus sign that 11 and 13 lack."""

    def cross_entropy(score: Tensor, gold: Tensor) -> Tensor:
        return -(gold * score.log() + (1 - gold) * (1 - score).log()).sum()

    length = len(tokens)
    vertices, region = tables(tokens, weights)
    gold_vertices, gold_region = tag(triples, length, len(weights.relations))
    vertex_loss = cross_entropy(vertices[:, :, sample], gold_vertices[:, :, sample])
    region_loss = cross_entropy(region, gold_region)
    return vertex_loss / (4 * len(sample) * length**2) + region_weight * region_loss / length**2


def decode(tagged: Tensor, decoder: str = "bi-dw") -> Triples:
    """Section 3.2.3 and Table 7, on booleans [length, length, relations, 4]."""
    length, relation_count = tagged.shape[1:3]
    table = tagged.tolist()
    forward: Triples = set()
    backward: Triples = set()
    closed: Triples = set()
    for r, i, j in product(range(relation_count), range(length), range(length)):
        if table[i][j][r][UL]:
            for right in [k for k in range(j, length) if table[i][k][r][UR]][:1]:
                for bottom in [k for k in range(i, length) if table[k][right][r][LR]][:1]:
                    forward.add(((i, bottom, j, right), r))
                    if [k for k in range(right + 1) if table[bottom][k][r][LL]][-1:] == [j]:
                        closed.add(((i, bottom, j, right), r))
        if table[i][j][r][LR]:
            for left in [k for k in range(j + 1) if table[i][k][r][LL]][-1:]:
                for top in [k for k in range(i + 1) if table[k][left][r][UL]][-1:]:
                    backward.add(((top, i, left, j), r))
    return {
        "bi-dw": forward | backward,
        "bi-dw-intersection": forward & backward,
        "s-dw": forward,
        "rvw": closed,
    }[decoder]
