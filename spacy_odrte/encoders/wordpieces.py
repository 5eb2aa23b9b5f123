"""Splitting spaCy's tokens into an encoder's wordpieces."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy
import torch
from spacy.strings import StringStore
from tokenizers import Tokenizer

from ..text.words import MAX_TOKEN_PIECES
from .transformer import Pieces

MAX_CACHED_WORDS = 200_000
WORD_START = "▁"  # SentencePiece's mark for a preceding space
# Corpora mostly have plain punctuation, and people's documents typographic.
PLAIN_PUNCTUATION = str.maketrans(
    dict.fromkeys("‘’‚‛′", "'") | dict.fromkeys("“”„‟″«»", '"') | dict.fromkeys("‐‑‒–—―−", "-")
)

# The hash of a token's text, and whether a space precedes it. With None, the spacing is unknown.
Word = tuple[int, bool | None]
WordPieces = tuple[list[int], list[int]]  # the id and the shape of each piece


class WordpieceTokenizer:
    """Splits each token by itself, so that no piece straddles the edge of an entity.

    With `normalizes`, typographic punctuation is read as plain, and a token that follows no space
    gets no mark of a word start. Encoders that were trained without it keep their own reading.
    """

    def __init__(
        self, *, tokenizer: str, max_length: int, filler_id: int, normalizes: bool = False
    ) -> None:
        self.tokenizer = Tokenizer.from_str(tokenizer)
        self.tokenizer.no_padding()
        self.tokenizer.no_truncation()
        probe = self.tokenizer.encode("a")
        ordinary = [i for i, special in enumerate(probe.special_tokens_mask) if not special]
        # The special tokens that come before and after a text, such as [CLS] and [SEP].
        self.opening, self.closing = probe.ids[: ordinary[0]], probe.ids[ordinary[-1] + 1 :]
        self.room = max_length - len(self.opening) - len(self.closing)
        self.filler_id, self.normalizes = filler_id, normalizes
        self._cache: dict[Word, WordPieces] = {}
        self._keep_text_as_text()

    def _keep_text_as_text(self) -> None:
        """Stop "[SEP]" in a user's document from becoming the special token."""
        self.tokenizer.encode_special_tokens = True

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._keep_text_as_text()  # a pickled or copied `Tokenizer` forgets it

    def pack(self, texts: Iterable[Sequence[WordPieces]], device: torch.device) -> Pieces:
        """Lay texts end to end. A text past the encoder's limit is cut between two tokens."""
        ids: list[int] = []
        shapes: list[int] = []
        lengths: list[int] = []
        token_lengths: list[int] = []
        for words in texts:
            token_lengths += [len(piece_ids) for piece_ids, _ in words]
            for sequence_ids, sequence_shapes in self._sequences(words):
                ids += self.opening + sequence_ids + self.closing
                shapes += [0] * len(self.opening) + sequence_shapes + [0] * len(self.closing)
                lengths.append(len(self.opening) + len(sequence_ids) + len(self.closing))
        columns = ids, shapes, lengths, numpy.flatnonzero(shapes), token_lengths
        return Pieces(*(torch.from_numpy(numpy.array(c, "int64")).to(device) for c in columns))

    def _sequences(self, words: Sequence[WordPieces]) -> list[WordPieces]:
        sequences: list[WordPieces] = []
        for ids, shapes in words:
            if not sequences or len(sequences[-1][0]) + len(ids) > self.room:
                sequences.append(([], []))
            sequences[-1][0].extend(ids)
            sequences[-1][1].extend(shapes)
        return sequences

    def split(self, words: Iterable[Word], strings: StringStore) -> list[WordPieces]:
        """Return the pieces of each word. Each distinct word is split only once."""
        if len(self._cache) > MAX_CACHED_WORDS:
            self._cache = {}
        cache = self._cache
        return [
            cache.get(word) or cache.setdefault(word, self._split_word(strings[word[0]], word[1]))
            for word in words
        ]

    def _split_word(self, text: str, is_spaced: bool | None) -> WordPieces:
        if self.normalizes:
            text = text.translate(PLAIN_PUNCTUATION)
        encoding = self.tokenizer.encode(
            " " * (is_spaced is not False) + text, add_special_tokens=False
        )
        ids, pieces = encoding.ids, encoding.tokens
        if self.normalizes and is_spaced is False and pieces and pieces[0].startswith(WORD_START):
            # SentencePiece marks every string's start, but the "'s" of "Holt's" starts no word.
            ids = [piece.id for piece in self.tokenizer.model.tokenize("".join(pieces)[1:])]
        elif not is_spaced and len(ids) > 1 and pieces[0] == WORD_START:
            ids = ids[1:]  # a mark for each character would double the length of Chinese
        ids, limit = ids or [self.filler_id], min(MAX_TOKEN_PIECES, self.room)
        if len(ids) > limit:
            ids = ids[: limit // 2] + ids[-(limit // 2) :]
        cases = text.islower(), text.istitle(), text.isupper(), text.isdigit(), True
        first_shape = 2 + 2 * cases.index(True)
        return ids, [first_shape] + [first_shape + 1] * (len(ids) - 1)
