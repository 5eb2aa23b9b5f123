"""Finding entities that a file gives as strings."""

import unicodedata
from collections.abc import Callable, Iterator
from functools import cache, cached_property
from itertools import chain, product

from .records import Fact, Mention

Offsets = tuple[int, int]


def place_facts(text: str, facts: list[Fact], entities: list[Mention]) -> None:
    """Give offsets, in place, to each mention that has none and occurs in the text.

    A string takes its first mention that is not part of a longer entity, or else its first. A
    triple's head and tail take different mentions where there are some.
    """
    mentions = [*entities, *(m for fact in facts for m in (fact.head, fact.tail))]
    if all(mention.start is not None for mention in mentions):
        return
    finder = Finder(text)
    found = {
        string: finder.find(string) for string in {m.text for m in mentions if m.start is None}
    }
    known = {(m.start, m.end) for m in mentions if m.start is not None and m.end is not None}
    covered = _nested(known.union(*found.values()))
    for string, places in found.items():
        found[string] = sorted(places, key=lambda place: place in covered)

    def candidates(mention: Mention) -> list[Mention]:
        places = found[mention.text][:2] if mention.start is None else []
        return [Mention(text[s:e], s, e, mention.label) for s, e in places] or [mention]

    entities[:] = [candidates(entity)[0] for entity in entities]
    for i, fact in enumerate(facts):
        pairs = product(candidates(fact.head), candidates(fact.tail))
        head, tail = min(pairs, key=lambda pair: pair[0][:3] == pair[1][:3])
        facts[i] = fact._replace(head=head, tail=tail)


def _nested(places: set[Offsets]) -> set[Offsets]:
    nested, furthest = set(), 0
    for start, end in sorted(places, key=lambda place: (place[0], -place[1])):
        if end <= furthest:
            nested.add((start, end))
        furthest = max(furthest, end)
    return nested


class Finder:
    """Whole words come before letters inside a word; within each, the closest spelling wins."""

    def __init__(self, text: str) -> None:
        self.text = text

    def find(self, string: str) -> list[Offsets]:
        inside_words: list[Offsets] = []
        for places in self._by_spelling(string):
            if whole := [p for p in places if self._is_edge(p[0]) and self._is_edge(p[1])]:
                return whole
            inside_words = inside_words or places
        return inside_words

    def _by_spelling(self, string: str) -> Iterator[list[Offsets]]:
        yield [(start, start + len(string)) for start in _starts(self.text, string)]
        for fold, (folded, origins) in self._foldings.items():
            if needle := "".join(map(fold, string)):
                yield [
                    (origins[start], self._past_marks(origins[start + len(needle) - 1] + 1))
                    for start in _starts(folded, needle)
                ]

    @cached_property
    def _foldings(self) -> dict[Callable[[str], str], tuple[str, list[int]]]:
        """Each looser spelling of the text, with the source position of each of its characters."""
        foldings: dict[Callable[[str], str], tuple[str, list[int]]] = {}
        for fold in (_decomposed, _unaccented, _caseless):
            parts = [fold(character) for character in self.text]
            origins = chain.from_iterable([i] * len(part) for i, part in enumerate(parts))
            foldings[fold] = "".join(parts), list(origins)
        return foldings

    def _past_marks(self, end: int) -> int:
        while end < len(self.text) and unicodedata.combining(self.text[end]):
            end += 1
        return end

    def _is_edge(self, position: int) -> bool:
        pair = self.text[max(position - 1, 0) : position + 1]
        return len(pair) < 2 or not all(map(_joins_words, pair))


def _starts(text: str, needle: str) -> Iterator[int]:
    start = -1
    while (start := text.find(needle, start + 1)) >= 0:
        yield start


def _joins_words(character: str) -> bool:
    """Chinese and Japanese put no mark between words, so each wide character stands alone."""
    is_letter = unicodedata.category(character)[0] in "LMN"
    return is_letter and unicodedata.east_asian_width(character) != "W"


@cache
def _decomposed(character: str) -> str:
    return "" if character.isspace() else unicodedata.normalize("NFKD", character)


@cache
def _unaccented(character: str) -> str:
    return "".join(c for c in _decomposed(character) if not unicodedata.combining(c))


@cache
def _caseless(character: str) -> str:
    return _unaccented(character).casefold()
