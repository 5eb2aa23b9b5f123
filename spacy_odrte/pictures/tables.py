"""One sentence's vertex tables, with its triples as boxes."""

from collections import defaultdict
from typing import NamedTuple

from spacy.language import Language
from spacy.tokens import Span

from ..errors import UserError

MAX_TOKENS = 120
# Vertices that score below this are not drawn.
FLOOR = 0.1
# Tables without a triple, which show what nearly was one.
MAX_NEAR_MISSES = 4
UL, UR, LL, LR = range(4)


class Table(NamedTuple):
    # The first and last row and column of each triple, and its description.
    boxes: list[tuple[int, int, int, int, str]]
    # By row, column and kind. A gold vertex has no score.
    vertices: dict[tuple[int, int, int], float | None]


def tables_of(sentence: Span, nlp: Language | None) -> dict[str, Table]:
    """With `nlp` the vertices are its network's, and otherwise the corners of the triples."""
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
            table.vertices.update(dict.fromkeys(corners, triple.score))
    if nlp is not None:
        _add_vertices(tables, sentence, nlp)
    return tables


def _add_vertices(tables: defaultdict[str, Table], sentence: Span, nlp: Language) -> None:
    pipes = [pipe for _, pipe in nlp.pipeline if hasattr(pipe, "vertices")]
    if not pipes:
        raise UserError(f"The pipeline has no odrte component, only {nlp.pipe_names}.")
    limit = len(tables) + MAX_NEAR_MISSES
    for vertex in sorted(pipes[0].vertices(sentence.doc, FLOOR), key=lambda each: -each.score):
        row, column = vertex.row - sentence.start, vertex.column - sentence.start
        is_inside = min(row, column) >= 0 and max(row, column) < len(sentence)
        if is_inside and (vertex.relation in tables or len(tables) < limit):
            tables[vertex.relation].vertices.setdefault((row, column, vertex.kind), vertex.score)
