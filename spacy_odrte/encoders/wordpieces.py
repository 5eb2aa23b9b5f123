"""Spelling spaCy tokens as an encoder's wordpieces."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy
import torch
from spacy.attrs import ORTH, SPACY
from spacy.strings import StringStore
from spacy.tokens import Doc
from tokenizers import Tokenizer

from ..text.words import MAX_TOKEN_PIECES
from .transformer import Pieces

MAX_CACHED_WORDS = 200_000

# A token's ORTH, and whether a space comes before it. None reads it as any word in a sentence.
Word = tuple[int, int | None]
Spelling = tuple[list[int], list[int]]  # the id and the shape of each piece


@dataclass
class Speller:
    """Spells each token apart from the others, so that no piece straddles an entity's edge."""

    tokenizer: Tokenizer
    max_length: int
    filler_id: int
    _cache: dict[Word, Spelling] = field(default_factory=dict)

    @classmethod
    def from_saved(cls, *, tokenizer: str, max_length: int, filler_id: int) -> Self:
        return cls(Tokenizer.from_str(tokenizer), max_length, filler_id)

    def __post_init__(self) -> None:
        self.tokenizer.no_padding()
        self.tokenizer.no_truncation()
        probe = self.tokenizer.encode("a")
        ordinary = [i for i, special in enumerate(probe.special_tokens_mask) if not special]
        self.opening, self.closing = probe.ids[: ordinary[0]], probe.ids[ordinary[-1] + 1 :]
        self.room = self.max_length - len(self.opening) - len(self.closing)
        # Users' text stays text: "[SEP]" in a document is not the special token.
        self.tokenizer.encode_special_tokens = True

    def __call__(self, docs: Sequence[Doc], *, device: torch.device) -> Pieces:
        """A document past the encoder's limit becomes several sequences, cut between tokens."""
        ids: list[int] = []
        shapes: list[int] = []
        lengths: list[int] = []
        token_lengths: list[int] = []
        for spellings in self._spell(docs):
            token_lengths += [len(piece_ids) for piece_ids, _ in spellings]
            for run_ids, run_shapes in self._runs(spellings):
                ids += self.opening + run_ids + self.closing
                shapes += [0] * len(self.opening) + run_shapes + [0] * len(self.closing)
                lengths.append(len(self.opening) + len(run_ids) + len(self.closing))
        columns = ids, shapes, lengths, numpy.flatnonzero(shapes), token_lengths
        return Pieces(*(torch.from_numpy(numpy.array(c, "int64")).to(device) for c in columns))

    def _runs(self, spellings: list[Spelling]) -> list[Spelling]:
        runs: list[Spelling] = []
        for ids, shapes in spellings:
            if not runs or len(runs[-1][0]) + len(ids) > self.room:
                runs.append(([], []))
            runs[-1][0].extend(ids)
            runs[-1][1].extend(shapes)
        return runs

    def _spell(self, docs: Sequence[Doc]) -> list[list[Spelling]]:
        spelled = []
        for doc in docs:
            orths, spaces = doc.to_array([ORTH, SPACY]).T.tolist()
            spelled.append(self.spell(zip(orths, [1, *spaces], strict=False), doc.vocab.strings))
        return spelled

    def spell(self, words: Iterable[Word], strings: StringStore) -> list[Spelling]:
        if len(self._cache) > MAX_CACHED_WORDS:
            self._cache = {}
        cache = self._cache
        return [
            cache.get(word) or cache.setdefault(word, self._spell_word(word, strings))
            for word in words
        ]

    def _spell_word(self, word: Word, strings: StringStore) -> Spelling:
        text, spaced = strings[word[0]], word[1]
        encoding = self.tokenizer.encode(" " * (spaced != 0) + text, add_special_tokens=False)
        ids = encoding.ids or [self.filler_id]
        if not spaced and len(ids) > 1 and encoding.tokens[0] == "▁":
            ids = ids[1:]  # SentencePiece's word mark, which would double the length of Chinese
        limit = min(MAX_TOKEN_PIECES, self.room)
        if len(ids) > limit:
            ids = ids[: limit // 2] + ids[-(limit // 2) :]
        cases = text.islower(), text.istitle(), text.isupper(), text.isdigit(), True
        first_shape = 2 + 2 * cases.index(True)
        return ids, [first_shape] + [first_shape + 1] * (len(ids) - 1)
