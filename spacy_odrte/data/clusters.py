"""Entities as clusters of mentions: in span groups, and beside a document's triples."""

import re
from collections.abc import Iterable, Sequence

from spacy.tokens import Doc, Span

from .triples import (
    Cluster,
    Place,
    Row,
    has_triple_annotation,
    place_of,
    span_at,
    stored_clusters,
    stored_rows,
)

# All of a text's entities, in the groups entity_clusters_1, entity_clusters_2 and so on.
CLUSTERS_KEY = "entity_clusters"
# Chains of two or more mentions, named as spaCy's coreference components name them.
COREF_KEY = "coref_clusters"


def read_clusters(doc: Doc, key: str = CLUSTERS_KEY) -> list[Cluster] | None:
    """Read the span groups `key_1`, `key_2` and so on as clusters, or return None without any."""
    pattern = re.compile(rf"{re.escape(key)}_(\d+)")
    groups = sorted((int(m[1]), m[0]) for m in map(pattern.fullmatch, doc.spans) if m)
    clusters = [places_of(doc, doc.spans[name]) for _, name in groups]
    return [cluster for cluster in clusters if cluster] if groups else None


def places_of(doc: Doc, spans: Iterable[Span]) -> list[Place]:
    """Return the offsets and labels of the distinct spans that are not blank, in text order."""
    places: dict[tuple, Place] = {}
    for place in (place_of(doc, span) for span in exact_spans(doc, spans)):
        places.setdefault(place[:2], place)
    return sorted(places.values())


def exact_spans(doc: Doc, spans: Iterable[Span]) -> list[Span]:
    """Rebuild spans from their offsets, since a span group widens their text to whole tokens."""
    exact = (span_at(doc, s.start_char, s.end_char, s.label_) for s in spans if len(s))
    return [span for span in exact if span.text.strip()]


def write_clusters(doc: Doc, clusters: Sequence[Cluster], key: str = CLUSTERS_KEY) -> None:
    """Write one span group for each cluster. One empty group says that there is no entity."""
    for number, cluster in enumerate(clusters or [[]], start=1):
        doc.spans[f"{key}_{number}"] = [span_at(doc, *place) for place in cluster]


def has_clusters(doc: Doc) -> bool:
    is_stored = has_triple_annotation(doc) and doc._.triple_data.get("clusters") is not None
    return is_stored or read_clusters(doc) is not None


def linked_rows(doc: Doc) -> tuple[list[Cluster], list[Row]]:
    """Return a document's entities, and its rows with their heads' and tails' indices."""
    clusters = stored_clusters(doc) or []
    taken = {place[:2] for cluster in clusters for place in cluster}
    groups = read_clusters(doc) or ()
    clusters += [group for group in groups if taken.isdisjoint(place[:2] for place in group)]
    return clusters, link(stored_rows(doc), clusters)


def link(rows: Iterable[Row], clusters: list[Cluster]) -> list[Row]:
    """Give each row its head's and tail's cluster. A mention in none gets a new cluster.

    The index that a row already has counts only where a mention is in two clusters, since a user
    who corrects a triple's offsets may forget to correct that index.
    """
    owners: dict[tuple, list[int]] = {}
    for index, cluster in enumerate(clusters):
        for place in cluster:
            owners.setdefault(place[:2], []).append(index)

    def owner(place: Place, hint: int | None) -> int:
        if place[:2] not in owners:
            owners[place[:2]] = [len(clusters)]
            clusters.append([place])
        return hint if hint is not None and hint in owners[place[:2]] else owners[place[:2]][0]

    return [
        row._replace(
            head_cluster=owner(row.head, row.head_cluster),
            tail_cluster=owner(row.tail, row.tail_cluster),
        )
        for row in rows
    ]


def longest_mention(cluster: Cluster) -> Place:
    """Return the mention that names an entity: its longest, preferring those with a type."""
    return max(cluster, key=lambda place: (bool(place[2]), place[1] - place[0]))
