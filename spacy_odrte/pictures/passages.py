"""Cutting a text into passages for display, each with its underlined entities and its triples."""

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import count, pairwise
from typing import NamedTuple

from ..data.records import Fact, Mention, Record

# A passage ends at the first break after this many characters that no triple crosses.
PASSAGE_LENGTH = 600
_BREAK = re.compile(r"(?:[.!?]\s|[\u3002\uff01\uff1f\n])\s*")


@dataclass
class Entity:
    start: int
    end: int
    label: str
    number: int = 0
    level: int = 0  # how far below the text its underline lies
    rows: list[int] = field(default_factory=list)  # the passage's triples that it is part of


class Segment(NamedTuple):
    """A stretch of text within which no entity begins or ends."""

    text: str
    inside: list[Entity]
    ending: list[Entity]


class Row(NamedTuple):
    fact: Fact
    verdict: str
    head: Entity | None  # None if the entity was not found in the text
    tail: Entity | None


class Passage(NamedTuple):
    segments: list[Segment]
    rows: list[Row]


def passages_of(record: Record, verdicts: list[str] | None = None) -> Iterator[Passage]:
    """Yield the record's passages. `verdicts` marks each fact as right, wrong or missed."""
    facts = record.facts or []
    judged = sorted(zip(facts, verdicts or [""] * len(facts), strict=True), key=_reading_order)
    mentions = record.mentions
    ranges = [_char_range(fact.head, fact.tail) for fact in facts] + list(
        map(_char_range, mentions)
    )
    cuts = _cuts(record.text, sorted(ranges))
    facts_in, mentions_in = defaultdict(list), defaultdict(list)
    for fact, verdict in judged:
        facts_in[bisect_right(cuts, _char_range(fact.head, fact.tail)[0]) - 1].append(
            (fact, verdict)
        )
    for mention in mentions:
        mentions_in[bisect_right(cuts, mention.start or 0) - 1].append(mention)
    for i, (start, end) in enumerate(pairwise([*cuts, len(record.text)])):
        entities = _entities(mentions_in[i])
        rows = [
            Row(fact, verdict, entities.get(fact.head[1:3]), entities.get(fact.tail[1:3]))
            for fact, verdict in facts_in[i]
        ]
        for number, row in enumerate(rows):
            for entity in filter(None, (row.head, row.tail)):
                entity.rows.append(number)
        yield Passage(_segments(record.text, start, end, [*entities.values()]), rows)


def _reading_order(pair: tuple[Fact, str]) -> tuple[int, ...]:
    head, tail = pair[0].head, pair[0].tail
    return tuple(-1 if at is None else at for at in (head.start, head.end, tail.start))


def _char_range(*mentions: Mention) -> tuple[int, int]:
    offsets = [at for m in mentions for at in (m.start, m.end) if at is not None] or [0]
    return min(offsets), max(offsets)


def _cuts(text: str, ranges: list[tuple[int, int]]) -> list[int]:
    """Return the passages' starts, none of which lies inside one of the sorted `ranges`."""
    cuts, passed, furthest = [0], 0, 0
    for cut in (match.end() for match in _BREAK.finditer(text)):
        while passed < len(ranges) and ranges[passed][0] < cut:
            furthest, passed = max(furthest, ranges[passed][1]), passed + 1
        if furthest <= cut < len(text) and cut - cuts[-1] >= PASSAGE_LENGTH:
            cuts.append(cut)
    return cuts


def _entities(mentions: list[Mention]) -> dict[tuple, Entity]:
    entities: dict[tuple, Entity] = {}
    for _, start, end, label in mentions:
        if start is not None and end is not None:
            entity = entities.setdefault((start, end), Entity(start, end, label))
            entity.label = entity.label or label
    for number, place in enumerate(sorted(entities), start=1):
        entities[place].number = number
    return entities


def _segments(text: str, start: int, end: int, entities: list[Entity]) -> list[Segment]:
    edges = sorted({start, end, *(at for e in entities for at in (e.start, e.end))})
    segments = [Segment(text[a:b], [], []) for a, b in pairwise(edges)]
    for entity in sorted(entities, key=lambda entity: entity.end - entity.start):
        covered = segments[bisect_left(edges, entity.start) : bisect_left(edges, entity.end)]
        taken = {other.level for segment in covered for other in segment.inside}
        entity.level = next(level for level in count() if level not in taken)
        for segment in covered:
            segment.inside.append(entity)
        covered[-1].ending.append(entity)
    return segments
