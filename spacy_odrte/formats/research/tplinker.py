"""The TPLinker format: `relation_list` and `entity_list`, with or without character spans."""

from typing import Any

from ...data.records import Fact, Mention, Record
from ..fields import Schema
from ..native import Name, NativeText
from ..offsets import Stretch, fits, mention_at
from ..placing import place_facts

# The type that TPLinker's preprocessing gives to the entities of untyped data.
NO_TYPE = "DEFAULT"


class TplinkerRelation(Schema):
    subject: Name
    predicate: Name
    object: Name
    subj_char_span: tuple[int, int] | None = None
    obj_char_span: tuple[int, int] | None = None


class TplinkerEntity(Schema):
    text: Name
    type: str = ""
    char_span: tuple[int, int] | None = None


class TplinkerRecord(NativeText):
    relation_list: list[TplinkerRelation]
    entity_list: tuple[TplinkerEntity, ...] = ()


def parse(value: dict[str, Any], place: str) -> Record:
    parsed = TplinkerRecord.model_validate(value)
    text = parsed.text
    # Some preprocessing scripts write wrong spans into entity_list, beside the right strings.
    misplaced = [
        e
        for e in parsed.entity_list
        if e.char_span and not fits(text, Stretch(*e.char_span, e.text))
    ]
    for entity in misplaced:
        entity.char_span = None
    listed = [
        _mention(
            text,
            each.text,
            each.char_span,
            "" if each.type == NO_TYPE else each.type,
            "entity_list",
        )
        for each in parsed.entity_list
    ]
    by_place = {entity[:3]: entity.label for entity in reversed(listed)}
    by_string = {entity.text: entity.label for entity in reversed(listed)}

    def mention(string: str, span: tuple[int, int] | None, field: str) -> Mention:
        plain = _mention(text, string, span, "", field)
        return plain._replace(label=by_place.get(plain[:3], by_string.get(string, "")))

    facts = [
        Fact(
            mention(each.subject, each.subj_char_span, f"relation_list[{i}].subj_char_span"),
            each.predicate,
            mention(each.object, each.obj_char_span, f"relation_list[{i}].obj_char_span"),
        )
        for i, each in enumerate(parsed.relation_list)
    ]
    entities = list(dict.fromkeys(listed))
    occurrences = place_facts(text, facts, entities)
    record = Record(
        place, text, facts, [*dict.fromkeys(entities)], parsed.other_keys(value), occurrences
    )
    record.notes += [("misplaced", entity.text) for entity in misplaced]
    return record


def _mention(
    text: str, string: str, span: tuple[int, int] | None, label: str, field: str
) -> Mention:
    if span is None:
        return Mention(string, label=label)
    return mention_at(text, Stretch(*span, string), label, field)
