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
    record, listed = Record(place, text, fields=parsed.other_keys(value)), []
    for entity in parsed.entity_list:
        span, label = entity.char_span, "" if entity.type == NO_TYPE else entity.type
        # Some preprocessing scripts write wrong spans into entity_list, beside the right strings.
        if span and not fits(text, Stretch(*span, entity.text)):
            record.note("misplaced", entity.text)
            span = None
        listed.append(_mention(text, entity.text, span, label, "entity_list"))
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
    record.occurrences = place_facts(text, facts, listed)
    record.facts, record.entities = facts, list(dict.fromkeys(listed))
    return record


def _mention(
    text: str, string: str, span: tuple[int, int] | None, label: str, field: str
) -> Mention:
    if span is None:
        return Mention(string, label=label)
    return mention_at(text, Stretch(*span, string), label, field)
