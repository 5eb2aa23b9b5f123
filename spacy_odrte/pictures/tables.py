"""Collecting what the picture of a sentence's vertex tables shows."""

from collections import defaultdict
from typing import NamedTuple

from spacy.language import Language
from spacy.tokens import Span

from ..errors import UserError

MAX_TOKENS = 120
# Vertices that score below this are not drawn.
MIN_SCORE = 0.1
# At most this many relations without a triple get a table, to show near misses.
MAX_NEAR_MISSES = 4
UL, UR, LL, LR = range(4)


class Table(NamedTuple):
    # The first and last row and column of each triple, and its description.
    boxes: list[tuple[int, int, int, int, str]]
    # The score at each (row, column, kind). It is None for a corner that no network scored.
    vertices: dict[tuple[int, int, int], float | None]


def tables_of(sentence: Span, nlp: Language | None) -> dict[str, Table]:
    """Return each relation's table.

    With `nlp`, the vertices are the network's cells. Without it they are the triples' corners, and
    have no scores, because a triple's score is not the score of any one cell.
    """
    if len(sentence) > MAX_TOKENS:
        raise UserError(
            f"A table can show {MAX_TOKENS} tokens, but this text has {len(sentence)}. "
            "Pass one sentence of it, such as doc[0:30]."
        )
    tables: defaultdict[str, Table] = defaultdict(lambda: Table([], {}))
    for triple in sentence._.triples:
        (top, bottom), (left, right) = (
            (end.start - sentence.start, end.end - 1 - sentence.start)
            for end in (triple.head, triple.tail)
        )
        score = "" if triple.score is None else f", {triple.score:.2f}"
        table = tables[triple.relation]
        table.boxes.append(
            (top, bottom, left, right, f"{triple.head.text} → {triple.tail.text}{score}")
        )
        if nlp is None:
            corners = (top, left, UL), (top, right, UR), (bottom, left, LL), (bottom, right, LR)
            table.vertices.update(dict.fromkeys(corners))
    if nlp is not None:
        _add_vertices(tables, sentence, nlp)
    return tables


def _add_vertices(tables: defaultdict[str, Table], sentence: Span, nlp: Language) -> None:
    pipes = [pipe for _, pipe in nlp.pipeline if hasattr(pipe, "vertices")]
    if not pipes:
        raise UserError(f"The pipeline has no odrte component, only {nlp.pipe_names}.")
    limit = len(tables) + MAX_NEAR_MISSES
    for vertex in sorted(pipes[0].vertices(sentence.doc, MIN_SCORE), key=lambda cell: -cell.score):
        row, column = vertex.row - sentence.start, vertex.column - sentence.start
        is_inside = min(row, column) >= 0 and max(row, column) < len(sentence)
        if is_inside and (vertex.relation in tables or len(tables) < limit):
            tables[vertex.relation].vertices.setdefault((row, column, vertex.kind), vertex.score)
