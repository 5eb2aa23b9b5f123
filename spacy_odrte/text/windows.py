"""Cutting documents into windows of bounded size, and grouping those under a work budget."""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

from spacy.tokens import Doc

from .words import Words, join_words


@dataclass(slots=True)
class Window:
    """The words of one document from `start` up to `end`. `doc_index` is its place in the batch."""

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

    @property
    def hashes(self) -> list[int]:
        """The hash of each word's text, as spaCy's string store has it."""
        return self.words.hashes[self.start : self.end].view("uint64").tolist()

    @property
    def spaces(self) -> list[bool]:
        """Whether each word follows a space. The first counts as if it did."""
        return [True, *self.words.spaces[self.start + 1 : self.end]]

    def as_doc(self) -> Doc:
        is_whole = len(self) == len(self.words.doc)
        return self.words.doc if is_whole else join_words([(self.words, self.start, self.end)])

    def has_max_context(self, first: int, last: int) -> bool:
        """Whether these words have more context here than in a neighbour.

        Each fact is taken from that window alone, so it is reported once, and never with a name
        that an edge has cut.
        """
        before, here, after = (
            min(first - start, end - 1 - last)
            for start, end in (self.before, (self.start, self.end), self.after)
        )
        return before < here >= after


def inside(items: list, window: Window) -> list:
    """Return the items within a window. Items are sorted, and begin with a first and last word."""
    low, high = (bisect_left(items, (edge,)) for edge in (window.start, window.end))
    return [item for item in items[low:high] if item[1] < window.end]


def cut_windows(words: Words, doc_index: int, *, size: int, sentences: int) -> list[Window]:
    """Cut windows of at most `size` cost and `sentences` sentences, which overlap by half."""
    edges = words.sentence_edges

    def ahead(start: int) -> tuple[int, int]:
        sentence = words.sentence_of(start)
        end, following = (
            edges[min(sentence + step, len(edges) - 1)]
            for step in (sentences, sentences - sentences // 2)
        )
        if (limit := words.reach(start, size)) < end:
            return limit, min(following, words.reach(start, size // 2))
        return end, following

    return _overlapping(words, doc_index, ahead)


def cut_passages(words: Words, doc_index: int, *, size: int) -> list[Window]:
    """Cut windows of at most `size` cost between sentences. They overlap by about half."""

    def edge(start: int, cost: int) -> int:
        limit = words.reach(start, cost)
        last = words.sentence_edges[words.sentence_of(limit)]
        return last if 2 * (last - start) > limit - start else limit

    return _overlapping(words, doc_index, lambda at: (edge(at, size), edge(at, size // 2)))


def _overlapping(
    words: Words, doc_index: int, ahead: Callable[[int], tuple[int, int]]
) -> list[Window]:
    """Cover a text with windows. `ahead` maps a window's start to its end and the next start."""
    windows, start = list[Window](), 0
    while start < len(words):
        end, following = ahead(start)
        window = Window(words, doc_index, start, end)
        if windows:
            window.before, windows[-1].after = (windows[-1].start, windows[-1].end), (start, end)
        windows.append(window)
        start = min(following, end) if end < len(words) else end
    return windows


def group_windows(windows: Iterable[Window], budget: int) -> Iterator[Sequence[Window]]:
    """Group windows of similar length, so that a group costs at most `budget` or is one window."""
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
