"""`Triple`, and the `Doc` and `Span` extensions that hold triples.

A `Doc` stores plain rows of character offsets. Unlike spans or token indices, those survive
serialization and retokenizing, so `Doc._.triples` is a view that builds its spans on each read.
"""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from operator import itemgetter
from typing import NamedTuple

from spacy.tokens import Doc, Span

# The span group that holds entities, in a triple or not.
ENTITIES_KEY = "odrte"


@dataclass(frozen=True, slots=True)
class Triple:
    """One fact. `score` is a model's confidence from 0 to 1, and None in gold data."""

    head: Span
    relation: str
    tail: Span
    score: float | None = None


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


class PartialSpan(Span):
    """Characters that begin or end inside a token, as after `merge_entities`.

    Its text and offsets are exact; its tokens are those that it touches.
    """

    @property
    def text(self) -> str:
        first = self[0].idx
        return self.text_with_ws[self.start_char - first : self.end_char - first]


def span_at(doc: Doc, start: int, end: int, label: str = "") -> Span:
    """The span of exactly these characters, whatever the tokens are."""
    span = doc.char_span(start, end, label=label, alignment_mode="expand")
    if span is None or not len(span):
        raise ValueError(f"Characters {start} to {end} are not part of the document's words.")
    if (span.start_char, span.end_char) != (start, end):
        span = PartialSpan(doc, span.start, span.end, label=label)
        span.start_char, span.end_char = start, end
    return span


def store_rows(doc: Doc, rows: Iterable[Row], unplaced: Iterable[Sequence[str]] = ()) -> None:
    """Annotate `doc`. `unplaced` are gold (head, relation, tail) strings that the text lacks."""
    doc._.triple_data = {
        "length": _text_length(doc),
        "rows": [tuple(row) for row in sorted(rows, key=itemgetter(slice(-1)))],
        "unplaced": [tuple(strings) for strings in unplaced],
    }


def has_triple_annotation(doc: Doc) -> bool:
    """Whether triples were ever set, even to none. False for a slice that copied its parent's."""
    data = doc._.triple_data
    return data is not None and data["length"] == _text_length(doc)


def unplaced_triples(doc: Doc) -> list[tuple[str, str, str]]:
    """Gold triples with an entity that the text lacks. They count against recall."""
    return [(head, relation, tail) for head, relation, tail in _stored(doc, "unplaced")]


def _text_length(doc: Doc) -> int:
    return doc[-1].idx + len(doc[-1]) if len(doc) else 0


def _stored(doc: Doc, key: str) -> Sequence[Sequence]:
    return doc._.triple_data[key] if has_triple_annotation(doc) else ()


def _triple_of(doc: Doc, row: Row) -> Triple:
    head = span_at(doc, row.head_start, row.head_end, row.head_label)
    tail = span_at(doc, row.tail_start, row.tail_end, row.tail_label)
    return Triple(head, row.relation, tail, row.score)


def _trimmed_offsets(doc: Doc, span: Span) -> tuple[int, int]:
    if not isinstance(span, Span):
        raise TypeError(f"A triple's head and tail must be Spans, such as doc[0:2], not {span!r}.")
    if span.doc is not doc and span.doc.text != doc.text:
        raise ValueError(f"The span {span.text!r} belongs to a document with another text.")
    text = span.text
    if not text.strip():
        raise ValueError("A triple's head and tail must each hold a word, but one is empty.")
    start = span.start_char + len(text) - len(text.lstrip())
    return start, start + len(text.strip())


def _row_of(doc: Doc, triple: Triple) -> Row:
    if not isinstance(triple, Triple):
        raise TypeError(f"Doc._.triples takes spacy_odrte.Triple objects, not {triple!r}.")
    if not isinstance(triple.relation, str) or not triple.relation:
        raise TypeError(f"A triple's relation must be a name, not {triple.relation!r}.")
    head_start, head_end = _trimmed_offsets(doc, triple.head)
    tail_start, tail_end = _trimmed_offsets(doc, triple.tail)
    score = None if triple.score is None else float(triple.score)
    labels = triple.head.label_, triple.tail.label_
    return Row(head_start, tail_start, head_end, tail_end, str(triple.relation), *labels, score)


def get_doc_triples(doc: Doc) -> tuple[Triple, ...]:
    return tuple(_triple_of(doc, Row(*row)) for row in _stored(doc, "rows"))


def set_doc_triples(doc: Doc, triples: Iterable[Triple] | None) -> None:
    if triples is None:
        doc._.triple_data = None
    else:
        store_rows(doc, [_row_of(doc, triple) for triple in triples])


def get_span_triples(span: Span) -> tuple[Triple, ...]:
    stored, start, end = _stored(span.doc, "rows"), span.start_char, span.end_char
    first, last = (bisect_left(stored, edge, key=itemgetter(0)) for edge in (start, end))
    return tuple(
        _triple_of(span.doc, row)
        for row in map(Row._make, stored[first:last])
        if start <= row.tail_start and max(row.head_end, row.tail_end) <= end
    )


Doc.set_extension("triple_data", default=None, force=True)
Doc.set_extension("triples", getter=get_doc_triples, setter=set_doc_triples, force=True)
Doc.set_extension("has_triple_annotation", getter=has_triple_annotation, force=True)
Span.set_extension("triples", getter=get_span_triples, force=True)
