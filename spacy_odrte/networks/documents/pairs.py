"""Scoring the relations of every ordered pair of entities in a passage."""

from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from ...encoders.etc.network import Encoding
from ..pairs import DistanceEmbedding

# Memory grows with the square of this. More entities are scored in several tables.
MAX_TABLE_ENTITIES = 160
TWO_HOP_HEADS = 4


class EntityInputs(NamedTuple):
    """A passage's entities and their mentions, which are sorted by entity."""

    nodes: Tensor  # [entities, input_width]
    pieces: Tensor  # [mentions, 2]: the first and last piece
    sentences: Tensor  # [mentions]
    entity_ids: Tensor  # [mentions]


class PairScores(NamedTuple):
    """The classifier's output. Rows are head entities, and columns are tail entities."""

    logits: Tensor  # [entities, entities, outputs]
    context_weights: Tensor | None  # [entities, entities, pieces]


def entity_groups(count: int) -> Iterator[Tensor]:
    """Split the entities into overlapping groups of bounded size that cover every pair."""
    parts = torch.arange(count).split(MAX_TABLE_ENTITIES // 2)
    return map(torch.cat, combinations(parts, 2)) if len(parts) > 1 else iter(parts)


class TwoHopAttention(nn.Module):
    """Lets the pair (a, c) see the pairs (a, b) and (b, c), in both directions, for every b.

    Many facts follow from two others, as a town's country does from its region's. Each head takes
    a weighted mean over b. The weight is a product of two gates, so the mean is a matrix product.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.inner = width // (2 * TWO_HOP_HEADS)
        self.sides = nn.Linear(width, 4 * TWO_HOP_HEADS * (self.inner + 1))
        self.output = nn.Linear(TWO_HOP_HEADS * self.inner, width)
        nn.init.zeros_(self.output.weight)

    def forward(self, table: Tensor) -> Tensor:
        sides = self.sides(self.norm(table)).float().unflatten(2, (2, 2, TWO_HOP_HEADS, -1))
        ahead, back = sides.permute(2, 3, 4, 5, 0, 1)
        gates, values = (ahead + back.mT).split([1, self.inner], 2)
        weights = gates.softmax(4)  # [2, heads, 1, entities, b]
        left, right = weights * values
        mixed = (left @ right.mT) / (weights[0] @ weights[1].mT + 1e-6)
        return table + self.output(mixed.flatten(0, 1).permute(1, 2, 0))


class NearestMentions(nn.Module):
    """Encodes a pair's two nearest mentions and, if they share a sentence, the text between them.

    Pooling all mentions blurs the place that states a fact, and attention is slow to find it.
    """

    def __init__(self, input_width: int, width: int) -> None:
        super().__init__()
        self.ends = nn.Linear(2 * input_width, 2 * width, bias=False)
        self.between = nn.Linear(input_width, 2 * width, bias=False)

    def forward(
        self, pieces: Tensor, inputs: EntityInputs, nearest: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Return the terms for each pair's head and tail, both [entities, entities, width]."""
        heads, tails = self.ends(pieces[inputs.pieces].flatten(1)).chunk(2, 1)
        (firsts, lasts), sentences = inputs.pieces.T[:, nearest], inputs.sentences[nearest]
        start = lasts.amin(0) + 1
        end = torch.where(sentences[0] == sentences[1], firsts.amax(0).maximum(start), start)
        # The text between is projected differently when the tail comes before the head.
        sums = functional.pad(self.between(pieces).float().cumsum(0), (0, 0, 1, 0))
        sums, order = sums.unflatten(1, (2, -1)), (firsts[0] >= firsts[1]).long()
        between = (sums[end, order] - sums[start, order]) / (end - start).clamp(min=1)[..., None]
        return heads[nearest[0]] + between, tails[nearest[1]]


class PairClassifier(nn.Module):
    """Scores relations with `layers` dense layers on the two entities' nodes, as in the thesis.

    The other parts are optional. `mention_pooling`, `context` and `block_width` come from ATLOP
    (Zhou et al., 2021): a log-sum-exp of the mentions, the pieces that both entities attend to, and
    a bilinear term in blocks. `bridges` is the number of `TwoHopAttention` layers.
    """

    def __init__(
        self,
        *,
        input_width: int,
        output_width: int,
        width: int,
        layers: int,
        mention_pooling: bool,
        context: bool,
        block_width: int,
        nearest_mentions: bool,
        distances: bool,
        bridges: int,
    ) -> None:
        super().__init__()
        self.mention_pooling, self.block_width = mention_pooling, block_width
        self.ends = nn.Linear(input_width * (1 + mention_pooling), 2 * width)
        self.context = nn.Linear(input_width, 2 * width, bias=False) if context else None
        self.nearest = NearestMentions(input_width, width) if nearest_mentions else None
        self.bilinear = nn.Linear(width * block_width, width, bias=False) if block_width else None
        self.distances = nn.ModuleList(DistanceEmbedding(width) for _ in range(2 * distances))
        self.bridges = nn.Sequential(*(TwoHopAttention(width) for _ in range(bridges)))
        self.dense = nn.ModuleList(nn.Linear(width, width) for _ in range(layers - 2))
        for layer in self.dense:
            nn.init.kaiming_uniform_(layer.get_parameter("weight"), nonlinearity="relu")
        self.output = nn.Linear(width, output_width)

    def forward(self, encoding: Encoding, inputs: EntityInputs, chosen: Tensor) -> PairScores:
        """Score all pairs of the `chosen` entities, whose indices must ascend."""
        is_kept = torch.isin(inputs.entity_ids, chosen)
        entity_ids = torch.searchsorted(chosen, inputs.entity_ids[is_kept])
        entities = inputs.nodes[chosen]
        inputs = EntityInputs(
            entities, inputs.pieces[is_kept], inputs.sentences[is_kept], entity_ids
        )
        if self.mention_pooling:
            mentions = encoding.pieces[inputs.pieces].float().mean(1)
            entities = torch.cat([entities, _log_sum_exp(mentions, entity_ids, len(chosen))], 1)
        heads, tails = self.ends(entities).chunk(2, 1)
        heads, tails, context_weights = heads[:, None], tails[None], None
        if self.context is not None:
            context_weights = _context_weights(encoding, inputs)
            for_heads, for_tails = (context_weights @ self.context(encoding.pieces)).chunk(2, 2)
            heads, tails = heads + for_heads, tails + for_tails
        nearest = _nearest_mentions(inputs)
        if self.nearest is not None:
            for_heads, for_tails = self.nearest(encoding.pieces, inputs, nearest)
            heads, tails = heads + for_heads, tails + for_tails
        table = heads + tails
        if self.bilinear is not None:
            heads, tails = (
                end.tanh().unflatten(2, (-1, self.block_width)) for end in (heads, tails)
            )
            table = table + self.bilinear((heads[..., None] * tails[..., None, :]).flatten(2))
        units = inputs.pieces[:, 0], inputs.sentences
        for embedding, positions in zip(self.distances, units, strict=False):
            table = table + embedding(positions[nearest[1]] - positions[nearest[0]])
        table = self.bridges(table.relu())
        for layer in self.dense:
            table = layer(table).relu()
        return PairScores(self.output(table).float(), context_weights)


def _log_sum_exp(rows: Tensor, groups: Tensor, count: int) -> Tensor:
    with torch.no_grad():
        peaks = rows.new_zeros(count, rows.shape[1])
        peaks.scatter_reduce_(0, groups[:, None].expand_as(rows), rows, "amax", include_self=False)
    return peaks + torch.zeros_like(peaks).index_add(0, groups, (rows - peaks[groups]).exp()).log()


def _context_weights(encoding: Encoding, inputs: EntityInputs) -> Tensor:
    """Weigh each piece by how much both entities of a pair attend to it.

    This uses the mentions' attention, because an entity's node attends only to its mentions.
    """
    queries = encoding.queries[inputs.pieces[:, 0]].transpose(0, 1)
    logits = queries @ encoding.keys.permute(1, 2, 0) * queries.shape[2] ** -0.5
    attention = logits.float().softmax(2).permute(2, 1, 0)  # [pieces, mentions, heads]
    summed = functional.one_hot(inputs.entity_ids).T.float() @ attention
    shared = (summed @ summed.mT).float().permute(1, 2, 0)
    return shared / (shared.sum(2, keepdim=True) + 1e-20)


def _nearest_mentions(inputs: EntityInputs) -> Tensor:
    """Find each pair's closest mentions, by sentences and then pieces: [2, entities, entities]."""
    count, size, starts = len(inputs.nodes), len(inputs.entity_ids), inputs.pieces[:, 0]
    sentence_gaps, gaps = ((at - at[:, None]).abs() for at in (inputs.sentences, starts))
    ranks = (sentence_gaps * (starts.max() + 1) + gaps).flatten() * size**2
    # The low digits hold the two mentions' indices, so the minimum also says which they are.
    ranks += torch.arange(size**2, device=ranks.device)
    cells = (inputs.entity_ids[:, None] * count + inputs.entity_ids).flatten()
    least = ranks.new_zeros(count**2).scatter_reduce_(0, cells, ranks, "amin", include_self=False)
    return torch.stack([least // size % size, least % size]).view(2, count, count)
