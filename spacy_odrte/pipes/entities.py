"""A text's known entities, which are the gold ones or the user's, and writing found entities."""

from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from spacy.tokens import Doc, Span
from spacy.util import filter_spans

from ..data.clusters import COREF_KEY, places_of, read_clusters
from ..data.triples import Cluster, Place, span_at
from ..errors import UserError
from ..text.windows import Window, inside
from ..text.words import Words

# As the value of a setting, "ents" names `doc.ents`, and most other names are span groups.
ENTS, AUTO = "ents", "auto"


class Mention(NamedTuple):
    first: int  # a word of the document
    last: int
    place: Place  # its characters and its label
    cluster: int | None = None  # the index of its entity, if that is known
    probability: float = 1.0


Entity = list[Mention]  # an entity's mentions in one window, in text order


class KnownEntities(NamedTuple):
    clusters: list[Cluster]
    mentions: list[Mention]  # sorted

    def within(self, window: Window) -> tuple[list[Entity], list[Mention]]:
        """Return the window's entities, and its mentions that belong to no cluster."""
        by_cluster = defaultdict(list)
        for mention in inside(self.mentions, window):
            by_cluster[mention.cluster].append(mention)
        ungrouped = by_cluster.pop(None, [])
        return list(by_cluster.values()), ungrouped


def label_of(mentions: Iterable[Mention]) -> str:
    """Return the most common label among an entity's mentions."""
    labels = Counter(mention.place[2] for mention in mentions if mention.place[2])
    return max(labels, key=labels.__getitem__, default="")


def read_entities(words: Words, source: str | None, setting: str) -> KnownEntities | None:
    """Read the entities that `source` names, or return None if they are to be found.

    `setting` is the name of the setting that holds `source`, for the error message.
    """
    doc = words.doc
    if source is None or not len(words):
        return None
    if source == AUTO and (clusters := read_clusters(doc)) is not None:
        return _known(words, clusters, [])
    spans: Sequence[Span] | None = None
    if source not in (AUTO, ENTS):
        clusters = read_clusters(doc, source)
        if clusters is None and source in doc.spans:
            spans = list(doc.spans[source])
    else:
        clusters = read_clusters(doc, COREF_KEY) if source == AUTO else None
        spans = doc.ents if doc.has_annotation("ENT_IOB") else None
    if clusters is None and spans is None:
        if source == AUTO:
            return None
        target = "doc.ents" if source == ENTS else f"a span group {source!r} or '{source}_1'"
        raise UserError(
            f"{setting} needs {target}, which nothing has set. "
            "Place the component that sets it before this one."
        )
    if clusters and spans and doc.has_annotation("DEP"):
        clusters = _narrow_to_names(doc, clusters)
    return _known(words, clusters or [], places_of(doc, spans or ()))


def _narrow_to_names(doc: Doc, clusters: list[Cluster]) -> list[Cluster]:
    """Replace a phrase that a name heads, such as "Oslo, the capital", with that name."""
    names = {token.i: name for name in doc.ents for token in name}
    chains = ([span_at(doc, *place) for place in cluster] for cluster in clusters)
    return [places_of(doc, (names.get(span.root.i, span) for span in chain)) for chain in chains]


def with_places(clusters: list[Cluster], places: list[Place]) -> tuple[list[Cluster], list[Place]]:
    """Give unlabelled mentions the labels of `places`. Also returns the places in no cluster."""
    labels = {(start, end): label for start, end, label in reversed(places) if label}
    taken = {place[:2] for cluster in clusters for place in cluster}
    labelled: list[Cluster] = [
        [(start, end, label or labels.get((start, end), "")) for start, end, label in cluster]
        for cluster in clusters
    ]
    return labelled, [place for place in places if place[:2] not in taken]


def _known(words: Words, clusters: list[Cluster], places: list[Place]) -> KnownEntities:
    def mention(place: Place, cluster: int | None) -> Mention:
        first = bisect_right(words.end_chars, place[0])
        return Mention(first, bisect_left(words.start_chars, place[1]) - 1, place, cluster)

    # A coreference component leaves out the types, and the names that occur only once.
    clusters, others = with_places(clusters, places)
    mentions = [mention(place, i) for i, cluster in enumerate(clusters) for place in cluster]
    mentions += [mention(place, None) for place in others]
    return KnownEntities(clusters, sorted(mentions, key=lambda mention: mention[:2]))


def write_entities(doc: Doc, places: Iterable[Place], target: str) -> None:
    """Add entities to `target`. `doc.ents` takes the longest that overlap none that it has."""
    spans = [span_at(doc, *place) for place in places]
    if target == ENTS:
        free = [span for span in spans if not any(token.ent_type for token in span)]
        for span in free:
            span.label_ = span.label_ or "ENTITY"
        doc.set_ents(filter_spans(free), default="unmodified")
    else:
        group = doc.spans.setdefault(target, [])
        present = {(span.start, span.end, span.label) for span in group}
        group.extend([span for span in spans if (span.start, span.end, span.label) not in present])
