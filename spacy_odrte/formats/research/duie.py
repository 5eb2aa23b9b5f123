"""The DuIE format: `spo_list`, whose objects are strings in version 1 and slots in version 2."""

from typing import Any

from pydantic import model_validator

from ...data.records import Fact, Mention, Record
from ..fields import FieldError, Schema
from ..native import Name, NativeText
from ..placing import place_facts

MAIN_SLOT = "@value"


class DuieTriple(Schema):
    subject: Name
    predicate: Name
    object: dict[str, str | None]
    subject_type: str | None = None
    object_type: dict[str, str | None]

    @model_validator(mode="before")
    @classmethod
    def as_version_2(cls, value: Any) -> Any:
        if isinstance(value, list) and len(value) == 3:
            value = dict(zip(("subject", "predicate", "object"), value, strict=True))
        if not isinstance(value, dict):
            return value
        plain = [key for key in ("object", "object_type") if not isinstance(value.get(key), dict)]
        return value | {key: {MAIN_SLOT: value.get(key)} for key in plain}


class DuieRecord(NativeText):
    spo_list: list[DuieTriple]


def parse(value: dict[str, Any], place: str) -> Record:
    parsed = DuieRecord.model_validate(value)
    facts: list[Fact] = []
    record = Record(place, parsed.text, facts, fields=parsed.other_keys(value))
    for i, (triple, given) in enumerate(zip(parsed.spo_list, value["spo_list"], strict=True)):
        if not (name := (triple.object.get(MAIN_SLOT) or "").strip()):
            raise FieldError(
                f"spo_list[{i}].object", f'it is empty. Give it, or its "{MAIN_SLOT}".'
            )
        head = Mention(triple.subject, label=triple.subject_type or "")
        tail = Mention(name, label=triple.object_type.get(MAIN_SLOT) or "")
        facts.append(Fact(head, triple.predicate, tail))
        record.note_each("qualifier", (s for s in triple.object.items() if s[0] != MAIN_SLOT))
        if isinstance(given, dict):
            record.note_each("unknown_key", triple.other_keys(given))
    record.occurrences = place_facts(parsed.text, facts, [])
    return record
