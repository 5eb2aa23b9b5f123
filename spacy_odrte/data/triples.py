"""`Triple`, and the `Doc` and `Span` extensions that hold triples.

A `Doc` stores plain rows of character offsets. Unlike spans or token indices, those survive
serialization and retokenizing, so `Doc._.triples` is a view that builds its spans on each read.
"""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from operator import itemgetter
from typing import Any, NamedTuple, Self

from spacy.tokens import Doc, Span

# The span group that holds entities, in a triple or not.
ENTITIES_KEY = "odrte"


Offsets = tuple[int, int]
Place = tuple[int, int, str]  # a mention's start and end character, and its type
Cluster = Sequence[Place]  # the mentions of one entity, in text order


@dataclass(frozen=True, slots=True)
class Triple:
    """One fact. `score` is a model's confidence from 0 to 1, and None in gold data.

    The last three fields are empty unless mentions were linked, as `docre` links them.
    """

    head: Span
    relation: str
    tail: Span
    score: float | None = None
    head_mentions: Sequence[Span] = ()
    tail_mentions: Sequence[Span] = ()
    evidence: Sequence[Span] = ()  # the sentences that support it


class Row(NamedTuple):
    """A stored triple. Rows sort into text order."""

    head_start: int
    tail_start: int
    head_end: int
    tail_end: int
    relation: str
    head_label: str
    tail_label: str
    score: float | None
    # Indices into the document's clusters.
    head_cluster: int | None = None
    tail_cluster: int | None = None
    evidence: Sequence[Offsets] = ()

    @classmethod
    def between(cls, head: Place, relation: str, tail: Place, score: float | None) -> Self:
        return cls(head[0], tail[0], head[1], tail[1], relation, head[2], tail[2], score)

    def reversed(self) -> "Row":
        """Return the row with its head and tail swapped."""
        return Row.between(self.tail, self.relation, self.head, self.score)._replace(
            head_cluster=self.tail_cluster, tail_cluster=self.head_cluster, evidence=self.evidence
        )

    @property
    def head(self) -> Place:
        return self.head_start, self.head_end, self.head_label

    @property
    def tail(self) -> Place:
        return self.tail_start, self.tail_end, self.tail_label


_SCORE = Row._fields.index("score")


class PartialSpan(Span):
    """A span that begins or ends inside a token, as after `merge_entities`.

    Its text and offsets are exact; its tokens are those that it touches.
    """

    @property
    def text(self) -> str:
        first = self[0].idx
        return self.text_with_ws[self.start_char - first : self.end_char - first]


def span_at(doc: Doc, start: int, end: int, label: str = "") -> Span:
    """Return the span of exactly these characters, even if they begin or end inside a token."""
    span = doc.char_span(start, end, label=label, alignment_mode="expand")
    if span is None or not len(span):
        raise ValueError(f"Characters {start} to {end} are not part of the document's words.")
    if (span.start_char, span.end_char) != (start, end):
        span = PartialSpan(doc, span.start, span.end, label=label)
        span.start_char, span.end_char = start, end
    return span


class Mentions(Sequence[Span]):
    """An entity's spans, made when they are read, since a book may have thousands of them."""

    def __init__(self, doc: Doc, places: Cluster) -> None:
        self.doc, self.places = doc, places

    def __len__(self) -> int:
        return len(self.places)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return tuple(Mentions(self.doc, self.places[index]))
        return span_at(self.doc, *self.places[index])

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and tuple(self) == tuple(other)

    def __hash__(self) -> int:
        return hash(tuple(self))

    def __repr__(self) -> str:
        return repr(tuple(self))


def store_rows(
    doc: Doc,
    rows: Iterable[Row],
    unplaced: Iterable[Sequence[str]] = (),
    clusters: Sequence[Cluster] | None = None,
) -> None:
    """Replace a document's triples. `unplaced` are gold triples whose names the text lacks."""
    doc._.triple_data = {
        "length": _text_length(doc),
        "rows": [
            row[: _SCORE + 1] if clusters is None and not row.evidence else tuple(row)
            for row in sorted(rows, key=itemgetter(slice(_SCORE)))
        ],
        "unplaced": [tuple(strings) for strings in unplaced],
    } | ({} if clusters is None else {"clusters": clusters})


def add_predictions(
    doc: Doc, component: str, rows: list[Row], clusters: Sequence[Cluster] | None
) -> None:
    """Store a component's triples in place of its own earlier ones, and keep other components'."""
    data = doc._.triple_data if has_triple_annotation(doc) else {}
    parts = dict(data.get("by_component", {}))
    if "component" in data:
        parts[data["component"]] = data["rows"], data.get("clusters")
    parts[component] = [tuple(row) for row in rows], clusters
    if len(parts) == 1:
        store_rows(doc, rows, clusters=clusters)
        doc._.triple_data["component"] = component
        return
    # Components with clusters come last, so that a triple found twice keeps its mentions.
    merged, indices = {}, dict[tuple, int]()
    for its_rows, its_clusters in sorted(parts.values(), key=lambda part: part[1] is not None):
        new = [indices.setdefault(tuple(map(tuple, c)), len(indices)) for c in its_clusters or ()]
        for row in (Row(*row) for row in its_rows):
            if row.head_cluster is not None and row.tail_cluster is not None:
                head, tail = new[row.head_cluster], new[row.tail_cluster]
                row = row._replace(head_cluster=head, tail_cluster=tail)
            merged[row.head[:2], row.relation, row.tail[:2]] = row
    has_clusters = any(its_clusters is not None for _, its_clusters in parts.values())
    store_rows(doc, merged.values(), clusters=list(indices) if has_clusters else None)
    doc._.triple_data["by_component"] = parts


def stored_rows(doc: Doc) -> list[Row]:
    return [Row(*row) for row in _stored(doc, "rows")]


