"""Coreference: deciding which mentions name the same entity."""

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
# Before training, two mentions are linked only if their words are the same.
INITIAL_LOGIT = 3.0
STEM_LENGTH = 4


def name_features(names: Sequence[Sequence[str]]) -> Tensor:
    """Compare the spelling of each pair of mentions i < j, giving [pairs, NAME_FEATURE_COUNT].

    The features are: equal name, first word, last word and stem; one name abbreviates the other;
    either name's words are all in the other; and the Jaccard overlap of their words.
    """

    def to_ids(values: Sequence[str]) -> numpy.ndarray:
        return numpy.unique(values, return_inverse=True)[1]

    folded = [[w.casefold() for w in name if any(map(str.isalnum, w))] or [*name] for name in names]
    i, j = numpy.triu_indices(len(names), 1)
    whole, first, last, stem = (
        to_ids([part(words) for words in folded])
        for part in (" ".join, lambda w: w[0], lambda w: w[-1], lambda w: w[0][:STEM_LENGTH])
    )
    letters = ["".join(filter(str.isalnum, "".join(words))) for words in folded]
    capitals = ["".join(w[0] for w in name if w[0].isupper()).casefold() for name in names]
    spelled, initials = to_ids(letters + capitals).reshape(2, -1)
    has_initials = numpy.array([len(name) > 1 for name in capitals])
    is_acronym = (initials[:, None] == spelled) & has_initials[:, None]
    word_ids = to_ids([word for words in folded for word in words]).tolist()
    bags = torch.zeros(len(names), len(set(word_ids)))
    bags[[row for row, words in enumerate(folded) for _ in words], word_ids] = 1
    shared, sizes = (bags @ bags.T).float().numpy()[i, j], bags.sum(1).numpy()
    features = [
        *(ids[i] == ids[j] for ids in (whole, first, last, stem)),
        is_acronym[i, j] | is_acronym[j, i],
        shared == sizes[i],
        shared == sizes[j],
        shared / (sizes[i] + sizes[j] - shared),
    ]
    return torch.from_numpy(numpy.stack(features, 1).astype("float32"))


class MentionLinker(nn.Module):
    """Scores whether two mentions name the same entity, from their vectors and their spelling."""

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
        self, words: Tensor, spans: Tensor, features: Tensor, chosen: Tensor | None = None
    ) -> Tensor:
        """Return a logit for every pair i < j, or the `chosen` pairs. See `name_features`."""
        pairs = torch.triu_indices(len(spans), len(spans), 1, device=spans.device).T
        pairs, features = (pairs, features) if chosen is None else (pairs[chosen], features[chosen])
        score = partial(self._score, self.mention(mention_vectors(words, spans)).chunk(3, 1))
        chunks = map(score, pairs.split(PAIRS_AT_ONCE), features.split(PAIRS_AT_ONCE))
        return torch.cat(list(chunks))

    def _score(self, mentions: Sequence[Tensor], pairs: Tensor, features: Tensor) -> Tensor:
        (earlier, later, common), (i, j) = mentions, pairs.T
        hidden = earlier[i] + later[j] + self.hidden((common[i] - common[j]).abs())
        hidden = hidden + self.likeness(features) + self.distance(j - i)
        return (self.output(hidden.relu()) + FEATURE_GAIN * self.direct(features))[:, 0].float()

    def loss(self, words: Tensor, spans: Tensor, features: Tensor, entity_ids: Tensor) -> Tensor:
        """Return the summed cross-entropy of the links, over at most `PAIRS_AT_ONCE` pairs."""
        i, j = torch.triu_indices(len(spans), len(spans), 1, device=spans.device)
        chosen = torch.randperm(len(i), device=spans.device)[:PAIRS_AT_ONCE]
        targets = (entity_ids[i] == entity_ids[j])[chosen].float()
        logits = self(words, spans, features, chosen)
        return functional.binary_cross_entropy_with_logits(logits, targets, reduction="sum")


def cluster_mentions(probabilities: Tensor) -> list[list[int]]:
    """Group mentions by average linkage, merging while the mean link probability is above 0.5."""
    if not len(probabilities):
        return [[0]]
    tree = linkage(1 - probabilities.cpu().double().numpy(), "average")
    groups = defaultdict(list)
    for mention, group in enumerate(fcluster(tree, 0.5, "distance").tolist()):
        groups[group].append(mention)
    return list(groups.values())
