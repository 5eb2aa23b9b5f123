"""The DocRED format: entities as clusters of mentions, and relations between the clusters."""

import json
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from itertools import chain, product
from typing import Annotated, Any, BinaryIO, cast

from pydantic import Field

from ...data.records import Fact, Mention, Record
from ...data.structure import sentence_starts_in
from ...data.triples import Offsets
from ...errors import UserError
from ..fields import FieldError, Schema, look_up
from ..native import Name
from .tokens import Tokens
from .wikidata import PROPERTY_NAMES


class DocredMention(Schema):
    sent_id: int
    pos: tuple[int, int]
    type: str = ""


class DocredLabel(Schema):
    h: int
    t: int
    r: Name
    evidence: tuple[int, ...] = ()


class DocredRecord(Schema):
    sents: list[list[str]]
    vertexSet: tuple[Annotated[list[DocredMention], Field(min_length=1)], ...] = ()
    labels: list[DocredLabel] | None = None


def parse(value: dict[str, Any], place: str) -> Record:
    """Read a document. Each triple joins the two nearest mentions of its entities."""
    parsed = DocredRecord.model_validate(value)
    tokens = Tokens(parsed.sents)
    firsts = tokens.firsts

    def mention(given: DocredMention, field: str) -> tuple[int, Mention]:
        sentence, (start, end) = given.sent_id, given.pos
        if not (
            0 <= sentence < len(parsed.sents) and 0 <= start < end <= len(parsed.sents[sentence])
        ):
            raise FieldError(field, f"sentence {sentence} has no tokens {start} to {end}.")
        shift = firsts[sentence]
        return sentence, tokens.mention(shift + start, shift + end, given.type, field)

    clusters = {
        i: sorted(
            {mention(each, f"vertexSet[{i}][{j}]") for j, each in enumerate(cluster)},
            key=lambda pair: pair[1][1:],
        )
        for i, cluster in enumerate(parsed.vertexSet)
    }

    def sentence(index: int, field: str) -> Offsets:
        if not 0 <= index < len(parsed.sents):
            raise FieldError(field, f"there is no sentence {index}. Sentences count from 0.")
        return cast(Offsets, tokens.mention(firsts[index], firsts[index + 1], "", field)[1:3])

    facts = []
    for i, label in enumerate(parsed.labels or ()):
        heads = look_up(clusters, label.h, f"labels[{i}].h")
        tails = look_up(clusters, label.t, f"labels[{i}].t")
        (_, head), (_, tail) = min(product(heads, tails), key=lambda pair: _distance(*pair))
        evidence = tuple(sentence(k, f"labels[{i}].evidence") for k in sorted({*label.evidence}))
        relation = PROPERTY_NAMES.get(label.r, label.r)
        facts.append(Fact(head, relation, tail, None, label.h, label.t, evidence))
    mentions = [[each for _, each in cluster] for cluster in clusters.values()]
    fields = {"id": value["title"]} if "title" in value else {}
    fields |= parsed.other_keys(value) | tokens.document_fields(mentions)
    entities = list(dict.fromkeys(chain.from_iterable(mentions)))
    annotation = None if parsed.labels is None else facts
    return Record(place, tokens.text, annotation, entities, fields)


def _distance(head: tuple[int, Mention], tail: tuple[int, Mention]) -> tuple[int, int]:
    return abs(head[0] - tail[0]), abs((head[1].start or 0) - (tail[1].start or 0))


def write_submission(records: Iterable[Record], stream: BinaryIO) -> None:
    """Write the `result.json` that DocRED's evaluation takes, with one object for each triple."""
    stream.write(json.dumps([row for record in records for row in _submitted(record)]).encode())


def _submitted(record: Record) -> Iterator[dict[str, Any]]:
    starts = sentence_starts_in(record.fields, record.text)
    if "title" not in record.fields or starts is None or record.clusters is None:
        raise UserError(f"{record.place}: a submission needs DocRED's own documents as input.")
    ids = {name: key for key, name in PROPERTY_NAMES.items()}
    for fact in record.facts or ():
        if fact.head_cluster is None or fact.tail_cluster is None:
            raise UserError(f"{record.place}: a submission needs the triples of a docre pipeline.")
        yield {
            "title": record.fields["title"],
            "h_idx": fact.head_cluster,
            "t_idx": fact.tail_cluster,
            "r": ids.get(fact.relation, fact.relation),
            "evidence": sorted({bisect_right(starts, start) - 1 for start, _ in fact.evidence}),
        }
