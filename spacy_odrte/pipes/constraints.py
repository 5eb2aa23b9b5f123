"""Ruling out predicted triples that a schema forbids, or that relate a name to itself."""

from collections.abc import Container, Iterable

from spacy.tokens import Doc

from ..data.schema import RelationSchema
from ..data.triples import Row
from .annotation import Annotation


def is_self_loop(head: str, tail: str) -> bool:
    return head.casefold().split() == tail.casefold().split()


def looping_relations(annotations: Iterable[Annotation]) -> set[str]:
    """Return the relations that join a name to itself somewhere in the gold data."""
    facts = (fact for annotation in annotations for fact in annotation.facts)
    return {fact.relation for fact in facts if is_self_loop(fact.strings[0], fact.strings[2])}


def allowed_rows(
    rows: list[Row], doc: Doc, schema: RelationSchema | None, loops: Container[str] | None
) -> list[Row]:
    """Apply the schema, and drop self-loops of relations that are not in `loops`.

    `loops` is None for a model that has no record of them, and then none is dropped.
    """
    if loops is not None and rows:
        text = doc.text
        rows = [
            row
            for row in rows
            if row.relation in loops
            or not is_self_loop(
                text[row.head_start : row.head_end], text[row.tail_start : row.tail_end]
            )
        ]
    if schema is None:
        return rows
    return schema.with_reverses(
        row for row in rows if schema.allows(row.head_label, row.relation, row.tail_label)
    )
