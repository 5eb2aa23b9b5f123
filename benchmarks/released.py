"""The "literal" speed baseline: OD-RTE's network with the shapes of its authors' release.

Its head is untrained, which costs the same. Decoding is left out, in the baseline's favour.
"""

import torch
from torch import Tensor, nn
from transformers import AutoModel, AutoTokenizer

from .literal import concatenate_pairs

ENCODER = "google-bert/bert-base-cased"
LENGTH = 102
PAIR_WIDTH = 2304
BATCH_SIZE = 6


class ReleasedModel(nn.Module):
    def __init__(self, relation_count: int) -> None:
        super().__init__()
        self.tokenizer = AutoTokenizer.from_pretrained(ENCODER)
        self.encoder = AutoModel.from_pretrained(ENCODER, dtype="float32")
        self.pair = nn.Linear(2 * self.encoder.config.hidden_size, PAIR_WIDTH)
        self.output = nn.Linear(PAIR_WIDTH, 4 * relation_count)

    def forward(self, texts: list[str]) -> Tensor:
        """Returns [texts, LENGTH, LENGTH, 4 * relations]."""
        pieces = self.tokenizer(
            texts, padding="max_length", truncation=True, max_length=LENGTH, return_tensors="pt"
        )
        tokens = self.encoder(**pieces).last_hidden_state
        return self.output(self.pair(concatenate_pairs(tokens)).relu_()).sigmoid_()

    @torch.inference_mode()
    def run(self, texts: list[str]) -> None:
        self.eval()
        for start in range(0, len(texts), BATCH_SIZE):
            self(texts[start : start + BATCH_SIZE])
