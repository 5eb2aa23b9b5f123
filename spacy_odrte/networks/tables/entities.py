"""The entity table, whose cell (first, last) says how likely that span is to be an entity."""

import torch
from torch import Tensor, nn

from ...bridge.adam import FEATURE_GAIN
from ...ragged import best_within
from ..spans import SpanScorer, all_spans, find_pairs
from .lexicon import CLASS_COUNT, Lexicon
from .tensors import Batch, Candidates

JOIN_COUNT = 4
# A window keeps its best candidates: one for each word, and these few more for nested entities.
SPARE_CANDIDATES = 4
# Added to the logit of a span that the user gave: that is evidence for it, but not proof.
GIVEN_EVIDENCE = 5.0


class EntityTable(SpanScorer):
    """Scores every span of a window, with the help of a lexicon and of how words are joined."""

    def __init__(
        self, *, input_width: int, width: int, lexicon_size: int, reads_joins: bool
    ) -> None:
        super().__init__(input_width=input_width, width=width)
        self.lexicon = Lexicon(lexicon_size) if lexicon_size else None
        if lexicon_size:
            self.class_hidden = nn.Parameter(torch.zeros(CLASS_COUNT, width))
            # The last is a shared bias, so that spans outside the lexicon are learned as fast.
            self.class_logits = nn.Parameter(torch.zeros(CLASS_COUNT + 1))
        self.joins = None
        if reads_joins:
            zeros = torch.zeros(JOIN_COUNT, input_width)
            self.joins = nn.Embedding.from_pretrained(zeros, freeze=False, padding_idx=0)

    def with_joins(self, batch: Batch) -> Tensor:
        """Return the word vectors, plus an embedding of how each word touches its neighbours."""
        if self.joins is None:
            return batch.vectors
        return batch.vectors + FEATURE_GAIN * self.joins(batch.joins)

    def forward(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """Return all the spans, sorted, and their logits."""
        spans = all_spans(batch.lengths)
        hidden = self.hidden(self.with_joins(batch), spans)
        if self.lexicon is None:
            return spans, self.logits(hidden)
        gold = batch.entities if self.training else None
        listed, classes = self.lexicon(batch.hashes, batch.lengths, spans, gold)
        hidden = hidden.index_add_(0, listed, self.class_hidden[classes].to(hidden.dtype))
        logits = self.logits(hidden) + FEATURE_GAIN * self.class_logits[-1]
        return spans, logits.index_add(0, listed, FEATURE_GAIN * self.class_logits[classes])

    def candidates(self, batch: Batch, threshold: float) -> Candidates:
        """Return the user's entities, or else the spans whose probability is above `threshold`."""
        spans, logits = self(batch)
        if batch.entities is not None:
            logits = logits[find_pairs(spans, batch.entities)] + GIVEN_EVIDENCE
            return Candidates(batch.entities, logits.sigmoid())
        probabilities = logits.sigmoid()
        likely = (probabilities > threshold).nonzero()[:, 0]
        window = torch.repeat_interleave(batch.lengths)[spans[likely, 0]]
        limits = batch.lengths + SPARE_CANDIDATES
        likely = likely[best_within(probabilities[likely], window, limits)]
        return Candidates(spans[likely], probabilities[likely])
