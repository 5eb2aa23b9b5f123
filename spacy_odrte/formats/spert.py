"""The SpERT format of CoNLL04 and SciERC: tokens, typed entities, and relations between them."""

from itertools import accumulate
from typing import Any

from .native import Name, NativeMention
from .records import Fact, FieldError, Record, Schema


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
    """The text is the tokens joined by spaces."""
    parsed = SpertRecord.model_validate(value)
    text = " ".join(parsed.tokens)
    starts = list(accumulate((len(token) + 1 for token in parsed.tokens), initial=0))
    entities = []
    for i, entity in enumerate(parsed.entities):
        if not 0 <= entity.start < entity.end <= len(parsed.tokens):
            raise FieldError(
                f"entities[{i}]",
                f"{entity.start} to {entity.end} is not a stretch of the {len(parsed.tokens)} "
                "tokens. Offsets count tokens from 0, and the end is exclusive.",
            )
        start, end = starts[entity.start], starts[entity.end] - 1
        mention = NativeMention(start=start, end=end, label=entity.type)
        entities.append(mention.resolve(text, f"entities[{i}]"))
    facts = []
    for i, relation in enumerate(parsed.relations or ()):
        for role, index in (("head", relation.head), ("tail", relation.tail)):
            if not 0 <= index < len(entities):
                raise FieldError(
                    f"relations[{i}].{role}",
                    f"there is no entity {index}. Give a position in the record's "
                    f"{len(entities)} entities, from 0.",
                )
        facts.append(Fact(entities[relation.head], relation.type, entities[relation.tail]))
    fields = {key: item for key, item in value.items() if key not in SpertRecord.model_fields}
    return Record(place, text, None if parsed.relations is None else facts, entities, fields)
