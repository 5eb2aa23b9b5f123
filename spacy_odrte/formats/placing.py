"""Finding entities that a file gives as strings."""

import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator
from functools import cache, cached_property
from itertools import chain

from ..data.records import Fact, Mention

Offsets = tuple[int, int]
_SENTENCE_END = re.compile(r"[.!?]\s|[\u3002\uff01\uff1f]|\n\s*\n")
# What makes a mention part of a compound, as in "Jean-Paul", "1.5" and "C++".
_JOINED_BEFORE = re.compile(r"\w[-.,/]$")
_JOINED_AFTER = re.compile(r"[-.,/]\w|[+#]")
_STRAIGHT_QUOTES = str.maketrans("‘’“”", "''\"\"")
MAX_ACRONYM_LENGTH = 4


def place_facts(text: str, facts: list[Fact], entities: list[Mention]) -> dict[str, list[Offsets]]:
    """Give offsets, in place, to each mention that has none and occurs in the text.

    Mentions inside a longer entity are a last resort. Of the others, a triple takes the two with
    the fewest sentence ends between them, then ones outside compounds, then the first.
    Returns the places that each string could have taken.
    """
    mentions = [*entities, *(m for fact in facts for m in (fact.head, fact.tail))]
    strings = {mention.text for mention in mentions if mention.start is None}
    if not strings:
        return {}
    finder = Finder(text)
    found = {string: finder.find(string) for string in strings}
    known = {(m.start, m.end) for m in mentions if m.start is not None and m.end is not None}
    covered = _nested(known.union(*found.values()))
    found = {s: [p for p in places if p not in covered] or places for s, places in found.items()}
    sentence_ends = [match.end() for match in _SENTENCE_END.finditer(text)]

    def places_of(mention: Mention) -> list[Offsets]:
        start, end = mention.start, mention.end
        return found[mention.text] if start is None or end is None else [(start, end)]

    def sentence_of(place: Offsets) -> int:
        return bisect_right(sentence_ends, place[0])

    def rank(place: Offsets) -> tuple[bool, Offsets]:
        before = text[max(0, place[0] - 2) : place[0]]
        return bool(_JOINED_BEFORE.search(before) or _JOINED_AFTER.match(text, place[1])), place

    def placed(mention: Mention, places: list[Offsets]) -> Mention:
        if not places:
            return mention
        start, end = min(places, key=rank)
        return Mention(text[start:end], start, end, mention.label)

    entities[:] = [placed(entity, places_of(entity)) for entity in entities]
    for i, fact in enumerate(facts):
        heads, tails = places_of(fact.head), places_of(fact.tail)
        if heads == tails and len(heads) > 1:
            heads, tails = heads[:1], tails[1:]
        if heads and tails:
            nearest = _nearest(list(map(sentence_of, heads)), list(map(sentence_of, tails)))
            heads = [place for place in heads if sentence_of(place) == nearest[0]]
            tails = [place for place in tails if sentence_of(place) == nearest[1]]
        facts[i] = fact._replace(head=placed(fact.head, heads), tail=placed(fact.tail, tails))
    return found


def _nearest(ones: list[int], others: list[int]) -> tuple[int, int]:
    """The first of the closest pairs from two sorted lists."""
    pairs = (
        (one, other)
        for one in ones
        for other in others[max(0, bisect_left(others, one) - 1) : bisect_left(others, one) + 1]
    )
    return min(pairs, key=lambda pair: abs(pair[0] - pair[1]))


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
            if whole := self._whole_words(places):
                return whole
            inside_words = inside_words or places
        # Letter case is all that tells an acronym from a word, such as "US" from "us".
        is_acronym = string.isupper() and len(string) <= MAX_ACRONYM_LENGTH
        caseless = [] if is_acronym else self._whole_words(self._folded(string, _caseless))
        return caseless or inside_words

    def _whole_words(self, places: list[Offsets]) -> list[Offsets]:
        return [place for place in places if all(is_word_edge(self.text, at) for at in place)]

    def _by_spelling(self, string: str) -> Iterator[list[Offsets]]:
        yield [(start, start + len(string)) for start in _starts(self.text, string)]
        yield self._folded(string, _decomposed)
        yield self._folded(string, _unaccented)

    def _folded(self, string: str, fold: Callable[[str], str]) -> list[Offsets]:
        (folded, origins), needle = self._foldings[fold], "".join(map(fold, string))
        return [
            (origins[start], self._past_marks(origins[start + len(needle) - 1] + 1))
            for start in (_starts(folded, needle) if needle else ())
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


def is_word_edge(text: str, position: int) -> bool:
    pair = text[max(position - 1, 0) : position + 1]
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
    straight = character.translate(_STRAIGHT_QUOTES)
    return "" if character.isspace() else unicodedata.normalize("NFKD", straight)


@cache
def _unaccented(character: str) -> str:
    return "".join(c for c in _decomposed(character) if not unicodedata.combining(c))


@cache
def _caseless(character: str) -> str:
    return _unaccented(character).casefold()
