"""The DocRED format: entities as clusters of mentions, and relations between the clusters."""

from itertools import accumulate, chain, product
from typing import Annotated, Any

from pydantic import Field

from .dygie import document_fields
from .native import Name
from .offsets import Tokens
from .records import Fact, FieldError, Mention, Record, Schema, look_up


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
    """A relation joins the two nearest mentions of its entities."""
    parsed = DocredRecord.model_validate(value)
    tokens = Tokens(list(chain.from_iterable(parsed.sents)))
    firsts = list(accumulate(map(len, parsed.sents), initial=0))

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
    facts, notes = [], list[tuple]()
    for i, label in enumerate(parsed.labels or ()):
        heads = look_up(clusters, label.h, f"labels[{i}].h")
        tails = look_up(clusters, label.t, f"labels[{i}].t")
        (_, head), (_, tail) = min(product(heads, tails), key=lambda pair: _distance(*pair))
        facts.append(Fact(head, label.r, tail))
        if label.evidence:
            notes.append(("evidence", facts[-1].strings))
    mentions = [[each for _, each in cluster] for cluster in clusters.values()]
    fields = {"id": value["title"]} if "title" in value else {}
    fields |= parsed.other_keys(value) | document_fields(tokens, parsed.sents, mentions)
    entities = list(dict.fromkeys(chain.from_iterable(mentions)))
    annotation = None if parsed.labels is None else facts
    return Record(place, tokens.text, annotation, entities, fields, notes=notes)


def _distance(head: tuple[int, Mention], tail: tuple[int, Mention]) -> tuple[int, int]:
    return abs(head[0] - tail[0]), abs((head[1].start or 0) - (tail[1].start or 0))
