"""When a predicted triple counts as the same as a gold one."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from spacy.tokens import Doc
from spacy.training import Example

from ..choices import Match
from ..data.clusters import has_clusters, linked_rows
from ..data.triples import (
    Cluster,
    Offsets,
    Place,
    has_triple_annotation,
    stored_rows,
    unplaced_triples,
)

TripleStrings = tuple[str, str, str]

_OF_STRING: dict[str, Callable[[str], Hashable]] = {
    "exact": lambda text: " ".join(text.split()),
    "last-word": lambda text: text.split()[-1],
    "first-word": lambda text: text.split()[0],
}
# Where the gold data has no clusters, these compare strings as "exact" does.
CLUSTER_RULES = "cluster", "any-mention"


class ClusterKey(NamedTuple):
    """An entity under the cluster rules."""

    mentions: frozenset[Offsets]
    repeat: int  # a few of DocRED's entities have the very same mentions as another


class TripleKey(NamedTuple):
    head: Hashable
    relation: str
    tail: Hashable


class Comparison(NamedTuple):
    """One text's distinct triples. Each prediction has its best score."""

    text: str
    predicted: dict[TripleKey, float]
    gold: set[TripleKey]
    strings: dict[TripleKey, TripleStrings]


def triple_keys(doc: Doc, gold: Doc, match: Match, typed: bool) -> list[TripleKey]:
    """A key for each of its triples, and then for each that its text lacks."""
    return [key for key, _, _ in _keyed(doc, gold, match, typed)]


def _keyed(
    doc: Doc, gold: Doc, match: Match, typed: bool
) -> Iterator[tuple[TripleKey, TripleStrings, float]]:
    text, rows, entities = doc.text, stored_rows(doc), None
    if match in CLUSTER_RULES and has_clusters(gold):
        clusters, rows = linked_rows(doc)
        entities = _identities(clusters)
        if match == "any-mention" and doc is not gold:
            entities = _nearest(entities, _identities(linked_rows(gold)[0]))
    of_string = _OF_STRING.get(match, _OF_STRING["exact"])

    def identify(place: Place, cluster: Any) -> Hashable:
        start, end, label = place
        name = (start, end) if match == "span" else of_string(text[start:end])
        name = name if entities is None else entities[cluster]
        return (name, label) if typed else name

    for row in rows:
        head, tail = identify(row.head, row.head_cluster), identify(row.tail, row.tail_cluster)
        strings = text[slice(*row.head[:2])], row.relation, text[slice(*row.tail[:2])]
        yield TripleKey(head, row.relation, tail), strings, 1.0 if row.score is None else row.score
    for strings in unplaced_triples(doc):
        yield TripleKey(of_string(strings[0]), strings[1], of_string(strings[2])), strings, 1.0


def _identities(clusters: Sequence[Cluster]) -> list[ClusterKey]:
    counts, identities = Counter[frozenset](), []
    for cluster in clusters:
        mentions = frozenset((start, end) for start, end, _ in cluster)
        identities.append(ClusterKey(mentions, counts[mentions]))
        counts[mentions] += 1
    return identities


def _nearest(found: list[ClusterKey], gold: list[ClusterKey]) -> list[ClusterKey]:
    """Each entity as the gold one with which it shares the most mentions, if it shares any."""
    owners = {mention: each for each in reversed(gold) for mention in each.mentions}
    exact, nearest = set(gold), []
    for each in found:
        votes = Counter(owners[mention] for mention in sorted(each.mentions) if mention in owners)
        nearest.append(each if each in exact or not votes else votes.most_common(1)[0][0])
    return nearest


def compare(examples: Iterable[Example], match: Match, typed: bool = False) -> Iterator[Comparison]:
    """Texts that were never annotated are left out. `typed` requires the entity types too."""
    for example in examples:
        if not has_triple_annotation(example.reference):
            continue
        predicted: dict[TripleKey, float] = {}
        gold: dict[TripleKey, float] = {}
        strings = {}
        for doc, scores in ((example.predicted, predicted), (example.reference, gold)):
            for key, own_strings, score in _keyed(doc, example.reference, match, typed):
                scores[key], strings[key] = max(scores.get(key, 0.0), score), own_strings
        yield Comparison(example.text, predicted, set(gold), strings)
