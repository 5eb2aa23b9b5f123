"""How often each string was an entity in the training texts, as a feature of a span.

A network alone needs many epochs to remember a rare name, and where that name ends.
"""

from typing import Self

import torch
from torch import Tensor, nn

from ...ragged import enumerate_items

# A string's class says in which quarter of its texts it was an entity, and whether in over a few.
CLASS_COUNT = 8
FEW_TEXTS = 2
# Hiding known strings at random keeps the network able to find new ones.
HIDDEN_SHARE = 0.3
_MIXER = 0x5851F42D4C957F2D


def span_keys(words: Tensor, spans: Tensor) -> Tensor:
    """A 64-bit hash of each span's words: the first, plus each pair of neighbours."""
    sums = (words.roll(1) * _MIXER ^ words).cumsum(0)
    return (words - sums).index_select(0, spans[:, 0]) + sums.index_select(0, spans[:, 1])


class Lexicon(nn.Module):
    """Sorted hashes of strings, and the number of texts where each occurs and is an entity."""

    keys: Tensor
    occurring: Tensor
    annotated: Tensor

    def __init__(self, size: int) -> None:
        super().__init__()
        for name in ("keys", "occurring", "annotated"):
            self.register_buffer(name, torch.zeros(size, dtype=torch.long))

    @classmethod
    def count(cls, words: Tensor, lengths: Tensor, entities: Tensor) -> Self:
        """`lengths` are those of whole texts."""
        keys = span_keys(words, entities).unique()
        lexicon = cls(len(keys))
        lexicon.keys = keys
        text, place = enumerate_items(lengths)
        room = lengths[text] - place
        matches = []
        for width in (entities[:, 1] - entities[:, 0]).unique().tolist():
            first = (room > width).nonzero()[:, 0]
            spans = torch.stack([first, first + width], 1)
            matches.append(spans[lexicon.find(words, spans)[0]])
        for counts, spans in (
            (lexicon.occurring, torch.cat(matches)),
            (lexicon.annotated, entities),
        ):
            counts += (lexicon._uses(words, text, spans).unique() % len(keys)).bincount()
        return lexicon

    def find(self, words: Tensor, spans: Tensor) -> tuple[Tensor, Tensor]:
        """Which spans are listed, and where."""
        keys = span_keys(words, spans)
        slots = torch.searchsorted(self.keys, keys).clamp_(max=len(self.keys) - 1)
        listed = (self.keys[slots] == keys).nonzero()[:, 0]
        return listed, slots[listed]

    def _uses(self, words: Tensor, text: Tensor, spans: Tensor) -> Tensor:
        """For each listed span, one number for its text and its string."""
        listed, slots = self.find(words, spans)
        return text[spans[listed, 0]] * len(self.keys) + slots

    def forward(
        self, words: Tensor, lengths: Tensor, spans: Tensor, gold: Tensor | None
    ) -> tuple[Tensor, Tensor]:
        """The spans whose string was an entity, and their classes.

        A text with `gold` entities is left out of the counts, so that it looks as a new one will.
        """
        listed, slots = self.find(words, spans)
        occurring, annotated = self.occurring[slots], self.annotated[slots]
        if gold is not None:
            text = torch.repeat_interleave(lengths)
            own = torch.isin(self._uses(words, text, spans[listed]), self._uses(words, text, gold))
            occurring, annotated = occurring - 1, annotated - own.long()
        if self.training:
            annotated = annotated * (torch.rand(len(slots), device=slots.device) >= HIDDEN_SHARE)
        quarter = (8 * annotated // (2 * occurring + 1)).clamp(max=3)
        known = annotated.nonzero()[:, 0]
        return listed[known], (2 * quarter + (annotated > FEW_TEXTS))[known]
