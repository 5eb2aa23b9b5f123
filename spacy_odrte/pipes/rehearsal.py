"""Keeping a model's old relations while it learns from data that is not annotated for them."""

import copy
from collections.abc import Iterable
from typing import Any

from spacy.tokens import Doc
from spacy.training import Example

from ..data.clusters import places_of
from ..data.triples import (
    ENTITIES_KEY,
    has_triple_annotation,
    span_at,
    store_rows,
    stored_clusters,
    stored_rows,
    unplaced_triples,
)

# Of its usual learning rate. At the full rate, the old relations lost 6 F1 in spite of rehearsal.
ENCODER_SLOWDOWN = 0.1


class Rehearsal:
    """A frozen copy of a component, whose predictions fill in what the new data leaves unknown.

    Leaving the old relations out of the loss is not enough, because the layers that they share
    with the new ones would drift.
    """

    def __init__(self, extractor: Any) -> None:
        self.teacher = copy.copy(extractor)
        self.teacher.cfg, self.teacher.model = dict(extractor.cfg), copy.deepcopy(extractor.model)
        self.teacher.entities_to = ENTITIES_KEY  # so that it predicts every entity
        setattr(self.teacher, extractor.entity_setting, None)
        # The old relations that the new data has not shown so far.
        self.absent = set(extractor.labels)
        self._predictions: dict[str, Any] = {}

    def observe(self, relations: Iterable[str]) -> None:
        self.absent.difference_update(relations)

    def unknown_in(self, reference: Doc) -> set[str]:
        """Return the old relations that a text is not annotated for."""
        if not has_triple_annotation(reference):
            return set()
        stated = reference._.annotated_for
        return self.absent if stated is None else set(self.teacher.labels) - set(stated)

    def complete(self, examples: list[Example]) -> list[Example]:
        """Return the examples with the old model's triples and entities added to the gold ones."""
        partial = {
            eg.reference.text: eg.reference for eg in examples if self.unknown_in(eg.reference)
        }
        new = {text: doc for text, doc in partial.items() if text not in self._predictions}
        self._predictions.update(zip(new, self.teacher.predict(new.values()), strict=True))
        return [
            Example(eg.predicted, self._completed(eg.reference))
            if self.unknown_in(eg.reference)
            else eg
            for eg in examples
        ]

    def _completed(self, reference: Doc) -> Doc:
        doc, unknown = reference.copy(), self.unknown_in(reference)
        predicted_rows, predicted_entities, _ = self._predictions[reference.text]
        rows = stored_rows(doc)
        gold = places_of(doc, doc.spans.get(ENTITIES_KEY, doc.ents))
        gold += [end for row in rows for end in (row.head, row.tail)]
        edges = {place[:2] for place in gold}
        covered = {char for start, end in edges for char in range(start, end)}

        def agrees(start: int, end: int, _: str) -> bool:
            """Where the two differ on an entity's boundaries, the gold entity wins."""
            return (start, end) in edges or covered.isdisjoint(range(start, end))

        rows += [
            row._replace(head_cluster=None, tail_cluster=None, evidence=())
            for row in predicted_rows
            if row.relation in unknown and agrees(*row.head) and agrees(*row.tail)
        ]
        store_rows(doc, rows, unplaced_triples(doc), stored_clusters(doc))
        places = gold + [place for place in predicted_entities if agrees(*place)]
        doc.spans[ENTITIES_KEY] = [span_at(doc, *place) for place in places]
        if doc._.annotated_for is not None:
            doc._.annotated_for = sorted({*doc._.annotated_for, *unknown})
        return doc
