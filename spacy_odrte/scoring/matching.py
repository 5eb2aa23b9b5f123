"""The matching rules, which say when a predicted triple equals a gold triple."""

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
    annotated_relations,
    has_triple_annotation,
    stored_rows,
    unplaced_triples,
)

TripleStrings = tuple[str, str, str]

_STRING_RULES: dict[str, Callable[[str], Hashable]] = {
    "exact": lambda text: " ".join(text.split()),
    "last-word": lambda text: text.split()[-1],
    "first-word": lambda text: text.split()[0],
}
# Where the gold data has no clusters, these compare strings as "exact" does.
CLUSTER_RULES = "cluster", "any-mention"


class ClusterKey(NamedTuple):
    """What identifies an entity under the cluster rules."""

    mentions: frozenset[Offsets]
    repeat: int  # tells apart the few DocRED entities that have identical mentions


class TripleKey(NamedTuple):
    """What a matching rule keeps of a triple. Two triples match if their keys are equal."""

    head: Hashable
    relation: str
    tail: Hashable


class Comparison(NamedTuple):
    """One text's distinct predicted and gold triples."""

    text: str
    predicted: dict[TripleKey, float]  # the best score of each
    gold: set[TripleKey]
    strings: dict[TripleKey, TripleStrings]


def triple_keys(doc: Doc, gold: Doc, match: Match, typed: bool) -> list[TripleKey]:
    """Return the keys of `doc`'s triples, followed by those of triples not found in its text."""
    return [key for key, _, _ in _keyed_triples(doc, gold, match, typed)]


def _keyed_triples(
    doc: Doc, gold: Doc, match: Match, typed: bool
) -> Iterator[tuple[TripleKey, TripleStrings, float]]:
    text, rows, entities = doc.text, stored_rows(doc), None
    if match in CLUSTER_RULES and has_clusters(gold):
        clusters, rows = linked_rows(doc)
        entities = _cluster_keys(clusters)
        if match == "any-mention" and doc is not gold:
            entities = _nearest_gold(entities, _cluster_keys(linked_rows(gold)[0]))
    string_key = _STRING_RULES.get(match, _STRING_RULES["exact"])

    def entity_key(place: Place, cluster: Any) -> Hashable:
        start, end, label = place
        name = (start, end) if match == "span" else string_key(text[start:end])
        name = name if entities is None else entities[cluster]
        return (name, label) if typed else name

    for row in rows:
        head, tail = entity_key(row.head, row.head_cluster), entity_key(row.tail, row.tail_cluster)
        strings = text[slice(*row.head[:2])], row.relation, text[slice(*row.tail[:2])]
        yield TripleKey(head, row.relation, tail), strings, 1.0 if row.score is None else row.score
    for strings in unplaced_triples(doc):
        yield TripleKey(string_key(strings[0]), strings[1], string_key(strings[2])), strings, 1.0


def _cluster_keys(clusters: Sequence[Cluster]) -> list[ClusterKey]:
    counts, keys = Counter[frozenset](), []
    for cluster in clusters:
        mentions = frozenset((start, end) for start, end, _ in cluster)
        keys.append(ClusterKey(mentions, counts[mentions]))
        counts[mentions] += 1
    return keys


def _nearest_gold(found: list[ClusterKey], gold: list[ClusterKey]) -> list[ClusterKey]:
    """Replace each found entity by the gold entity with which it shares most mentions, if any."""
    entity_of = {mention: entity for entity in reversed(gold) for mention in entity.mentions}
    exact, nearest = set(gold), []
    for entity in found:
        votes = Counter(filter(None, map(entity_of.get, sorted(entity.mentions))))
        nearest.append(entity if entity in exact or not votes else votes.most_common(1)[0][0])
    return nearest


def compare(examples: Iterable[Example], match: Match, typed: bool = False) -> Iterator[Comparison]:
    """Yield a comparison for each annotated example. With `typed`, entity types must match too."""
    for example in examples:
        if not has_triple_annotation(example.reference):
            continue
        predicted: dict[TripleKey, float] = {}
        gold: dict[TripleKey, float] = {}
        strings = {}
        for doc, scores in ((example.predicted, predicted), (example.reference, gold)):
            for key, texts, score in _keyed_triples(doc, example.reference, match, typed):
                scores[key], strings[key] = max(scores.get(key, 0.0), score), texts
        if (annotated := annotated_relations(example.reference)) is not None:
            predicted = {
                key: score for key, score in predicted.items() if key.relation in annotated
            }
        yield Comparison(example.text, predicted, set(gold), strings)
