"""Finding a passage's mentions and their types."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from ...ragged import enumerate_items, starts_of
from ..spans import SpanScorer, all_spans, span_loss


def mention_vectors(words: Tensor, spans: Tensor) -> Tensor:
    """Return the mean of each mention's words. `spans` holds its first and last word."""
    lengths = spans[:, 1] - spans[:, 0] + 1
    mention, position = enumerate_items(lengths)
    return functional.embedding_bag(
        spans[mention, 0] + position, words, starts_of(lengths), mode="mean"
    )


class MentionFinder(SpanScorer):
    """Scores every span of up to `max_length` words as a mention, and predicts its type."""

    def __init__(
        self, *, input_width: int, width: int, type_count: int, max_length: int, nested: bool
    ) -> None:
        super().__init__(input_width=input_width, width=width)
        self.max_length, self.nested = max_length, nested
        self.type_layer = nn.Linear(3 * input_width, max(1, type_count))

    def forward(self, words: Tensor) -> tuple[Tensor, Tensor]:
        """Return the sorted spans and their logits."""
        spans = all_spans(torch.full((1,), len(words), device=words.device), self.max_length)
        return spans, self.logits(self.hidden(words, spans))

    def type_logits(self, words: Tensor, spans: Tensor) -> Tensor:
        features = torch.cat([words[spans].flatten(1), mention_vectors(words, spans)], 1)
        return self.type_layer(features).float()

    def loss(self, words: Tensor, gold: Tensor) -> Tensor:
        spans, logits = self(words)
        return span_loss(spans, logits, gold)

    def find(self, words: Tensor, threshold: float) -> dict[tuple[int, int], float]:
        """Return each mention's probability. Unless mentions may nest, the likelier of two wins."""
        spans, logits = self(words)
        probabilities, order = logits.sigmoid().topk(min(len(logits), 2 * len(words)))
        likely = probabilities > threshold
        found: dict[tuple[int, int], float] = {}
        taken = bytearray(len(words))
        for (first, last), probability in zip(
            spans[order[likely]].tolist(), probabilities[likely].tolist(), strict=True
        ):
            if self.nested or not any(taken[first : last + 1]):
                found[first, last] = probability
                taken[first : last + 1] = b"\1" * (last + 1 - first)
        return dict(sorted(found.items()))
