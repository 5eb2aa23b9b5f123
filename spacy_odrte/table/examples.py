"""Gold annotation as words and tensors, for training."""

from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
from spacy.tokens import Span
from spacy.training import Example

from ..errors import UserError
from ..runtime.windows import Window, Words
from ..triples import ENTITIES_KEY, unplaced_triples
from .network import NO_TYPE, Gold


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
    entities: list[tuple[int, int, str]]  # first word, last word and type, sorted
    unaligned: list[tuple[str, str, str]]

    @classmethod
    def of(cls, example: Example) -> "Annotation":
        words, reference = Words(example.predicted), example.reference
        # The texts of an example may differ in whitespace, so characters are counted without it.
        gold_words = Words(reference)
        if gold_words.letters_before[-1] != words.letters_before[-1]:
            raise UserError(f"An example's two documents differ in text: {reference.text[:80]!r}")
        entities: dict[tuple[int, int], str] = {}

        def align(span: Span) -> tuple[int, int] | None:
            place = words.locate(*map(gold_words.count_letters, (span.start_char, span.end_char)))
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
        return cls(words, sorted(triples), typed, unaligned)

    def triples_in(self, window: Window) -> Iterator[GoldTriple]:
        return _inside(self.triples, window)

    def strings(self, triple: GoldTriple) -> tuple[str, str, str]:
        doc, (head, head_last, tail, tail_last) = (
            self.words.doc,
            (self.words.tokens[w] for w in triple.box),
        )
        return doc[head : head_last + 1].text, triple.relation, doc[tail : tail_last + 1].text


def _inside(items: Sequence, window: Window) -> Iterator:
    """The items, which begin with their first and last word, that lie wholly in `window`."""
    low, high = (bisect_left(items, (edge,)) for edge in (window.start, window.end))
    return (item for item in items[low:high] if item[1] < window.end)


def gold_tensors(
    group: Sequence[Window],
    annotations: Mapping[int, Annotation],
    relation_ids: Mapping[str, int],
    type_ids: Mapping[str, int],
) -> Gold:
    triples, entities, offset = [], [], 0
    for window in group:
        annotation, shift = annotations[window.doc_index], offset - window.start
        for triple in annotation.triples_in(window):
            if triple.relation not in relation_ids:
                raise UserError(
                    f"The relation {triple.relation!r} is not one of the component's labels. "
                    "Include it in the examples given to nlp.initialize, or add it with add_label."
                )
            triples.append([word + shift for word in triple.box] + [relation_ids[triple.relation]])
        for first, last, label in _inside(annotation.entities, window):
            entities.append([first + shift, last + shift, type_ids.get(label, NO_TYPE)])
        offset += len(window)
    triple_table = torch.tensor(triples, dtype=torch.long).view(-1, 5)
    entity_table = torch.tensor(entities, dtype=torch.long).view(-1, 3)
    return Gold(triple_table[:, :4], triple_table[:, 4], entity_table[:, :2], entity_table[:, 2])
