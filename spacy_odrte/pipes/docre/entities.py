"""Entities as words: those that a user gives, and those of one passage."""

from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from spacy.tokens import Doc

from ...data.clusters import COREF_KEY, places_of, read_clusters
from ...data.triples import Cluster, Place, span_at
from ...errors import UserError
from ...text.windows import Window
from ...text.words import Words
from ..entities import ENTS, inside

AUTO = "auto"


class Mention(NamedTuple):
    first: int  # a word of the document
    last: int
    place: Place
    cluster: int | None = None  # its index among the document's known entities
    chance: float = 1.0


Entity = list[Mention]  # those in one window, in text order


class Given(NamedTuple):
    """`mentions` are sorted. Those without a cluster are left to be grouped."""

    clusters: list[Cluster]
    mentions: list[Mention]

    def within(self, window: Window) -> tuple[list[Entity], list[Mention]]:
        """The known entities, and the other mentions."""
        by_cluster = defaultdict(list)
        for mention in inside(self.mentions, window):
            by_cluster[mention.cluster].append(mention)
        loose = by_cluster.pop(None, [])
        return list(by_cluster.values()), loose


def label_of(entity: Iterable[Mention]) -> str:
    labels = Counter(mention.place[2] for mention in entity if mention.place[2])
    return max(labels, key=labels.__getitem__, default="")


def read_given(words: Words, source: str | None) -> Given | None:
    """None if the entities are to be found."""
    doc = words.doc
    if source is None or not len(words):
        return None
    if source == AUTO and (clusters := read_clusters(doc)) is not None:
        return _given(words, clusters, [])
    clusters = read_clusters(doc, COREF_KEY if source == AUTO else source)
    spans: Sequence | None = None
    if source in (AUTO, ENTS):
        spans = doc.ents if doc.has_annotation("ENT_IOB") else None
    elif clusters is None and source in doc.spans:
        spans = list(doc.spans[source])
    if clusters is None and spans is None:
        if source == AUTO:
            return None
        target = "doc.ents" if source == ENTS else f"a span group {source!r} or '{source}_1'"
        raise UserError(
            f"entities_from needs {target}, which nothing has set. "
            "Place the component that sets it before this one."
        )
    if clusters and spans and doc.has_annotation("DEP"):
        clusters = _narrowed(doc, clusters)
    return _given(words, clusters or [], places_of(doc, spans or ()))


def _narrowed(doc: Doc, clusters: list[Cluster]) -> list[Cluster]:
    """A chain holds whole phrases, such as "Oslo, the capital". One headed by a name becomes it."""
    names = {token.i: name for name in doc.ents for token in name}
    phrases = ([span_at(doc, *place) for place in cluster] for cluster in clusters)
    return [places_of(doc, (names.get(span.root.i, span) for span in own)) for own in phrases]


def _given(words: Words, clusters: list[Cluster], places: list[Place]) -> Given:
    """A coreference component leaves out types, and names that occur once. `places` add both."""
    labels = {(start, end): label for start, end, label in places}
    clusters = [
        [(start, end, label or labels.get((start, end), "")) for start, end, label in cluster]
        for cluster in clusters
    ]

    def mention(place: Place, cluster: int | None) -> Mention:
        first, after = (
            bisect_right(words.end_chars, place[0]),
            bisect_left(words.start_chars, place[1]),
        )
        return Mention(first, after - 1, place, cluster)

    mentions = [mention(place, i) for i, cluster in enumerate(clusters) for place in cluster]
    taken = {each.place[:2] for each in mentions}
    mentions += [mention(place, None) for place in places if place[:2] not in taken]
    return Given(clusters, sorted(mentions, key=lambda each: each[:2]))
