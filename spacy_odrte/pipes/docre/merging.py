"""Merging what a document's passages found into its entities and triples."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import product
from typing import NamedTuple, Self

from torch import Tensor

from ...data.clusters import longest_mention
from ...data.triples import Cluster, Offsets, Place, Row
from ...networks.documents.network import Facts
from ...text.windows import Window
from ..entities import Entity, KnownEntities, Mention
from .passage import Passage


class FoundFact(NamedTuple):
    head: int  # an entity of the passage
    tail: int
    relation: int
    score: float
    evidence: list[int]  # sentences of the passage


class PassageResult(NamedTuple):
    """What one passage found."""

    window: Window
    entities: list[Entity]
    labels: list[str]  # the predicted type of each entity
    sentences: list[tuple[int, int]]
    facts: list[FoundFact]

    @classmethod
    def of(cls, passage: Passage, labels: list[str], scored: list[tuple[Facts, Tensor]]) -> Self:
        facts = [
            FoundFact(head, tail, relation, score, supports.nonzero()[0].tolist())
            for (triples, evidence, _), scores in scored
            for (head, tail, relation), score, supports in zip(
                triples.tolist(), scores.tolist(), evidence.cpu().numpy(), strict=True
            )
        ]
        return cls(passage.window, passage.entities, labels, passage.sentences, facts)


@dataclass
class _MergedEntity:
    text: str  # of the whole document
    places: set[Place] = field(default_factory=set)
    predicted_labels: Counter[str] = field(default_factory=Counter)

    @cached_property
    def cluster(self) -> Cluster:
        """The entity's mentions. Those without a label get its most common one."""
        given = Counter(label for _, _, label in sorted(self.places) if label)
        labels = given or self.predicted_labels
        common = max(labels, key=labels.__getitem__, default="")
        return sorted((start, end, label or common) for start, end, label in self.places)

    @cached_property
    def _full_names(self) -> list[Place]:
        name = self.text[slice(*longest_mention(sorted(self.places))[:2])]
        return [place for place in self.cluster if self.text[slice(*place[:2])] == name]

    def representative(self, near: int) -> Place:
        """Return the mention of its longest name that is nearest to the character `near`."""
        after = bisect_left(self._full_names, (near,))
        neighbours = self._full_names[max(0, after - 1) : after + 1]
        return min(neighbours, key=lambda place: abs(place[0] - near))


class _EntityIndex:
    """Merges entities of different passages that have the same longest name or share a mention."""

    def __init__(self, text: str, known: KnownEntities | None) -> None:
        self.text = text
        self.entities = [
            _MergedEntity(text, set(each)) for each in (known.clusters if known else ())
        ]
        self._earlier: dict[str | Place, int] = {}  # by a name, and by a mention

    def add(self, result: PassageResult) -> list[int]:
        """Take the next passage, and return the document's index for each of its entities."""
        indices = list(map(self._index_of, result.entities))
        for index, mentions, label in zip(indices, result.entities, result.labels, strict=True):
            self.entities[index].predicted_labels[label] += len(mentions)
            for first, last, place, *_ in mentions if mentions[0].cluster is None else ():
                self._earlier[place] = self._earlier[self.text[slice(*place[:2])]] = index
                if result.window.has_max_context(first, last):
                    self.entities[index].places.add(place)
        return indices

    def _index_of(self, mentions: Entity) -> int:
        if mentions[0].cluster is not None:
            return mentions[0].cluster
        places = [mention.place for mention in mentions]
        for key in (self.text[slice(*longest_mention(places)[:2])], *places):
            if key in self._earlier:
                return self._earlier[key]
        self.entities.append(_MergedEntity(self.text))
        return len(self.entities) - 1


def merge_passages(
    results: Sequence[PassageResult], known: KnownEntities | None, relations: Sequence[str]
) -> tuple[list[Row], list[Cluster]]:
    """Return a document's triples and entities. A fact keeps its best score in any passage."""
    index = _EntityIndex(results[0].window.words.doc.text if results else "", known)
    best: dict[tuple[int, int, int], tuple[FoundFact, PassageResult]] = {}
    for result in sorted(results, key=lambda result: result.window.start):
        indices = index.add(result)
        for fact in result.facts:
            key = indices[fact.head], indices[fact.tail], fact.relation
            if key not in best or fact.score > best[key][0].score:
                best[key] = fact, result

    entities = index.entities
    kept = {old: new for new, old in enumerate(i for i, each in enumerate(entities) if each.places)}
    rows = []
    for (head, tail, relation), (fact, result) in best.items():
        if head != tail and head in kept and tail in kept:
            pairs = product(result.entities[fact.head], result.entities[fact.tail])
            nearest = min(pairs, key=lambda pair: abs(pair[0].first - pair[1].first))
            row = Row.between(
                entities[head].representative(nearest[0].place[0]),
                relations[relation],
                entities[tail].representative(nearest[1].place[0]),
                fact.score,
            )
            evidence = _evidence(result, fact, nearest)
            rows.append(
                row._replace(head_cluster=kept[head], tail_cluster=kept[tail], evidence=evidence)
            )
    return rows, [entities[old].cluster for old in kept]


def _evidence(
    result: PassageResult, fact: FoundFact, nearest: Sequence[Mention]
) -> tuple[Offsets, ...]:
    """Return the sentences that the network chose, or else those of the two nearest mentions."""
    words, start = result.window.words, result.window.start
    opening = words.sentence_of(start)
    numbers = fact.evidence or sorted({words.sentence_of(m.first) - opening for m in nearest})
    edges = (result.sentences[number] for number in numbers)
    return tuple((words.start_chars[start + a], words.end_chars[start + b]) for a, b in edges)
