"""Grouping mentions into entities."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial

import numpy
import torch
from scipy.cluster.hierarchy import fcluster, linkage
from torch import Tensor, nn
from torch.nn import functional

from ...bridge.adam import FEATURE_GAIN
from ..pairs import DistanceEmbedding
from .mentions import mention_vectors

NAME_FEATURE_COUNT = 8
PAIRS_AT_ONCE = 65_536
# Before any training, mentions are one entity just if they are spelled alike.
INITIAL_LOGIT = 3.0
STEM_LENGTH = 4


def name_features(names: Sequence[Sequence[str]]) -> Tensor:
    """Compare the spelling of each pair of mentions i < j, giving [pairs, NAME_FEATURE_COUNT]."""

    def numbered(values: Sequence[str]) -> numpy.ndarray:
        return numpy.unique(values, return_inverse=True)[1]

    folded = [[w.casefold() for w in name if any(map(str.isalnum, w))] or [*name] for name in names]
    one, other = numpy.triu_indices(len(names), 1)
    whole, first, last, stem = (
        numbered([part(words) for words in folded])
        for part in (" ".join, lambda w: w[0], lambda w: w[-1], lambda w: w[0][:STEM_LENGTH])
    )
    letters = ["".join(filter(str.isalnum, "".join(words))) for words in folded]
    capitals = ["".join(w[0] for w in name if w[0].isupper()).casefold() for name in names]
    spelled, initials = numbered(letters + capitals).reshape(2, -1)
    is_short = (initials[:, None] == spelled) & numpy.array([len(c) > 1 for c in capitals])[:, None]
    vocabulary: defaultdict[str, int] = defaultdict(lambda: len(vocabulary))
    columns = [[vocabulary[word] for word in words] for words in folded]
    bags = torch.zeros(len(names), len(vocabulary))
    bags[[i for i, own in enumerate(columns) for _ in own], [c for own in columns for c in own]] = 1
    shared, sizes = (bags @ bags.T).float().numpy()[one, other], bags.sum(1).numpy()
    features = [
        *(ids[one] == ids[other] for ids in (whole, first, last, stem)),
        is_short[one, other] | is_short[other, one],
        shared == sizes[one],
        shared == sizes[other],
        shared / (sizes[one] + sizes[other] - shared),
    ]
    return torch.from_numpy(numpy.stack(features, 1).astype("float32"))


class MentionLinker(nn.Module):
    """Scores whether two mentions are one entity."""

    def __init__(self, *, input_width: int, width: int) -> None:
        super().__init__()
        self.mention = nn.Linear(input_width, 3 * width)
        self.likeness = nn.Linear(NAME_FEATURE_COUNT, width)
        self.distance = DistanceEmbedding(width)
        self.hidden = nn.Linear(width, width)
        self.output = nn.Linear(width, 1)
        self.direct = nn.Linear(NAME_FEATURE_COUNT, 1)
        with torch.no_grad():
            self.output.weight.zero_()
            self.direct.weight.zero_()[0, 0] = 2 * INITIAL_LOGIT / FEATURE_GAIN
            self.direct.bias.fill_(-INITIAL_LOGIT / FEATURE_GAIN)

    def forward(
        self, words: Tensor, spans: Tensor, alike: Tensor, chosen: Tensor | None = None
    ) -> Tensor:
        """The logits of the pairs of `name_features`, or of the `chosen` ones."""
        pairs = torch.triu_indices(len(spans), len(spans), 1, device=spans.device).T
        pairs, alike = (pairs, alike) if chosen is None else (pairs[chosen], alike[chosen])
        score = partial(self._score, self.mention(mention_vectors(words, spans)).chunk(3, 1))
        return torch.cat(list(map(score, pairs.split(PAIRS_AT_ONCE), alike.split(PAIRS_AT_ONCE))))

    def _score(self, mentions: Sequence[Tensor], pairs: Tensor, alike: Tensor) -> Tensor:
        (earlier, later, own), (one, other) = mentions, pairs.T
        hidden = earlier[one] + later[other] + self.hidden((own[one] - own[other]).abs())
        hidden = hidden + self.likeness(alike) + self.distance(other - one)
        return (self.output(hidden.relu()) + FEATURE_GAIN * self.direct(alike))[:, 0].float()

    def loss(self, words: Tensor, spans: Tensor, alike: Tensor, owners: Tensor) -> Tensor:
        """Over a sample of the pairs, if they are very many."""
        one, other = torch.triu_indices(len(spans), len(spans), 1, device=spans.device)
        chosen = torch.randperm(len(one), device=spans.device)[:PAIRS_AT_ONCE]
        targets = (owners[one] == owners[other])[chosen].float()
        logits = self(words, spans, alike, chosen)
        return functional.binary_cross_entropy_with_logits(logits, targets, reduction="sum")


def cluster_mentions(chances: Tensor) -> list[list[int]]:
    """Groups of mentions, joined while the mean chance between two groups is above a half."""
    if not len(chances):
        return [[0]]
    tree = linkage(1 - chances.cpu().double().numpy(), "average")
    groups = defaultdict(list)
    for mention, group in enumerate(fcluster(tree, 0.5, "distance").tolist()):
        groups[group].append(mention)
    return list(groups.values())
