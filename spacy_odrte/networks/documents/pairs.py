"""The relations of each ordered pair of a passage's entities."""

from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from ...encoders.etc.network import Encoding
from ..pairs import DistanceEmbedding

# A table's memory is the square of this. More entities are scored in several tables.
MAX_TABLE_ENTITIES = 160
TWO_HOP_HEADS = 4


class EntityInputs(NamedTuple):
    """A passage's entities. Mentions are sorted by their entity."""

    nodes: Tensor  # [entities, input_width]
    pieces: Tensor  # [mentions, 2]: the first and last piece
    sentences: Tensor  # [mentions]
    entity_ids: Tensor  # [mentions]


class PairScores(NamedTuple):
    """A table whose rows are heads and whose columns are tails."""

    logits: Tensor  # [entities, entities, outputs]
    context_weights: (
        Tensor | None
    )  # [entities, entities, pieces]: the weights of the localized context


def entity_groups(count: int) -> Iterator[Tensor]:
    """Sets of entities such that every pair lies in one."""
    parts = torch.arange(count).split(MAX_TABLE_ENTITIES // 2)
    return map(torch.cat, combinations(parts, 2)) if len(parts) > 1 else iter(parts)


class TwoHopAttention(nn.Module):
    """Lets the pair (a, c) see the pairs (a, b) and (b, c), in both directions, for every b.

    Many facts follow from two others, as a town's country does from its region's. Each head takes
    a weighted mean over b, whose weight is a product, so that it all is one matrix product.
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
    """A pair's two nearest mentions, and the mean of the pieces between them in one sentence.

    Pooling blurs the one place that states a fact, and attention is slow to learn to find it.
    """

    def __init__(self, input_width: int, width: int) -> None:
        super().__init__()
        self.ends = nn.Linear(2 * input_width, 2 * width, bias=False)
        self.between = nn.Linear(input_width, 2 * width, bias=False)

    def forward(self, pieces: Tensor, cast: EntityInputs, nearest: Tensor) -> tuple[Tensor, Tensor]:
        """What to add to each pair's head and tail: [entities, entities, width]."""
        heads, tails = self.ends(pieces[cast.pieces].flatten(1)).chunk(2, 1)
        (firsts, lasts), sentences = cast.pieces.T[:, nearest], cast.sentences[nearest]
        start = lasts.amin(0) + 1
        end = torch.where(sentences[0] == sentences[1], firsts.amax(0).maximum(start), start)
        # One projection for a head that comes first, and one for a tail that does.
        sums = functional.pad(self.between(pieces).float().cumsum(0), (0, 0, 1, 0))
        sums, order = sums.unflatten(1, (2, -1)), (firsts[0] >= firsts[1]).long()
        between = (sums[end, order] - sums[start, order]) / (end - start).clamp(min=1)[..., None]
        return heads[nearest[0]] + between, tails[nearest[1]]


class PairClassifier(nn.Module):
    """The thesis's is `layers` dense layers on the two entities' nodes. The rest is optional.

    `mention_pooling`, `context` and `block_width` are ATLOP's (Zhou et al., 2021): a log-sum-exp of
    the mentions, the pieces that both entities attend to, and a bilinear term in blocks.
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

    def forward(self, encoding: Encoding, cast: EntityInputs, chosen: Tensor) -> PairScores:
        """The table of the `chosen` entities, whose indices ascend."""
        is_kept = torch.isin(cast.entity_ids, chosen)
        owners = torch.searchsorted(chosen, cast.entity_ids[is_kept])
        cast = EntityInputs(
            cast.nodes[chosen], cast.pieces[is_kept], cast.sentences[is_kept], owners
        )
        entities = cast.nodes
        if self.mention_pooling:
            mentions = encoding.pieces[cast.pieces].float().mean(1)
            entities = torch.cat([entities, _log_sum_exp(mentions, owners, len(chosen))], 1)
        heads, tails = self.ends(entities).chunk(2, 1)
        heads, tails, context_weights = heads[:, None], tails[None], None
        if self.context is not None:
            context_weights = _context_weights(encoding, cast)
            for_heads, for_tails = (context_weights @ self.context(encoding.pieces)).chunk(2, 2)
            heads, tails = heads + for_heads, tails + for_tails
        nearest = _nearest_mentions(cast)
        if self.nearest is not None:
            for_heads, for_tails = self.nearest(encoding.pieces, cast, nearest)
            heads, tails = heads + for_heads, tails + for_tails
        table = heads + tails
        if self.bilinear is not None:
            heads, tails = (
                end.tanh().unflatten(2, (-1, self.block_width)) for end in (heads, tails)
            )
            table = table + self.bilinear((heads[..., None] * tails[..., None, :]).flatten(2))
        for embedding, places in zip(
            self.distances, (cast.pieces[:, 0], cast.sentences), strict=False
        ):
            table = table + embedding(places[nearest[1]] - places[nearest[0]])
        table = self.bridges(table.relu())
        for layer in self.dense:
            table = layer(table).relu()
        return PairScores(self.output(table).float(), context_weights)


def _log_sum_exp(rows: Tensor, owners: Tensor, count: int) -> Tensor:
    with torch.no_grad():
        peaks = rows.new_zeros(count, rows.shape[1])
        peaks.scatter_reduce_(0, owners[:, None].expand_as(rows), rows, "amax", include_self=False)
    return peaks + torch.zeros_like(peaks).index_add(0, owners, (rows - peaks[owners]).exp()).log()


def _context_weights(encoding: Encoding, cast: EntityInputs) -> Tensor:
    """An entity's node sees only its own pieces, so the attention is that of its mentions."""
    queries = encoding.queries[cast.pieces[:, 0]].transpose(0, 1)
    logits = queries @ encoding.keys.permute(1, 2, 0) * queries.shape[2] ** -0.5
    attention = logits.float().softmax(2).permute(2, 1, 0)  # [pieces, mentions, heads]
    summed = functional.one_hot(cast.entity_ids).T.float() @ attention
    shared = (summed @ summed.mT).float().permute(1, 2, 0)
    return shared / (shared.sum(2, keepdim=True) + 1e-20)


def _nearest_mentions(cast: EntityInputs) -> Tensor:
    """[2, entities, entities]: a mention of each, by fewest sentences and then pieces between."""
    count, size, starts = len(cast.nodes), len(cast.entity_ids), cast.pieces[:, 0]
    sentence_gaps, gaps = ((each - each[:, None]).abs() for each in (cast.sentences, starts))
    ranks = (sentence_gaps * (starts.max() + 1) + gaps).flatten() * size**2
    ranks += torch.arange(size**2, device=ranks.device)
    cells = (cast.entity_ids[:, None] * count + cast.entity_ids).flatten()
    least = ranks.new_zeros(count**2).scatter_reduce_(0, cells, ranks, "amin", include_self=False)
    return torch.stack([least // size % size, least % size]).view(2, count, count)
