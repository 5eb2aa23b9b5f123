"""Cutting documents into windows of bounded size, and grouping those under a work budget."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

from .words import Words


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
    """Windows of at most `size` cost that overlap by about half, cut between sentences."""

    def edge(start: int, cost: int) -> int:
        limit = words.reach(start, cost)
        last = words.sentence_edges[words.sentence_of(limit)]
        return last if 2 * (last - start) > limit - start else limit

    return _overlapping(words, doc_index, lambda at: (edge(at, size), edge(at, size // 2)))


def _overlapping(
    words: Words, doc_index: int, ahead: Callable[[int], tuple[int, int]]
) -> list[Window]:
    """From a window's start, `ahead` gives its end and the start of the next."""
    windows, start = list[Window](), 0
    while start < len(words):
        end, following = ahead(start)
        window = Window(words, doc_index, start, end)
        if windows:
            window.before, windows[-1].after = (windows[-1].start, windows[-1].end), (start, end)
        windows.append(window)
        start = min(following, end) if end < len(words) else end
    return windows


Groups = Iterable[Sequence[Window]]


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
