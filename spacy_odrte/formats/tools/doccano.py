"""doccano's relation export. A project that is not shared gives one file for each annotator."""

from typing import Any

from ...data.records import Fact, Record, Task
from ..fields import Schema, index_by_id, look_up
from ..native import NativeText
from ..offsets import USUAL_UNITS, UTF16, Stretch, fit_offsets, mention_at


class DoccanoEntity(Schema):
    id: str
    start_offset: int
    end_offset: int
    label: str | None = None


class DoccanoRelation(Schema):
    from_id: str
    to_id: str
    type: str | None = None


class DoccanoRecord(NativeText):
    entities: tuple[DoccanoEntity, ...] = ()
    relations: list[DoccanoRelation]


def parse(value: dict[str, Any], place: str) -> Record:
    parsed = DoccanoRecord.model_validate(value)
    text = parsed.text
    stretches = [Stretch(entity.start_offset, entity.end_offset) for entity in parsed.entities]
    # The browser counts UTF-16 units, but imported labels keep the offsets they came with.
    convert = fit_offsets(text, stretches, [UTF16, *USUAL_UNITS])
    entities = index_by_id(
        (entity.id, mention_at(text, stretch, entity.label, f"entities[{i}]", convert))
        for i, (entity, stretch) in enumerate(zip(parsed.entities, stretches, strict=True))
    )
    facts = [
        Fact(
            look_up(entities, each.from_id, f"relations[{i}].from_id"),
            (each.type or "").strip(),
            look_up(entities, each.to_id, f"relations[{i}].to_id"),
        )
        for i, each in enumerate(parsed.relations)
    ]
    task = Task.in_file((text, str(value.get("id"))), place, lists_untouched=True)
    return Record(place, text, facts, [*entities.values()], parsed.other_keys(value), task=task)
