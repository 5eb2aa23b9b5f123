"""The form that every annotation format is read into: text, with mentions by character offsets."""

from collections.abc import Hashable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError
from spacy.language import Language
from spacy.tokens import Doc, Span

from ..errors import UserError
from ..triples import ENTITIES_KEY, Row, span_at, store_rows, unplaced_triples

Value = TypeVar("Value")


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

    @classmethod
    def of(cls, doc: Doc, place: str, fields: dict[str, Any]) -> Self:
        facts = None
        if doc._.has_triple_annotation:
            facts = [
                Fact(Mention.of(t.head), t.relation, Mention.of(t.tail), t.score)
                for t in doc._.triples
            ] + [Fact(Mention(h), relation, Mention(t)) for h, relation, t in unplaced_triples(doc)]
        # A span group keeps the offsets of a span inside a token, but gives the whole token's text.
        entities = [
            Mention.of(span_at(doc, span.start_char, span.end_char, span.label_))
            for span in doc.spans.get(ENTITIES_KEY, ())
            if span.text.strip()
        ]
        return cls(place, doc.text, facts, entities, fields, stored=doc)

    def unannotated(self) -> "Record":
        return Record(self.place, self.text, fields=self.fields)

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
        with field_errors(self.place):
            _check_encodable(self.text, "text")

    def annotate(self, doc: Doc) -> Doc:
        """Put the annotation on a document with this text, whatever its tokens."""
        for label in {m.label for m in self.mentions} | {f.relation for f in self.facts or ()}:
            with field_errors(self.place):
                _check_encodable(label, "label")
        if self.facts is not None:
            rows, unplaced = [], []
            for head, relation, tail, score in self.facts:
                if head.start is None or head.end is None or tail.start is None or tail.end is None:
                    unplaced.append((head.text, relation, tail.text))
                else:
                    edges = head.start, tail.start, head.end, tail.end
                    rows.append(Row(*edges, relation, head.label, tail.label, score))
            store_rows(doc, rows, unplaced)
        if self.entities:
            spans = [
                span_at(doc, start, end, label)
                for _, start, end, label in self.entities
                if start is not None and end is not None
            ]
            doc.spans[ENTITIES_KEY] = spans
        return doc


def _check_encodable(string: str, field: str) -> None:
    try:
        string.encode()
    except UnicodeEncodeError as error:
        raise FieldError(field, "it holds half of a UTF-16 pair. Remove that.") from error


class Schema(BaseModel):
    """The base of each JSON format's description."""

    model_config = ConfigDict(coerce_numbers_to_str=True, allow_inf_nan=False)

    @classmethod
    def other_keys(cls, value: dict[str, Any]) -> dict[str, Any]:
        return {key: item for key, item in value.items() if key not in cls.model_fields}


class FieldError(Exception):
    def __init__(self, field: str, problem: str) -> None:
        super().__init__(f'field "{field}": {problem}')


def look_up(entities: Mapping[Any, Value], key: object, field: str) -> Value:
    if key not in entities:
        raise FieldError(field, f"there is no entity {key!r}. Correct or remove the relation.")
    return entities[key]


def index_by_id(entities: Iterable[tuple[str, Mention]]) -> dict[str, Mention]:
    index: dict[str, Mention] = {}
    for key, entity in entities:
        if index.setdefault(key, entity) != entity:
            raise FieldError(key, "two entities have this id. Give each its own.")
    return index


@contextmanager
def field_errors(place: str, advice: str = "") -> Iterator[None]:
    """Turn a problem with a field into an error that names the file and record too."""
    try:
        yield
    except FieldError as error:
        raise UserError(f"{place}, {error}{advice}") from error
    except ValidationError as error:
        first = error.errors()[0]
        path = "".join(f"[{p}]" if isinstance(p, int) else f".{p}" for p in first["loc"])[1:]
        if first["type"] == "missing":
            problem = "it is missing. Add it."
        else:
            message = first["msg"].removeprefix("Value error, ")
            problem = f"{message[0].lower()}{message[1:]}, but found {first['input']!r:.60}."
        raise UserError(f"{place}, {FieldError(path, problem)}{advice}") from error
