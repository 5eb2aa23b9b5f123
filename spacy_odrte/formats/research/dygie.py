"""The DyGIE++ format: a document's sentences, with inclusive token offsets through all of them."""

from itertools import accumulate, chain
from typing import Any, cast

from ...data.records import Fact, Mention, Record
from ...data.structure import with_clusters
from ...data.triples import Place
from ..fields import Schema
from ..native import Name
from ..offsets import Tokens


class DygieRecord(Schema):
    sentences: list[list[str]]
    ner: tuple[list[tuple[int, int, Name]], ...] = ()
    relations: list[list[tuple[int, int, int, int, Name]]] | None = None
    clusters: list[list[tuple[int, int]]] | None = None
    events: tuple[list[Any], ...] = ()


def parse(value: dict[str, Any], place: str) -> Record:
    parsed = DygieRecord.model_validate(value)
    tokens = Tokens(list(chain.from_iterable(parsed.sentences)))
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
    fields |= parsed.other_keys(value) | document_fields(
        tokens, parsed.sentences, None if parsed.clusters is None else clusters
    )
    record = Record(
        place, tokens.text, None if parsed.relations is None else facts, entities, fields
    )
    record.lists_entities = record.facts is not None and "ner" in value
    record.notes += [("event", event) for own in parsed.events for event in own]
    return record


def document_fields(
    tokens: Tokens, sentences: list[list[str]], clusters: list[list[Mention]] | None
) -> dict[str, Any]:
    """Sentences and coreference, kept beside the triples as character offsets."""
    firsts = list(accumulate(map(len, filter(None, sentences)), initial=0))[:-1]
    fields = {"sentence_starts": [tokens.starts[first] for first in firsts]}
    if clusters is None:
        return fields
    places = [[cast(Place, each[1:]) for each in cluster] for cluster in clusters if cluster]
    return with_clusters(fields, tokens.text, places)
