"""When a predicted triple counts as the same as a gold one."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import NamedTuple

from spacy.tokens import Doc, Span
from spacy.training import Example

from ..choices import Match
from ..triples import has_triple_annotation, unplaced_triples

Strings = tuple[str, str, str]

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
    """One text's distinct triples. Each prediction has its best score."""

    text: str
    predicted: dict[Key, float]
    gold: set[Key]
    strings: dict[Key, Strings]


def keys_of(doc: Doc, match: Match, typed: bool) -> list[Key]:
    """A key for each of its triples, and then for each that its text lacks."""
    return [key for key, _, _ in _keyed(doc, match, typed)]


def _keyed(doc: Doc, match: Match, typed: bool) -> Iterator[tuple[Key, Strings, float]]:
    of_string = _OF_STRING[match]

    def identify(span: Span) -> Hashable:
        name = (span.start_char, span.end_char) if match == "span" else of_string(span.text)
        return (name, span.label_) if typed else name

    for triple in doc._.triples:
        key = Key(identify(triple.head), triple.relation, identify(triple.tail))
        strings = triple.head.text, triple.relation, triple.tail.text
        yield key, strings, 1.0 if triple.score is None else triple.score
    for head, relation, tail in unplaced_triples(doc):
        yield Key(of_string(head), relation, of_string(tail)), (head, relation, tail), 1.0


def compare(examples: Iterable[Example], match: Match, typed: bool = False) -> Iterator[Comparison]:
    """Texts that were never annotated are left out. `typed` requires the entity types too."""
    for example in examples:
        if not has_triple_annotation(example.reference):
            continue
        predicted: dict[Key, float] = {}
        gold: dict[Key, float] = {}
        strings = {}
        for doc, scores in ((example.predicted, predicted), (example.reference, gold)):
            for key, own_strings, score in _keyed(doc, match, typed):
                scores[key], strings[key] = max(scores.get(key, 0.0), score), own_strings
        yield Comparison(example.text, predicted, set(gold), strings)
