"""Merging what the windows found into each document's triples and entities."""

from collections.abc import Sequence
from typing import NamedTuple

from ...data.triples import Row
from .model import Hit, Search

# The threshold is tuned for triples, and is often too low for an entity that stands alone.
MIN_ENTITY_SCORE = 0.5


class Prediction(NamedTuple):
    rows: list[Row]
    entities: list[tuple[int, int, str]]  # start and end character, and type


class Vertex(NamedTuple):
    relation: str
    kind: int  # UL, UR, LL or LR, from 0
    row: int  # a token of the document
    column: int
    score: float


def vertices_of(hits: list[Hit], relations: Sequence[str]) -> list[Vertex]:
    return [
        Vertex(
            relations[label // 4],
            label % 4,
            window.words.tokens[row],
            window.words.tokens[column],
            score,
        )
        for window, (row, _, column, _), _, label, score in hits
        if label is not None and window.sees_best(min(row, column), max(row, column))
    ]


def collect(
    hits: list[Hit], search: Search, relations: Sequence[str], types: Sequence[str]
) -> list[Prediction]:
    """Entities that the user gave keep their own labels."""
    rows: list[dict[tuple, Row]] = [{} for _ in search.docs]
    entities: list[dict[tuple[int, int], str]] = [{} for _ in search.docs]
    given = [{(first, last): label for first, last, label in own} for own in search.given or ()]
    for window, edges, type_ids, relation, score in hits:
        if not window.sees_best(min(edges), max(edges)):
            continue
        if relation is None and score <= MIN_ENTITY_SCORE:
            continue
        index, words, places = window.doc_index, window.words, []
        for first, last, type_id in zip(edges[::2], edges[1::2], type_ids, strict=True):
            places.append((words.start_chars[first], words.end_chars[last]))
            label = (given and given[index][first, last]) or (types[type_id] if types else "")
            entities[index].setdefault(places[-1], label)
        if relation is not None:
            head, tail = places
            key = head[0], tail[0], head[1], tail[1], relations[relation]
            rows[index][key] = Row(*key, entities[index][head], entities[index][tail], score)
    return [
        Prediction(list(own.values()), sorted((*place, label) for place, label in found.items()))
        for own, found in zip(rows, entities, strict=True)
    ]