def stored_clusters(doc: Doc) -> list[Cluster] | None:
    """Return the entities that were stored with the triples, or None if none were."""
    clusters = doc._.triple_data.get("clusters") if has_triple_annotation(doc) else None
    # Serializing may have turned the places into lists.
    return (
        None if clusters is None else [[(a, b, label) for a, b, label in each] for each in clusters]
    )


def has_triple_annotation(doc: Doc) -> bool:
    """Whether triples were ever set, even to none. Data copied from a longer text is ignored."""
    data = doc._.triple_data
    return data is not None and data["length"] == _text_length(doc)


def annotated_relations(doc: Doc) -> frozenset[str] | None:
    """Return the relations whose absence from a gold document is meant, or None for all."""
    if doc._.annotated_for is None:
        return None
    return frozenset([*doc._.annotated_for, *(row.relation for row in stored_rows(doc))])


def unplaced_triples(doc: Doc) -> list[tuple[str, str, str]]:
    """Return the gold triples with an entity that the text lacks. They count against recall."""
    return [(head, relation, tail) for head, relation, tail in _stored(doc, "unplaced")]


def _text_length(doc: Doc) -> int:
    return doc[-1].idx + len(doc[-1]) if len(doc) else 0


def _stored(doc: Doc, key: str) -> Sequence[Sequence]:
    return doc._.triple_data[key] if has_triple_annotation(doc) else ()


def _triple_of(doc: Doc, row: Row) -> Triple:
    def mentions(index: int | None) -> Sequence[Span]:
        return () if index is None else Mentions(doc, doc._.triple_data["clusters"][index])

    return Triple(
        span_at(doc, *row.head),
        row.relation,
        span_at(doc, *row.tail),
        row.score,
        mentions(row.head_cluster),
        mentions(row.tail_cluster),
        tuple(span_at(doc, *sentence) for sentence in row.evidence),
    )


def place_of(doc: Doc, span: Span) -> Place:
    """Return a span's offsets and label, leaving out any whitespace at its edges."""
    if not isinstance(span, Span):
        raise TypeError(f"A triple's head and tail must be Spans, such as doc[0:2], not {span!r}.")
    if span.doc is not doc and span.doc.text != doc.text:
        raise ValueError(f"The span {span.text!r} belongs to a document with another text.")
    text = span.text
    if not text.strip():
        raise ValueError("A triple's head and tail must each hold a word, but one is empty.")
    return *trimmed(text, span.start_char), span.label_


def trimmed(stretch: str, start: int) -> Offsets:
    """Return the offsets of a string that begins at `start`, less the whitespace at its edges."""
    return start + len(stretch) - len(stretch.lstrip()), start + len(stretch.rstrip())


def _row_of(doc: Doc, triple: Triple) -> Row:
    if not isinstance(triple, Triple):
        raise TypeError(f"Doc._.triples takes spacy_odrte.Triple objects, not {triple!r}.")
    if not isinstance(triple.relation, str) or not triple.relation:
        raise TypeError(f"A triple's relation must be a name, not {triple.relation!r}.")
    head, tail = place_of(doc, triple.head), place_of(doc, triple.tail)
    score = None if triple.score is None else float(triple.score)
    evidence = tuple(place_of(doc, sentence)[:2] for sentence in triple.evidence)
    return Row.between(head, str(triple.relation), tail, score)._replace(evidence=evidence)


def get_doc_triples(doc: Doc) -> tuple[Triple, ...]:
    return tuple(_triple_of(doc, row) for row in stored_rows(doc))


def set_doc_triples(doc: Doc, triples: Iterable[Triple] | None) -> None:
    if triples is None:
        doc._.triple_data = None
        return
    triples = list(triples)
    rows = [_row_of(doc, triple) for triple in triples]
    if not any(triple.head_mentions or triple.tail_mentions for triple in triples):
        store_rows(doc, rows)
        return
    indices: dict[Cluster, int] = {}

    # Triples often share a list of mentions, so its cluster is cached by the list's id().
    seen: dict[int, tuple[int, dict[Offsets, Place]]] = {}

    def index_of(place: Place, mentions: Sequence[Span]) -> int | None:
        if not mentions:
            return None
        key = id(mentions.places if isinstance(mentions, Mentions) else mentions)
        if key not in seen or place[:2] not in seen[key][1]:
            places = {each[:2]: each for each in (place, *(place_of(doc, m) for m in mentions))}
            seen[key] = indices.setdefault(tuple(sorted(places.values())), len(indices)), places
        return seen[key][0]

    rows = [
        row._replace(
            head_cluster=index_of(row.head, triple.head_mentions),
            tail_cluster=index_of(row.tail, triple.tail_mentions),
        )
        for row, triple in zip(rows, triples, strict=True)
    ]
    store_rows(doc, rows, clusters=list(indices))


def get_span_triples(span: Span) -> tuple[Triple, ...]:
    stored, start, end = _stored(span.doc, "rows"), span.start_char, span.end_char
    first, last = (bisect_left(stored, edge, key=itemgetter(0)) for edge in (start, end))
    rows = (Row(*row) for row in stored[first:last])
    return tuple(
        _triple_of(span.doc, row)
        for row in rows
        if start <= row.tail_start and max(row.head_end, row.tail_end) <= end
    )


Doc.set_extension("triple_data", default=None, force=True)
# The only relations that the annotators looked for, or None for all. Others are unknown.
Doc.set_extension("annotated_for", default=None, force=True)
Doc.set_extension("triples", getter=get_doc_triples, setter=set_doc_triples, force=True)
Doc.set_extension("has_triple_annotation", getter=has_triple_annotation, force=True)
Span.set_extension("triples", getter=get_span_triples, force=True)
