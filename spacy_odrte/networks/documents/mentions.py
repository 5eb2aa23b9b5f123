"""Finding mentions and their types."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from ...ragged import enumerate_items, starts_of
from ..pairs import PairLayer

INITIAL_BIAS = -4.0


def without_stray_quotes(texts: Sequence[str], first: int, last: int) -> tuple[int, int]:
    """Corpora mostly have straight quotes, so a network may take a curly one for part of a name."""
    inside = texts[first : last + 1]
    if len(inside) > 1 and sum(text in ("\u201c", "\u201d") for text in inside) == 1:
        return first + (inside[0] == "\u201c"), last - (inside[-1] == "\u201d")
    return first, last


def mention_vectors(words: Tensor, spans: Tensor) -> Tensor:
    """The mean of each mention's words. `spans` are [mentions, 2]: the first and the last."""
    lengths = spans[:, 1] - spans[:, 0] + 1
    mention, place = enumerate_items(lengths)
    return functional.embedding_bag(
        spans[mention, 0] + place, words, starts_of(lengths), mode="mean"
    )


class MentionFinder(nn.Module):
    """Scores every span of up to `max_length` words by its two ends."""

    def __init__(
        self, *, input_width: int, width: int, type_count: int, max_length: int, nested: bool
    ) -> None:
        super().__init__()
        self.max_length, self.nested = max_length, nested
        self.ends = PairLayer(input_width=input_width, width=width, distances=True)
        self.output = nn.Linear(width, 1)
        nn.init.constant_(self.output.bias, INITIAL_BIAS)
        self.type_layer = nn.Linear(3 * input_width, max(1, type_count))

    def table(self, words: Tensor) -> tuple[Tensor, Tensor]:
        """The spans, sorted, and their logits."""
        room = torch.arange(len(words), 0, -1, device=words.device).clamp(max=self.max_length)
        first, extra = enumerate_items(room)
        hidden = self.ends(self.ends.project(words), first, first + extra)
        return torch.stack([first, first + extra], 1), self.output(hidden.relu_())[:, 0].float()

    def type_logits(self, words: Tensor, spans: Tensor) -> Tensor:
        features = torch.cat([words[spans].flatten(1), mention_vectors(words, spans)], 1)
        return self.type_layer(features).float()

    def loss(self, words: Tensor, gold: Tensor) -> Tensor:
        spans, logits = self.table(words)
        keys = [each[:, 0] * len(words) + each[:, 1] for each in (spans, gold)]
        targets = torch.isin(*keys).float()
        return functional.binary_cross_entropy_with_logits(logits, targets, reduction="sum")

    def find(self, words: Tensor, threshold: float) -> dict[tuple[int, int], float]:
        """The mentions with their chances. Of two that may not overlap, the likelier stays."""
        spans, logits = self.table(words)
        chances, order = logits.sigmoid().topk(min(len(logits), 2 * len(words)))
        likely = chances > threshold
        found: dict[tuple[int, int], float] = {}
        taken = bytearray(len(words))
        for (first, last), chance in zip(
            spans[order[likely]].tolist(), chances[likely].tolist(), strict=True
        ):
            if self.nested or not any(taken[first : last + 1]):
                found[first, last] = chance
                taken[first : last + 1] = b"\1" * (last + 1 - first)
        return dict(sorted(found.items()))
