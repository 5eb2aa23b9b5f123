"""How often each string was an entity in the training texts, as a feature of a span.

A network alone needs many epochs to remember a rare name, and where that name ends.
"""

from typing import Self

import torch
from torch import Tensor, nn

from ...ragged import enumerate_items

# Strings fall in 8 classes: 4 for how often they were entities, times rare or common.
CLASS_COUNT = 8
FEW_TEXTS = 2
# Hiding known strings at random keeps the network able to find new ones.
HIDDEN_SHARE = 0.3
_MIXER = 0x5851F42D4C957F2D


def span_keys(words: Tensor, spans: Tensor) -> Tensor:
    """Hash each span's words into 64 bits: its first word, plus each pair of neighbours."""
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
        """Build the lexicon of the gold `entities`. `lengths` are those of whole texts."""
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
        """Return the indices of the spans that are in the lexicon, and their rows there."""
        keys = span_keys(words, spans)
        slots = torch.searchsorted(self.keys, keys).clamp_(max=len(self.keys) - 1)
        listed = (self.keys[slots] == keys).nonzero()[:, 0]
        return listed, slots[listed]

    def _uses(self, words: Tensor, text: Tensor, spans: Tensor) -> Tensor:
        """Return a key for the text and the lexicon entry of each span that is in the lexicon."""
        listed, slots = self.find(words, spans)
        return text[spans[listed, 0]] * len(self.keys) + slots

    def forward(
        self, words: Tensor, lengths: Tensor, spans: Tensor, gold: Tensor | None
    ) -> tuple[Tensor, Tensor]:
        """Return the indices of the spans whose string was ever an entity, and their classes.

        In training, a text's own `gold` entities are taken out of the counts, so that the text
        looks as an unseen text will.
        """
        listed, slots = self.find(words, spans)
        occurring, annotated = self.occurring[slots], self.annotated[slots]
        if gold is not None:
            text = torch.repeat_interleave(lengths)
            is_gold = torch.isin(
                self._uses(words, text, spans[listed]), self._uses(words, text, gold)
            )
            occurring, annotated = occurring - 1, annotated - is_gold.long()
        if self.training:
            annotated = annotated * (torch.rand(len(slots), device=slots.device) >= HIDDEN_SHARE)
        quarter = (8 * annotated // (2 * occurring + 1)).clamp(max=3)
        known = annotated.nonzero()[:, 0]
        return listed[known], (2 * quarter + (annotated > FEW_TEXTS))[known]
