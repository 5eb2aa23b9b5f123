"""The two speed baselines.

"Literal" is OD-RTE's network with the shapes of its authors' release. Its head is untrained, which
costs the same. Decoding and building targets are left out, in the baseline's favour. "Stock" is
spacy-transformers' own component, which extracts nothing.
"""

import spacy
import torch
from spacy.language import Language
from torch import Tensor, nn
from transformers import AutoModel, AutoTokenizer

from .literal import concatenate_pairs

ENCODER = "google-bert/bert-base-cased"
LENGTH = 102
PAIR_WIDTH = 2304
BATCH_SIZE = 6
SAMPLED_RELATIONS = 20


class ReleasedModel(nn.Module):
    def __init__(self, relation_count: int, encoder: str = ENCODER) -> None:
        super().__init__()
        self.tokenizer = AutoTokenizer.from_pretrained(encoder)
        self.encoder = AutoModel.from_pretrained(encoder, dtype="float32")
        self.pair = nn.Linear(2 * self.encoder.config.hidden_size, PAIR_WIDTH)
        self.output = nn.Linear(PAIR_WIDTH, 4 * relation_count)
        self.optimizer = torch.optim.Adam(self.parameters(), 5e-5)

    def forward(self, texts: list[str]) -> Tensor:
        """Returns [texts, LENGTH, LENGTH, 4 * relations]."""
        pieces = self.tokenizer(
            texts, padding="max_length", truncation=True, max_length=LENGTH, return_tensors="pt"
        ).to(self.output.weight.device)
        tokens = self.encoder(**pieces).last_hidden_state
        return self.output(self.pair(concatenate_pairs(tokens)).relu_()).sigmoid_()

    @torch.inference_mode()
    def run(self, texts: list[str]) -> None:
        self.eval()
        for start in range(0, len(texts), BATCH_SIZE):
            self(texts[start : start + BATCH_SIZE])

    def learn(self, texts: list[str]) -> None:
        self.train()
        for start in range(0, len(texts), BATCH_SIZE):
            # The release computes every relation's table, and then gathers those that it sampled.
            sampled = self(texts[start : start + BATCH_SIZE])[..., : 4 * SAMPLED_RELATIONS]
            nn.functional.binary_cross_entropy(sampled, torch.zeros_like(sampled)).backward()
            self.optimizer.step()
            self.optimizer.zero_grad()


def stock_pipeline(encoder: str = ENCODER) -> Language:
    nlp = spacy.blank("en")
    nlp.add_pipe("transformer", config={"model": {"name": encoder}})
    nlp.initialize()
    return nlp
