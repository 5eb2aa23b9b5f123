"""Cutting documents into windows of bounded size, and grouping those under a work budget."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate

from spacy.attrs import IDX, IS_ALPHA, IS_LOWER, IS_SPACE, LENGTH
from spacy.pipeline import Sentencizer
from spacy.tokens import Doc

from .wordpieces import MAX_TOKEN_PIECES

_SENTENCIZER = Sentencizer()


class Words:
    """A document's tokens other than whitespace, so that line breaks change no result."""

    def __init__(self, doc: Doc) -> None:
        self.doc = doc
        self.tokens: list[int] = []
        self.start_chars: list[int] = []
        self.end_chars: list[int] = []
        self.sentence_edges: list[int] = []
        costs = []
        rows = doc.to_array([IS_SPACE, IDX, LENGTH, IS_ALPHA, IS_LOWER]).tolist()
        opens = _SENTENCIZER.predict([doc])[0]
        after_stop = False
        for token, (is_space, start, length, is_alpha, is_lower) in enumerate(rows):
            after_stop = after_stop or opens[token]
            if is_space:
                continue
            # A stop before a lower-case word is usually part of a name, as in "Yahoo! bought".
            if not self.tokens or (after_stop and not is_lower):
                self.sentence_edges.append(len(self.tokens))
            after_stop = False
            self.tokens.append(token)
            self.start_chars.append(start)
            self.end_chars.append(start + length)
            # Addresses and numbers take up to a wordpiece a character, and so count for more.
            costs.append(1 + min(length, MAX_TOKEN_PIECES) // (16 if is_alpha else 5))
        self.sentence_edges.append(len(self.tokens))
        self.cost_before = list(accumulate(costs, initial=0))

    def __len__(self) -> int:
        return len(self.tokens)

    @cached_property
    def letters_before(self) -> list[int]:
        """For each word, and for the end, the characters before it other than whitespace."""
        return list(accumulate(map(_count_letters, self._texts), initial=0))

    @cached_property
    def _texts(self) -> list[str]:
        return [self.doc[token].text for token in self.tokens]

    def count_letters(self, char: int) -> int:
        """The characters other than whitespace before the offset `char`."""
        word = bisect_right(self.start_chars, char) - 1
        if word < 0:
            return 0
        head = self._texts[word][: char - self.start_chars[word]]
        return self.letters_before[word] + _count_letters(head)

    def locate(self, start: int, end: int) -> tuple[int, int] | None:
        """The first and last word between two letter counts, or None if one is inside a word."""
        edges = self.letters_before
        first, after = bisect_left(edges, start), bisect_left(edges, end)
        is_aligned = first < after and (edges[first], edges[after]) == (start, end)
        return (first, after - 1) if is_aligned else None

    def sentence_of(self, word: int) -> int:
        return bisect_right(self.sentence_edges, word) - 1

    def reach(self, start: int, cost: int) -> int:
        """The end of the longest run from `start` within `cost`; at least one word."""
        return max(start + 1, bisect_right(self.cost_before, self.cost_before[start] + cost) - 1)


def _count_letters(text: str) -> int:
    return len("".join(text.split()))


@dataclass(slots=True)
class Window:
    """The words from `start` up to `end` of a batch's document number `doc_index`."""

    words: Words
    doc_index: int
    start: int
    end: int
    # The ranges of the windows on each side, which may overlap this one.
    before: tuple[int, int] = (0, 0)
    after: tuple[int, int] = (0, 0)

    def __len__(self) -> int:
        return self.end - self.start

    @property
    def cost(self) -> int:
        return self.words.cost_before[self.end] - self.words.cost_before[self.start]

    @property
    def tokens(self) -> list[int]:
        return self.words.tokens[self.start : self.end]

    def holds(self, first: int, last: int) -> bool:
        return self.start <= first and last < self.end

    def sees_best(self, first: int, last: int) -> bool:
        """Whether these words have more context here than in a neighbour.

        Each fact is taken from that window alone, so it is reported once, and never with a name
        that an edge has cut.
        """
        before, here, after = (
            min(first - start, end - 1 - last)
            for start, end in (self.before, (self.start, self.end), self.after)
        )
        return before < here >= after


def cut_windows(words: Words, doc_index: int, *, size: int, sentences: int) -> list[Window]:
    """Windows of at most `size` cost and `sentences` sentences, overlapping by half."""
    edges, windows, start = words.sentence_edges, list[Window](), 0
    while start < len(words):
        sentence = words.sentence_of(start)
        end, following = (
            edges[min(sentence + step, len(edges) - 1)]
            for step in (sentences, sentences - sentences // 2)
        )
        if (limit := words.reach(start, size)) < end:
            end, following = limit, min(following, words.reach(start, size // 2))
        window = Window(words, doc_index, start, end)
        if windows:
            window.before, windows[-1].after = (windows[-1].start, windows[-1].end), (start, end)
        windows.append(window)
        start = following if end < len(words) else end
    return windows


def group_windows(windows: Iterable[Window], budget: int) -> Iterator[Sequence[Window]]:
    """Groups of similar length, each within `budget` unless one window alone exceeds it."""
    group: list[Window] = []
    spent = 0
    for window in sorted(windows, key=len):
        if group and spent + window.cost > budget:
            yield group
            group, spent = [], 0
        group.append(window)
        spent += window.cost
    if group:
        yield group
