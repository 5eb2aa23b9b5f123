"""The form that every annotation format is read into: text, with mentions by character offsets."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

from pydantic import BaseModel, ConfigDict, ValidationError
from spacy.language import Language
from spacy.tokens import Doc, Span

from ..errors import UserError
from ..triples import ENTITIES_KEY, Row, span_at, store_rows, unplaced_triples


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

    def tokenize(self, nlp: Language) -> Doc:
        if len(self.text) > nlp.max_length:
            raise UserError(
                f"{self.place}: the text has {len(self.text):,} characters, and the limit is "
                f"{nlp.max_length:,}. Split it into several texts."
            )
        with field_errors(self.place):
            try:
                return nlp.make_doc(self.text)
            except UnicodeEncodeError as error:
                raise FieldError("text", "it holds half of a UTF-16 pair. Remove that.") from error

    def annotate(self, doc: Doc) -> Doc:
        """Put the annotation on a document with this text, whatever its tokens."""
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


class Schema(BaseModel):
    """The base of each JSON format's description."""

    model_config = ConfigDict(coerce_numbers_to_str=True, allow_inf_nan=False)


class FieldError(Exception):
    def __init__(self, field: str, problem: str) -> None:
        super().__init__(f'field "{field}": {problem}')


@contextmanager
def field_errors(place: str) -> Iterator[None]:
    """Turn a problem with a field into an error that names the file and record too."""
    try:
        yield
    except FieldError as error:
        raise UserError(f"{place}, {error}") from error
    except ValidationError as error:
        first = error.errors()[0]
        path = "".join(f"[{p}]" if isinstance(p, int) else f".{p}" for p in first["loc"])[1:]
        if first["type"] == "missing":
            problem = "it is missing. Add it."
        else:
            message = first["msg"].removeprefix("Value error, ")
            problem = f"{message[0].lower()}{message[1:]}, but found {first['input']!r:.60}."
        raise UserError(f"{place}, {FieldError(path, problem)}") from error
