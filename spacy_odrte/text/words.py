"""A document as the words that the networks read.

A position is counted in one of four ways. A token index is spaCy's. A word index skips whitespace
tokens. A character offset is spaCy's, and a nonspace offset skips whitespace characters.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from functools import cached_property
from itertools import accumulate
from typing import cast

import numpy
from spacy.attrs import (
    ENT_TYPE,
    IDX,
    IS_ALPHA,
    IS_SPACE,
    LEMMA,
    LENGTH,
    MORPH,
    NORM,
    ORTH,
    POS,
    TAG,
)
from spacy.strings import StringStore
from spacy.tokens import Doc, Span
from spacy.vocab import Vocab
from thinc.types import Ints2d

from .sentences import sentence_starts

# An encoder reads a longer token, such as a run of base64, from its two ends.
MAX_TOKEN_PIECES = 48
# Annotations that a tok2vec layer may embed.
_FEATURES = [NORM, LEMMA, TAG, POS, MORPH, ENT_TYPE]
_COMMA, _STOP = numpy.array([StringStore()[mark] for mark in ",."], "uint64").astype(numpy.int64)


class Words:
    """A document's tokens other than whitespace, so that wrapping a line changes no result."""

    def __init__(self, doc: Doc) -> None:
        self.doc = doc
        rows = doc.to_array([IS_SPACE, IDX, LENGTH, IS_ALPHA, ORTH, NORM])
        is_space = rows[:, 0].astype(bool)
        # A norm is the hash of a word in lower case and with plain punctuation.
        _, starts, lengths, is_alpha, self.hashes, self.norms = (
            rows[~is_space].astype(numpy.int64).T
        )
        self.tokens: list[int] = numpy.flatnonzero(~is_space).tolist()
        self.start_chars: list[int] = starts.tolist()
        self.end_chars: list[int] = (starts + lengths).tolist()
        # A word's cost estimates its wordpieces, of which addresses and numbers have many.
        costs = 1 + lengths.clip(max=MAX_TOKEN_PIECES) // numpy.where(is_alpha, 16, 5)
        self.cost_before: list[int] = [0, *costs.cumsum().tolist()]
        self._spaces: list[int] = numpy.flatnonzero(is_space).tolist()

    def __len__(self) -> int:
        return len(self.tokens)

    @cached_property
    def sentence_edges(self) -> list[int]:
        """The first word of each sentence, and the end."""
        opening = sentence_starts(self.doc, self._spaces)
        return sorted({0, *(bisect_left(self.tokens, token) for token in opening), len(self)})

    @cached_property
    def spaces(self) -> list[bool]:
        """Whether each word follows a space. The first counts as if it did."""
        return [
            end < start for end, start in zip([-1, *self.end_chars], self.start_chars, strict=False)
        ]

    @cached_property
    def joins(self) -> numpy.ndarray:
        """Each word's spacing: 1 for no space before it, plus 2 for no space after it.

        In a corpus that came tokenized, with spaces before its commas and stops, this shows the
        corpus's own tokens. Ordinary prose gets only zeros, so those tokens cannot mislead there.
        """
        touches = numpy.zeros(len(self) + 1, numpy.int64)
        touches[1:-1] = numpy.logical_not(self.spaces[1:])
        is_mark = numpy.zeros(len(self) + 2, bool)
        is_mark[1:-1] = (self.hashes == _COMMA) | (self.hashes == _STOP)
        marks = touches[:-1][is_mark[1:-1] & ~is_mark[:-2] & ~is_mark[2:]]  # not a spaced ellipsis
        came_tokenized = 0 < len(marks) >= 2 * marks.sum()
        return (touches[:-1] + 2 * touches[1:]) * came_tokenized

    @cached_property
    def nonspace_offsets(self) -> list[int]:
        """For each word, and for the end, the characters before it other than whitespace."""
        return list(accumulate(map(_count_nonspace, self.texts), initial=0))

    @cached_property
    def texts(self) -> list[str]:
        return [self.doc[token].text for token in self.tokens]

    @cached_property
    def features(self) -> numpy.ndarray:
        return self.doc.to_array(_FEATURES)[self.tokens]

    def text(self, first: int, last: int) -> str:
        return self.doc[self.tokens[first] : self.tokens[last] + 1].text

    def rewrite(self, texts: list[str], spaces: list[bool]) -> Doc:
        """Return a new document of these words, with other texts and other trailing spaces."""
        return _make_doc(self.doc.vocab, texts, spaces, self.features)

    def nonspace_offset(self, char: int) -> int:
        """Count the characters other than whitespace before the offset `char`."""
        word = bisect_right(self.start_chars, char) - 1
        if word < 0:
            return 0
        head = self.texts[word][: char - self.start_chars[word]]
        return self.nonspace_offsets[word] + _count_nonspace(head)

    def locate(self, start: int, end: int) -> tuple[int, int] | None:
        """Return the first and last word between two nonspace offsets, or None if a word is cut."""
        edges = self.nonspace_offsets
        first, after = bisect_left(edges, start), bisect_left(edges, end)
        is_aligned = first < after and (edges[first], edges[after]) == (start, end)
        return (first, after - 1) if is_aligned else None

    def covered_by(self, span: Span) -> tuple[int, int] | None:
        """Return the first and last word of a span, or None if it is only whitespace."""
        first, after = (bisect_left(self.tokens, edge) for edge in (span.start, span.end))
        return (first, after - 1) if first < after else None

    def sentence_of(self, word: int) -> int:
        return bisect_right(self.sentence_edges, word) - 1

    def reach(self, start: int, cost: int) -> int:
        """Return the end of the longest run from `start` within `cost`, of at least one word."""
        return max(start + 1, bisect_right(self.cost_before, self.cost_before[start] + cost) - 1)


def _count_nonspace(text: str) -> int:
    return len("".join(text.split()))


def join_words(parts: Sequence[tuple[Words, int, int]]) -> Doc:
    """Make one document from several parts, each the words from a start up to an end.

    `Span.as_doc` would keep whitespace tokens, and copy the whole document for each part.
    """
    texts, spaces, features = [], [], []
    for words, start, end in parts:
        texts += words.texts[start:end]
        spaces += [*words.spaces[start + 1 : end], True][: end - start]
        features.append(words.features[start:end])
    return _make_doc(parts[0][0].doc.vocab, texts, spaces, numpy.concatenate(features))


def _make_doc(vocab: Vocab, texts: list[str], spaces: list[bool], features: numpy.ndarray) -> Doc:
    return Doc(vocab, words=texts, spaces=spaces).from_array(_FEATURES, cast(Ints2d, features))
