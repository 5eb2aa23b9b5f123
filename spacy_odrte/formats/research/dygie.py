"""The DyGIE++ format: sentences of tokens, with inclusive offsets that count through the text."""

from itertools import chain
from typing import Any

from ...data.records import Fact, Mention, Record
from ..fields import Schema
from ..native import Name
from .tokens import Tokens


class DygieRecord(Schema):
    sentences: list[list[str]]
    ner: tuple[list[tuple[int, int, Name]], ...] = ()
    relations: list[list[tuple[int, int, int, int, Name]]] | None = None
    clusters: list[list[tuple[int, int]]] | None = None
    events: tuple[list[Any], ...] = ()


def parse(value: dict[str, Any], place: str) -> Record:
    parsed = DygieRecord.model_validate(value)
    tokens = Tokens(parsed.sentences)
    entities = [
        tokens.mention(first, last + 1, label, f"ner[{s}][{i}]")
        for s, own in enumerate(parsed.ner)
        for i, (first, last, label) in enumerate(own)
    ]
    typed = {(entity.start, entity.end): entity for entity in reversed(entities)}

    def mention(first: int, last: int, field: str) -> Mention:
        plain = tokens.mention(first, last + 1, "", field)
        return typed.get((plain.start, plain.end), plain)

    facts = [
        Fact(mention(a, b, f"relations[{s}][{i}]"), label, mention(c, d, f"relations[{s}][{i}]"))
        for s, own in enumerate(parsed.relations or ())
        for i, (a, b, c, d, label) in enumerate(own)
    ]
    clusters = [
        [mention(first, last, f"clusters[{i}]") for first, last in cluster]
        for i, cluster in enumerate(parsed.clusters or ())
    ]
    fields = {"id": value["doc_key"]} if "doc_key" in value else {}
    fields |= parsed.other_keys(value) | tokens.document_fields(
        None if parsed.clusters is None else clusters
    )
    record = Record(
        place, tokens.text, None if parsed.relations is None else facts, entities, fields
    )
    record.lists_entities = record.facts is not None and "ner" in value
    record.note_each("event", chain.from_iterable(parsed.events))
    return record
