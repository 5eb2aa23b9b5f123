"""The native format: JSON Lines with character offsets, for training and for output."""

import json
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from typing import Annotated, Any, BinaryIO

from pydantic import AfterValidator, ConfigDict, StrictStr, ValidationError, model_validator

from ..data.records import Fact, Mention, Record
from ..data.structure import evidence_in
from ..data.triples import trimmed
from .fields import FieldError, Schema
from .placing import place_facts


def _not_blank(name: str) -> str:
    if not name.strip():
        raise ValueError("Input should not be blank")
    return name.strip()


Name = Annotated[str, AfterValidator(_not_blank)]


# Other tools' names for a mention's fields. Ignoring these keys would misread the mention.
NEAR_MISSES = {"type", "start_char", "end_char", "start_offset", "end_offset", "span", "offset"}
LINK_KEYS = "head_cluster", "tail_cluster"
_MISSPELT_TRIPLES = {"triples", "triple", "triplets", "triple_list"}


class Part(Schema):
    """A triple or a mention. Its unknown keys are kept only so that a notice can name them."""

    model_config = ConfigDict(extra="allow")

    @model_validator(mode="before")
    @classmethod
    def refuse_near_misses(cls, value: Any) -> Any:
        for key in value.keys() - cls.model_fields.keys() if isinstance(value, dict) else ():
            if key in NEAR_MISSES or key.lower() in cls.model_fields:
                raise ValueError(f"The key {key!r} should be one of {', '.join(cls.model_fields)}")
        return value


class NativeMention(Part):
    text: str | None = None
    start: int | None = None
    end: int | None = None
    label: str | None = None

    @model_validator(mode="before")
    @classmethod
    def from_string(cls, value: Any) -> Any:
        if isinstance(value, dict):
            return value
        if isinstance(value, list) and len(value) == 3:  # spaCy's (start, end, label)
            return dict(zip(("start", "end", "label"), value, strict=True))
        if type(value) not in (str, int, float):
            raise ValueError("Input should be a string or an object with offsets")
        return {"text": value}

    def resolve(self, text: str, field: str) -> Mention:
        """Check the mention against its text, and trim the whitespace at its edges."""
        start, end, label = self.start, self.end, (self.label or "").strip()
        if start is None and end is None:
            if not (self.text or "").strip():
                raise FieldError(field, 'it is empty. Give its text, or its "start" and "end".')
            return Mention((self.text or "").strip(), label=label)
        if start is None or end is None:
            raise FieldError(field, 'it has only one of "start" and "end". Give both or neither.')
        if not 0 <= start < end <= len(text):
            raise FieldError(
                field,
                f"{start} to {end} is not a stretch of the text's {len(text)} characters. "
                "Offsets count characters from 0, and the end is exclusive.",
            )
        found = text[start:end]
        if self.text is not None and self.text.strip() != found.strip():
            raise FieldError(
                field,
                f"characters {start} to {end} are {found!r}, not {self.text!r}. Offsets count "
                "Unicode characters, not tokens, bytes or UTF-16 units. Correct or remove them.",
            )
        if not found.strip():
            raise FieldError(field, f"characters {start} to {end} are blank. Correct the offsets.")
        return Mention(found.strip(), *trimmed(found, start), label)


class NativeTriple(Part):
    head: NativeMention
    relation: Name
    tail: NativeMention
    score: float | None = None

    def resolve(self, text: str, field: str) -> Fact:
        """Check the triple against its text. The extra keys that this reads are removed."""
        extra = self.model_extra or {}
        links = {key: extra.pop(key) for key in LINK_KEYS if type(extra.get(key)) is int}
        if (evidence := evidence_in(extra.get("evidence"), text)) is not None:
            links["evidence"] = evidence
            del extra["evidence"]
        head, tail = (
            self.head.resolve(text, f"{field}.head"),
            self.tail.resolve(text, f"{field}.tail"),
        )
        return Fact(head, self.relation, tail, self.score, **links)


class NativeText(Schema):
    text: StrictStr


class NativeRecord(NativeText):
    triples: list[NativeTriple] | None = None
    entities: list[NativeMention] | None = None


def parse(value: dict[str, Any], place: str) -> Record:
    for key in value if "triples" not in value else ():
        if key.strip().lower() in _MISSPELT_TRIPLES:
            raise FieldError(key, 'this is not a known field. Name it "triples".')
    if _is_foreign(foreign := value.get("entities")):
        record = parse(value | {"entities": None}, place)
        record.fields["entities"] = foreign
        record.note("odd_entities", foreign)
        return record
    parsed = NativeRecord.model_validate(value)
    text = parsed.text
    facts = [each.resolve(text, f"triples[{i}]") for i, each in enumerate(parsed.triples or ())]
    entities = [e.resolve(text, f"entities[{i}]") for i, e in enumerate(parsed.entities or ())]
    occurrences = place_facts(text, facts, entities)
    annotation = None if parsed.triples is None else facts
    record = Record(place, text, annotation, entities, parsed.other_keys(value), occurrences)
    record.lists_entities = parsed.entities is not None
    parts = [part for each in parsed.triples or () for part in (each, each.head, each.tail)]
    for part in (*parts, *(parsed.entities or ())):
        record.note_each("unknown_key", part.model_extra or ())
    if "clusters" in value and record.check_clusters() is None:
        record.note("odd_clusters", value["clusters"])
    return record


def _is_foreign(entities: Any) -> bool:
    """Whether an `entities` key is another tool's, as in a tweet or a doccano export."""
    first = entities[0] if isinstance(entities, list) and entities else entities
    return isinstance(first, dict) and not {key.lower() for key in first} & {"text", "start"}


def with_entities(record: Record) -> Record:
    """Read the `entities` key of a text that was read without its annotation, if it is valid."""
    with suppress(ValidationError, FieldError):
        listed = parse({"text": record.text, "entities": record.fields.get("entities")}, "")
        return replace(record, entities=listed.entities)
    return record


def to_json(record: Record) -> dict[str, Any]:
    value = {**record.fields, "text": record.text}
    if record.facts is not None:
        value["triples"] = list(map(_fact_json, record.facts))
    if record.entities or record.lists_entities:
        value["entities"] = [_mention_json(entity) for entity in record.entities]
    return value


def _fact_json(fact: Fact) -> dict[str, Any]:
    value = {key: item for key, item in fact._asdict().items() if item not in (None, (), [])}
    if fact.evidence:
        value["evidence"] = list(map(list, fact.evidence))
    return value | {"head": _mention_json(fact.head), "tail": _mention_json(fact.tail)}


def _mention_json(mention: Mention) -> dict[str, Any]:
    return {key: item for key, item in mention._asdict().items() if item not in (None, "")}


def _encode(record: Record) -> bytes:
    # A lone surrogate in a field that passes through is written back as its JSON escape.
    return json.dumps(to_json(record), ensure_ascii=False).encode(errors="backslashreplace")


def write_lines(records: Iterable[Record], stream: BinaryIO) -> None:
    for record in records:
        stream.write(_encode(record) + b"\n")
    stream.flush()


def write_array(records: Iterable[Record], stream: BinaryIO) -> None:
    stream.write(b"[")
    for index, record in enumerate(records):
        stream.write((b",\n" if index else b"\n") + _encode(record))
    stream.write(b"\n]\n")
