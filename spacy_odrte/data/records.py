"""`Record`, which every format is read into: a text, with its triples by character offsets."""

import csv
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self, cast

import numpy
from spacy.attrs import IDX, SENT_START
from spacy.language import Language
from spacy.tokens import Doc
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
    place_of,
    span_at,
    store_rows,
    stored_rows,
    unplaced_triples,
)


class Mention(NamedTuple):
    """An entity in a text. Its offsets are None if it has not been found there."""

    text: str
    start: int | None = None
    end: int | None = None
    label: str = ""

    @classmethod
    def at(cls, place: Place, text: str) -> Self:
        return cls(text[place[0] : place[1]], *place)


class Fact(NamedTuple):
    """A triple as plain data, which needs no `Doc`."""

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
        head, tail = Mention.at(row.head, text), Mention.at(row.tail, text)
        return cls(
            head, row.relation, tail, row.score, row.head_cluster, row.tail_cluster, row.evidence
        )

    @property
    def row(self) -> Row | None:
        """The triple as a `Doc` stores it, or None if the text lacks the head or the tail."""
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
    """A record's task and annotator, for merging several annotations of one text."""

    # Records with the same key are annotations of the same text.
    key: Hashable
    annotator: str
    # True if the format cannot tell an unannotated text from a text with no triple.
    lists_untouched: bool = False
    # The ids that the tool gave to its annotations, which stay the same in a later export.
    saved_ids: Sequence[Hashable] = ()


class Note(NamedTuple):
    """Something that reading left out or changed. The kinds are listed in `formats.findings`."""

    kind: str
    subject: object
    place: str


@dataclass
class Record:
    """One text with its annotation."""

    # Where it is in the input, such as "train.jsonl, line 3".
    place: str
    text: str
    # None if the text was never annotated, and empty if it has no triple.
    facts: list[Fact] | None = None
    entities: list[Mention] = field(default_factory=list)
    # The record's other keys, such as its id.
    fields: dict[str, Any] = field(default_factory=dict)
    # For each entity that the file gave as a string, the places that it could have taken.
    occurrences: dict[str, list[tuple[int, int]]] = field(default_factory=dict)
    # The annotated document, with its own tokens, if the record comes from a DocBin.
    stored: Doc | None = None
    task: Task | None = None
    notes: list[Note] = field(default_factory=list)
    # Whether the file has a list of this text's entities, so that an empty list means "none".
    lists_entities: bool = False

    def note(self, kind: str, subject: object, place: str = "") -> None:
        self.notes.append(Note(kind, subject, place or self.place))

    def note_each(self, kind: str, subjects: Iterable[object]) -> None:
        self.notes += [Note(kind, subject, self.place) for subject in subjects]

    def has_note(self, kind: str) -> bool:
        return any(note.kind == kind for note in self.notes)

    def set_facts(self, facts: list[Fact] | None) -> None:
        """Replace the triples, on the stored document too."""
        self.facts = facts
        if self.stored is not None:
            self.stored._.triples = None
            self.annotate(self.stored)

    @classmethod
    def of(cls, doc: Doc, place: str, fields: dict[str, Any]) -> Self:
        """Read the annotation on a document."""
        text, facts = doc.text, None
        clusters, rows = linked_rows(doc) if has_clusters(doc) else (None, stored_rows(doc))
        if doc._.has_triple_annotation:
            facts = [Fact.of(row, text) for row in rows]
            facts += [Fact(Mention(h), name, Mention(t)) for h, name, t in unplaced_triples(doc)]
        spans = exact_spans(doc, doc.spans.get(ENTITIES_KEY, ()))
        entities = [Mention.at(place_of(doc, span), text) for span in spans]
        fields = fields if clusters is None else structure.with_clusters(fields, text, clusters)
        if doc._.annotated_for is not None:
            fields = fields | {"annotated_for": list(doc._.annotated_for)}
        return cls(place, text, facts, entities, fields, stored=doc)

    @property
    def clusters(self) -> list[Cluster] | None:
        """The mentions of each entity, or None if the record has no `clusters` key.

        A mention that the key leaves out is a cluster by itself. A mention without a type takes
        the type of the head, tail or entity at the same offsets.
        """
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

    @property
    def annotated_for(self) -> list[str] | None:
        """The only relations that the text was annotated for, or None if that is all of them."""
        names = self.fields.get("annotated_for")
        if isinstance(names, str):  # a spreadsheet's cell: as typed, or the JSON that we wrote
            typed = names.strip("[]").replace(";", ",")
            cells = next(csv.reader([typed], skipinitialspace=True), [])
            return [name.strip() for name in cells if name.strip()] or None
        if names is None or (isinstance(names, list) and all(type(n) is str for n in names)):
            return names and [name.strip() for name in names]
        raise UserError(
            f'{self.place}, field "annotated_for": give a list of relations, not {names!r:.60}.'
        )

    def unannotated(self) -> "Record":
        """Return the text without its triples, keeping the clusters that `docre` can use."""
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

    def check_clusters(self) -> list[Cluster] | None:
        """Return the `clusters` key as it stands, or refuse offsets that do not fit the text."""
        try:
            return structure.checked_clusters(self.fields, self.text)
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
            doc._.annotated_for = self.annotated_for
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
        """Give `docre` the record's clusters and sentences, if the record has clusters."""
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
