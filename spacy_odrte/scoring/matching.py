"""When a predicted triple counts as the same as a gold one."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import Literal, NamedTuple

from spacy.tokens import Doc, Span
from spacy.training import Example

from ..triples import has_triple_annotation, unplaced_triples

Match = Literal["exact", "span", "last-word", "first-word"]

_OF_STRING: dict[str, Callable[[str], Hashable]] = {
    "exact": lambda text: " ".join(text.split()),
    "span": lambda text: text,  # only for gold entities that the text lacks
    "last-word": lambda text: text.split()[-1],
    "first-word": lambda text: text.split()[0],
}


class Key(NamedTuple):
    head: Hashable
    relation: str
    tail: Hashable


class Comparison(NamedTuple):
    """One text's distinct triples; each prediction has its best score."""

    example: Example
    predicted: dict[Key, float]
    gold: set[Key]


def compare(examples: Iterable[Example], match: Match, typed: bool = False) -> Iterator[Comparison]:
    """Texts that were never annotated are left out. `typed` requires the entity types too."""
    for example in examples:
        if has_triple_annotation(example.reference):
            gold = set(_keys(example.reference, match, typed))
            for head, relation, tail in unplaced_triples(example.reference):
                gold.add(Key(_OF_STRING[match](head), relation, _OF_STRING[match](tail)))
            yield Comparison(example, _keys(example.predicted, match, typed), gold)


def _keys(doc: Doc, match: Match, typed: bool) -> dict[Key, float]:
    def identify(span: Span) -> Hashable:
        name = (span.start_char, span.end_char) if match == "span" else _OF_STRING[match](span.text)
        return (name, span.label_) if typed else name

    scores: dict[Key, float] = {}
    for triple in doc._.triples:
        key = Key(identify(triple.head), triple.relation, identify(triple.tail))
        scores[key] = max(scores.get(key, 0.0), 1.0 if triple.score is None else triple.score)
    return scores
