"""Gold annotation as words and tensors, for training."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy
import torch
from spacy.tokens import Span
from spacy.training import Example

from ...data.triples import ENTITIES_KEY, unplaced_triples
from ...networks.tables.network import NO_TYPE, Gold
from ...text.windows import Window
from ...text.words import Words
from ..alignment import UNALIGNED, Alignment, relation_id, report_lost
from ..entities import Entity, inside

COVERAGE = 0.99
# The largest leaves room for the wordpieces of a window in an encoder's 512 positions.
WINDOW_SIZES = 128, 384


class GoldTriple(NamedTuple):
    first: int
    last: int
    box: tuple[int, int, int, int]
    relation: str


@dataclass
class Annotation:
    """An example's triples and entities on the pipeline's own words, aligned by characters."""

    words: Words
    triples: list[GoldTriple]  # sorted
    entities: list[Entity]  # sorted
    unaligned: list[tuple[str, str, str]]

    @classmethod
    def of(cls, example: Example) -> "Annotation":
        alignment, reference = Alignment(example), example.reference
        entities: dict[tuple[int, int], str] = {}

        def align(span: Span) -> tuple[int, int] | None:
            place = alignment.locate(span.start_char, span.end_char)
            if place is not None:
                entities[place] = entities.get(place) or span.label_
            return place

        triples, unaligned = set(), unplaced_triples(reference)
        for triple in reference._.triples:
            head, tail = align(triple.head), align(triple.tail)
            if head is None or tail is None:
                unaligned.append((triple.head.text, triple.relation, triple.tail.text))
            else:
                box = (*head, *tail)
                triples.add(GoldTriple(min(box), max(box), box, triple.relation))
        for span in reference.spans.get(ENTITIES_KEY, ()):
            align(span)
        typed = sorted((*place, label) for place, label in entities.items())
        return cls(alignment.words, sorted(triples), typed, unaligned)

    def within(self, windows: list[Window]) -> set[GoldTriple]:
        """The triples whose head and tail share a window."""
        return {triple for window in windows for triple in inside(self.triples, window)}

    def strings(self, triple: GoldTriple) -> tuple[str, str, str]:
        return self.words.text(*triple.box[:2]), triple.relation, self.words.text(*triple.box[2:])


def window_needed(annotations: list[Annotation]) -> dict[str, int]:
    """The size and sentences that a window needs for nearly every triple to lie in one.

    Windows overlap by half, so that is twice what such a triple covers.
    """
    extents = [
        (
            each.words.cost_before[triple.last + 1] - each.words.cost_before[triple.first],
            each.words.sentence_of(triple.last) - each.words.sentence_of(triple.first),
        )
        for each in annotations
        for triple in each.triples
    ]
    size, sentences = 2 * numpy.quantile(extents or [(0, 0)], COVERAGE, axis=0, method="higher")
    return {"size": int(size.clip(*WINDOW_SIZES)), "sentences": max(1, int(sentences))}


def report_unlearnable(annotations: list[Annotation], cut: Callable[[Words], list[Window]]) -> None:
    unaligned = [strings for each in annotations for strings in each.unaligned]
    too_far = []
    for each in annotations:
        within = each.within(cut(each.words))
        too_far += [each.strings(triple) for triple in each.triples if triple not in within]
    total = len(unaligned) + sum(len(each.triples) for each in annotations)
    report_lost(unaligned, total, UNALIGNED)
    report_lost(
        too_far, total, "head and tail share no window; see window_size and window_sentences"
    )


def _shifts(group: Sequence[Window]) -> Iterator[tuple[Window, int]]:
    """Each window, and what to add to its word numbers to count through the group."""
    offset = 0
    for window in group:
        yield window, offset - window.start
        offset += len(window)


def entity_tensor(
    group: Sequence[Window], entities_of: Callable[[int], list[Entity]], type_ids: Mapping[str, int]
) -> torch.Tensor:
    """[entities, 3]: first token, last token and type, for the documents' sorted entities."""
    rows = [
        [first + shift, last + shift, type_ids.get(label, NO_TYPE)]
        for window, shift in _shifts(group)
        for first, last, label in inside(entities_of(window.doc_index), window)
    ]
    return torch.tensor(rows, dtype=torch.long).view(-1, 3)


def gold_tensors(
    group: Sequence[Window],
    annotations: Mapping[int, Annotation],
    relations: Sequence[str],
    types: Sequence[str],
) -> Gold:
    relation_ids, type_ids = (
        {name: i for i, name in enumerate(names)} for names in (relations, types)
    )
    rows = []
    for window, shift in _shifts(group):
        for triple in inside(annotations[window.doc_index].triples, window):
            box = [word + shift for word in triple.box]
            rows.append([*box, relation_id(relation_ids, triple.relation)])
    triples = torch.tensor(rows, dtype=torch.long).view(-1, 5)
    entities = entity_tensor(group, lambda index: annotations[index].entities, type_ids)
    return Gold(triples[:, :4], triples[:, 4], entities[:, :2], entities[:, 2])
