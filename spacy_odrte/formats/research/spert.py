"""The SpERT format of CoNLL04 and SciERC: tokens, typed entities, and relations between them."""

from typing import Any

from ...data.records import Fact, Record
from ..fields import Schema, look_up
from ..native import Name
from .tokens import Tokens


class SpertEntity(Schema):
    type: Name
    start: int
    end: int


class SpertRelation(Schema):
    type: Name
    head: int
    tail: int


class SpertRecord(Schema):
    tokens: list[str]
    entities: tuple[SpertEntity, ...] = ()
    relations: list[SpertRelation] | None = None


def parse(value: dict[str, Any], place: str) -> Record:
    parsed = SpertRecord.model_validate(value)
    tokens = Tokens([parsed.tokens])
    entities = {
        i: tokens.mention(entity.start, entity.end, entity.type, f"entities[{i}]")
        for i, entity in enumerate(parsed.entities)
    }
    facts = [
        Fact(
            look_up(entities, relation.head, f"relations[{i}].head"),
            relation.type,
            look_up(entities, relation.tail, f"relations[{i}].tail"),
        )
        for i, relation in enumerate(parsed.relations or ())
    ]
    annotation = None if parsed.relations is None else facts
    record = Record(place, tokens.text, annotation, [*entities.values()], parsed.other_keys(value))
    record.lists_entities = annotation is not None and "entities" in value
    return record
