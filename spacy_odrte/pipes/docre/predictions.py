"""Merging what a document's windows found into its entities and triples."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import product
from typing import NamedTuple

from ...data.clusters import fullest
from ...data.triples import Cluster, Offsets, Place, Row
from .entities import Entity, Given, Mention
from .model import Reading
from .passage import Finding


class Prediction(NamedTuple):
    rows: list[Row]
    clusters: list[Cluster]


@dataclass
class _Entity:
    text: str
    places: set[Place] = field(default_factory=set)
    guesses: Counter[str] = field(default_factory=Counter)

    @cached_property
    def cluster(self) -> Cluster:
        """Mentions that the user gave keep their own labels, and pass them to the others."""
        labels = Counter(label for _, _, label in sorted(self.places) if label) or self.guesses
        common = max(labels, key=labels.__getitem__, default="")
        return sorted((start, end, label or common) for start, end, label in self.places)

    @cached_property
    def _named(self) -> list[Place]:
        name = self.text[slice(*fullest(sorted(self.places))[:2])]
        return [place for place in self.cluster if self.text[slice(*place[:2])] == name]

    def representative(self, near: int) -> Place:
        """The mention of its fullest name that is nearest to a character."""
        after = bisect_left(self._named, (near,))
        return min(self._named[max(0, after - 1) : after + 1], key=lambda p: abs(p[0] - near))


class _Register:
    """A window's entity is the last one that went by its name, or else one sharing a mention."""

    def __init__(self, text: str, given: Given | None) -> None:
        self.text = text
        self.entities = [_Entity(text, set(own)) for own in (given.clusters if given else ())]
        self._earlier: dict[str | Place, int] = {}  # by a name, and by a mention

    def add(self, reading: Reading) -> list[int]:
        """The index of each of its entities. Give the windows in order."""
        indices = list(map(self._index_of, reading.entities))
        for index, mentions, label in zip(indices, reading.entities, reading.labels, strict=True):
            self.entities[index].guesses[label] += len(mentions)
            for first, last, place, *_ in mentions if mentions[0].cluster is None else ():
                self._earlier[place] = self._earlier[self.text[slice(*place[:2])]] = index
                if reading.window.sees_best(first, last):
                    self.entities[index].places.add(place)
        return indices

    def _index_of(self, mentions: Entity) -> int:
        if mentions[0].cluster is not None:
            return mentions[0].cluster
        places = [each.place for each in mentions]
        for key in (self.text[slice(*fullest(places)[:2])], *places):
            if key in self._earlier:
                return self._earlier[key]
        self.entities.append(_Entity(self.text))
        return len(self.entities) - 1


def merge(readings: Sequence[Reading], given: Given | None, relations: Sequence[str]) -> Prediction:
    """A fact that several windows found is taken from the one that scored it highest."""
    register = _Register(readings[0].window.words.doc.text if readings else "", given)
    best: dict[tuple[int, int, int], tuple[Finding, Reading]] = {}
    for reading in sorted(readings, key=lambda each: each.window.start):
        indices = register.add(reading)
        for finding in reading.findings:
            key = indices[finding.head], indices[finding.tail], finding.relation
            if key not in best or finding.score > best[key][0].score:
                best[key] = finding, reading

    entities = register.entities
    numbers = {
        old: new for new, old in enumerate(i for i, each in enumerate(entities) if each.places)
    }
    rows = []
    for (head, tail, relation), (finding, reading) in best.items():
        if head != tail and head in numbers and tail in numbers:
            nearest = _nearest(reading.entities[finding.head], reading.entities[finding.tail])
            ends = [
                entities[i].representative(m.place[0])
                for i, m in zip((head, tail), nearest, strict=True)
            ]
            row = Row.between(ends[0], relations[relation], ends[1], finding.score)
            evidence = _evidence(reading, finding, nearest)
            rows.append(
                row._replace(
                    head_cluster=numbers[head], tail_cluster=numbers[tail], evidence=evidence
                )
            )
    return Prediction(rows, [entities[index].cluster for index in numbers])


def _nearest(heads: Entity, tails: Entity) -> tuple[Mention, Mention]:
    return min(product(heads, tails), key=lambda pair: abs(pair[0].first - pair[1].first))


def _evidence(
    reading: Reading, finding: Finding, nearest: Sequence[Mention]
) -> tuple[Offsets, ...]:
    """The sentences that the network chose, or else those of the two nearest mentions."""
    words, start = reading.window.words, reading.window.start
    opening = words.sentence_of(start)
    numbers = finding.evidence or sorted({words.sentence_of(m.first) - opening for m in nearest})
    edges = (reading.sentences[number] for number in numbers)
    return tuple((words.start_chars[start + a], words.end_chars[start + b]) for a, b in edges)
