"""The form that every annotation format is read into: text, with mentions by character offsets."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self, cast

import numpy
from spacy.attrs import IDX, SENT_START
from spacy.language import Language
from spacy.tokens import Doc, Span
from spacy.util import filter_spans

from ..errors import UserError
from . import structure
from .clusters import exact_spans, has_clusters, link, linked_rows, write_clusters
from .triples import (
    ENTITIES_KEY,
    Cluster,
    Offsets,
    PartialSpan,
    Place,
    Row,
    span_at,
    store_rows,
    stored_rows,
    unplaced_triples,
)


class Mention(NamedTuple):
    """An entity. Its offsets are None until it is placed, and stay so if the text lacks it."""

    text: str
    start: int | None = None
    end: int | None = None
    label: str = ""

    @classmethod
    def of(cls, span: Span) -> Self:
        return cls(span.text, span.start_char, span.end_char, span.label_)


class Fact(NamedTuple):
    head: Mention
    relation: str
    tail: Mention
    score: float | None = None
    # Indices into the record's clusters.
    head_cluster: int | None = None
    tail_cluster: int | None = None
    evidence: Sequence[Offsets] = ()

    @classmethod
    def of(cls, row: Row, text: str) -> Self:
        head, tail = (Mention(text[end[0] : end[1]], *end) for end in (row.head, row.tail))
        return cls(
            head, row.relation, tail, row.score, row.head_cluster, row.tail_cluster, row.evidence
        )

    @property
    def row(self) -> Row | None:
        """None if the text lacks the head or the tail."""
        head, tail = cast(Place, self.head[1:]), cast(Place, self.tail[1:])
        if None in (*head, *tail):
            return None
        return Row.between(head, self.relation, tail, self.score)._replace(
            head_cluster=self.head_cluster, tail_cluster=self.tail_cluster, evidence=self.evidence
        )

    @property
    def strings(self) -> tuple[str, str, str]:
        return self.head.text, self.relation, self.tail.text


class Task(NamedTuple):
    """Where a record stands in an annotation tool. Records with one key are the same text."""

    key: Hashable
    annotator: str
    # Whether the tool writes a text that nobody has opened just like one with no fact.
    lists_untouched: bool = False

    @classmethod
    def in_file(cls, key: Hashable, place: str, *, lists_untouched: bool = False) -> Self:
        """A task whose annotator is known only as the file that holds it."""
        return cls(key, place.rpartition(", ")[0], lists_untouched)


@dataclass
class Record:
    """One text. `facts` is None if it was never annotated; `fields` are its other keys."""

    place: str
    text: str
    facts: list[Fact] | None = None
    entities: list[Mention] = field(default_factory=list)
    fields: dict[str, Any] = field(default_factory=dict)
    # For each entity that the file gave as a string, the places that it could have taken.
    occurrences: dict[str, list[tuple[int, int]]] = field(default_factory=dict)
    # The annotated document, with its own tokens, if the record comes from a DocBin.
    stored: Doc | None = None
    task: Task | None = None
    # What reading left out or changed: a kind from `findings.KINDS`, the thing itself, and its
    # place if that is not the record's.
    notes: list[tuple] = field(default_factory=list)
    # Whether the file has a list of this text's entities, so that an empty one means "none".
    lists_entities: bool = False

    @classmethod
    def of(cls, doc: Doc, place: str, fields: dict[str, Any]) -> Self:
        text, facts = doc.text, None
        clusters, rows = linked_rows(doc) if has_clusters(doc) else (None, stored_rows(doc))
        if doc._.has_triple_annotation:
            facts = [Fact.of(row, text) for row in rows]
            facts += [Fact(Mention(h), name, Mention(t)) for h, name, t in unplaced_triples(doc)]
        entities = list(map(Mention.of, exact_spans(doc, doc.spans.get(ENTITIES_KEY, ()))))
        fields = fields if clusters is None else structure.with_clusters(fields, text, clusters)
        return cls(place, text, facts, entities, fields, stored=doc)

    @property
    def clusters(self) -> list[Cluster] | None:
        """An entity outside them is one more. A mention's type may come from `entities`."""
        if (clusters := structure.clusters_in(self.fields, self.text)) is None:
            return None
        types = {
            each[1:3]: each.label for each in reversed(self.mentions) if each.start is not None
        }
        taken = {place[:2] for cluster in clusters for place in cluster}
        clusters += [[cast(Place, (*place, ""))] for place in sorted(types.keys() - taken)]
        return [
            [(start, end, label or types.get((start, end), "")) for start, end, label in cluster]
            for cluster in clusters
        ]

    def unannotated(self) -> "Record":
        fields = self.fields
        if (clusters := self.clusters) is not None:
            fields = structure.with_clusters(fields, self.text, clusters)
        return Record(self.place, self.text, fields=fields)

    @property
    def mentions(self) -> list[Mention]:
        """The distinct heads, tails and other entities."""
        ends = (end for fact in self.facts or () for end in (fact.head, fact.tail))
        return list(dict.fromkeys([*ends, *self.entities]))

    @property
    def unrelated_entities(self) -> list[Mention]:
        related = {end[:3] for fact in self.facts or () for end in (fact.head, fact.tail)}
        return [entity for entity in self.entities if entity[:3] not in related]

    def tokenize(self, nlp: Language) -> Doc:
        self.check_text(nlp.max_length)
        return nlp.make_doc(self.text)

    def check_text(self, max_length: int) -> None:
        if len(self.text) > max_length:
            raise UserError(
                f"{self.place}: the text has {len(self.text):,} characters, and the limit is "
                f"{max_length:,}. Split it into several texts."
            )
        _check_encodable(self.text, self.place, "text")

    def check_clusters(self) -> None:
        try:
            structure.checked_clusters(self.fields, self.text)
        except ValueError as error:
            raise UserError(
                f'{self.place}, field "clusters": {error}. Correct the offsets.'
            ) from error

    def annotate(self, doc: Doc) -> Doc:
        """Put the annotation on a document with this text, whatever its tokens."""
        for label in {m.label for m in self.mentions} | {f.relation for f in self.facts or ()}:
            _check_encodable(label, self.place, "label")
        if self.facts is not None:
            rows = [row for fact in self.facts if (row := fact.row)]
            unplaced = [fact.strings for fact in self.facts if fact.row is None]
            if (clusters := self.clusters) is None:
                rows = [row._replace(head_cluster=None, tail_cluster=None) for row in rows]
            else:
                rows = link(rows, clusters)
            store_rows(doc, rows, unplaced, clusters)
        self._mark_sentences(doc)
        if self.entities:
            spans = [
                span_at(doc, start, end, label)
                for _, start, end, label in self.entities
                if start is not None and end is not None
            ]
            doc.spans[ENTITIES_KEY] = spans
        return doc

    def set_ents(self, doc: Doc) -> Doc:
        """Put the typed entities in `doc.ents` for spaCy's `ner`, unless they are set already.

        Of overlapping entities the longest is kept. The tokens of any other entity, such as one
        without a type or inside a token, are marked as missing, so `ner` is not taught that they
        are outside an entity. So is the whole text if nothing is known about its entities.
        """
        places = [each[1:] for each in self.mentions if each.start is not None]
        places += [place for cluster in self.clusters or () for place in cluster]
        is_known = any(label for *_, label in places) or (self.lists_entities and not places)
        if not is_known or doc.has_annotation("ENT_IOB"):
            return doc
        # The other occurrences of an entity that was given as a string may be entities too.
        places += [(*place, "") for found in self.occurrences.values() for place in found]
        spans = [span_at(doc, *cast(Place, place)) for place in places]
        ents = filter_spans(s for s in spans if s.label_ and not isinstance(s, PartialSpan))
        unsure = {t.i for span in spans for t in span} - {t.i for span in ents for t in span}
        doc.set_ents(ents, missing=[doc[i : i + 1] for i in unsure], default="outside")
        return doc

    def give_entities(self, doc: Doc) -> Doc:
        """Put the clusters and sentences, if the record has clusters, where `docre` looks."""
        if (clusters := self.clusters) is not None:
            write_clusters(doc, clusters)
            self._mark_sentences(doc)
        return doc

    def _mark_sentences(self, doc: Doc) -> None:
        if starts := structure.sentence_starts_in(self.fields, self.text):
            opens = numpy.isin(doc.to_array(IDX), [0, *starts])
            doc.from_array([SENT_START], cast(Any, numpy.where(opens, 1, -1).astype("uint64")))


def _check_encodable(string: str, place: str, field: str) -> None:
    try:
        string.encode()
    except UnicodeEncodeError as error:
        raise UserError(
            f'{place}, field "{field}": it holds half of a UTF-16 pair. Remove that.'
        ) from error
