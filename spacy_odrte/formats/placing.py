"""Finding entities that a file gives as strings."""

import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator
from functools import cache, cached_property
from itertools import chain

from ..data.records import Fact, Mention
from ..data.triples import Offsets

_SENTENCE_END = re.compile(r"[.!?]\s|[\u3002\uff01\uff1f]|\n\s*\n")
# What makes a mention part of a compound, as in "Jean-Paul", "1.5" and "C++".
_JOINED_BEFORE = re.compile(r"\w[-.,/]$")
_JOINED_AFTER = re.compile(r"[-.,/]\w|[+#]")
_STRAIGHT_QUOTES = str.maketrans("‘’“”", "''\"\"")
MAX_ACRONYM_LENGTH = 4


def place_facts(text: str, facts: list[Fact], entities: list[Mention]) -> dict[str, list[Offsets]]:
    """Give offsets to each mention that has none and occurs in the text, changing the lists.

    Occurrences inside a longer entity are a last resort. Of the others, a triple takes the two with
    the fewest sentence ends between them, then those outside compounds, then the first.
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

    # The choices are cached, since a name may occur thousands of times and in as many triples.
    @cache
    def choices(mention: Mention, part: tuple[int, int | None] = (0, None)) -> _Choices:
        start, end = mention.start, mention.end
        places = found[mention.text] if start is None or end is None else [(start, end)]
        return _Choices(text, places[slice(*part)], sentence_ends)

    @cache
    def placed_pair(head: Mention, tail: Mention) -> tuple[Mention, Mention]:
        heads, tails = choices(head), choices(tail)
        if len(heads.places) > 1 and heads.places == tails.places:
            heads, tails = choices(head, (0, 1)), choices(tail, (1, None))
        one, other = _nearest(heads.sentences, tails.sentences)
        return heads.place(head, one), tails.place(tail, other)

    entities[:] = [choices(entity).place(entity) for entity in entities]
    for i, fact in enumerate(facts):
        head, tail = placed_pair(fact.head, fact.tail)
        facts[i] = fact._replace(head=head, tail=tail)
    return found


class _Choices:
    """The places that a mention can take, with the best one in each sentence."""

    def __init__(self, text: str, places: list[Offsets], sentence_ends: list[int]) -> None:
        self.text, self.places = text, places
        # The key None holds the best place in the whole text.
        self.best: dict[int | None, Offsets] = {}
        for place in sorted(places, key=lambda place: (_is_in_compound(text, place), place)):
            self.best.setdefault(None, place)
            self.best.setdefault(bisect_right(sentence_ends, place[0]), place)
        self.sentences = sorted(key for key in self.best if key is not None)

    def place(self, mention: Mention, sentence: int | None = None) -> Mention:
        return (
            Mention.at((*self.best[sentence], mention.label), self.text) if self.best else mention
        )


def _is_in_compound(text: str, place: Offsets) -> bool:
    before = text[max(0, place[0] - 2) : place[0]]
    return bool(_JOINED_BEFORE.search(before) or _JOINED_AFTER.match(text, place[1]))


def _nearest(ones: list[int], others: list[int]) -> tuple[int | None, int | None]:
    """Return the first of the closest pairs from two sorted lists, walking only the shorter."""

    def neighbours(number: int, numbers: list[int]) -> list[int]:
        index = bisect_left(numbers, number)
        return numbers[max(0, index - 1) : index + 1]

    if len(ones) <= len(others):
        pairs = [(one, other) for one in ones for other in neighbours(one, others)]
    else:
        pairs = [(one, other) for other in others for one in neighbours(other, ones)]
    return min(pairs, key=lambda pair: (abs(pair[0] - pair[1]), pair)) if pairs else (None, None)


def _nested(places: set[Offsets]) -> set[Offsets]:
    """Return the places that lie inside another."""
    nested, furthest = set(), 0
    for start, end in sorted(places, key=lambda place: (place[0], -place[1])):
        if end <= furthest:
            nested.add((start, end))
        furthest = max(furthest, end)
    return nested


class Finder:
    """Finds a string's occurrences in one text, allowing for small differences in spelling.

    Whole words come before letters inside a word. Within each, the closest spelling wins.
    """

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
    """Whether a character continues a word. In Chinese and Japanese, any may begin a word."""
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
