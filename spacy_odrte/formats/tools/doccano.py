"""doccano's relation export. A project that is not shared gives one file for each annotator."""

from typing import Any

from ...data.records import Fact, Mention, Record, Task
from ..fields import Schema, add_entity, each_valid, file_of, leaving_out, look_up
from ..native import NativeText
from ..offsets import USUAL_UNITS, UTF16, Stretch, fit_offsets, mention_at


class DoccanoEntity(Schema):
    id: str
    start_offset: int
    end_offset: int
    label: str | None = None

    @property
    def stretch(self) -> Stretch:
        return Stretch(self.start_offset, self.end_offset)


class DoccanoRelation(Schema):
    id: str | None = None
    from_id: str
    to_id: str
    type: str | None = None


class DoccanoRecord(NativeText):
    entities: tuple[Any, ...] = ()
    relations: list[Any]


def parse(value: dict[str, Any], place: str) -> Record:
    parsed = DoccanoRecord.model_validate(value)
    text, facts = parsed.text, list[Fact]()
    record = Record(place, text, facts, fields=parsed.other_keys(value))
    spans = each_valid(record, "bad_entity", DoccanoEntity, parsed.entities, "entities")
    # The browser counts UTF-16 units, but imported labels keep the offsets they came with.
    convert = fit_offsets(text, [span.stretch for span in spans.values()], [UTF16, *USUAL_UNITS])
    entities: dict[str, Mention] = {}
    for field, span in spans.items():
        with leaving_out(record, "bad_entity"):
            add_entity(
                entities, span.id, mention_at(text, span.stretch, span.label, field, convert)
            )
    links = each_valid(record, "bad_relation", DoccanoRelation, parsed.relations, "relations")
    for field, link in links.items():
        with leaving_out(record, "bad_relation"):
            head = look_up(entities, link.from_id, f"{field}.from_id")
            tail = look_up(entities, link.to_id, f"{field}.to_id")
            facts.append(Fact(head, (link.type or "").strip(), tail))
    # doccano numbers the relations of all annotators in one series.
    saved_ids = [(each.id, each.from_id, each.to_id) for each in links.values() if each.id]
    record.task = Task((text, str(value.get("id"))), file_of(place), True, saved_ids)
    record.entities = [*entities.values()]
    return record
