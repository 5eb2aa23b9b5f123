"""The modules that use the annotator's layers, as inputs or as an auxiliary loss."""

from collections.abc import Mapping, Sequence

import torch
from spacy.strings import get_string_id
from torch import Tensor, nn
from torch.nn import functional

NAME_ROWS, TAG_ROWS, TARGET_CLASSES = 16_384, 256, 512
TARGET_KINDS = "tag", "chain", "frame", "constituent", "sense"


def _hashed_rows(names: Sequence[str], size: int, device: torch.device) -> Tensor:
    """Hash each name to two row numbers below `size`, giving [names, 2]."""
    keys = (get_string_id(f"={name}") for name in names)  # spaCy does not hash bare "NOUN"
    rows = [(key % size, (key >> 32) % size) for key in keys]
    return torch.tensor(rows, dtype=torch.long, device=device).view(-1, 2)


class HashEmbedding(nn.Embedding):
    """Embeds any string as the sum of two hashed rows, so it needs no list of names."""

    def __init__(self, rows: int, width: int, *, spread: float) -> None:
        super().__init__(rows, width, sparse=True)
        nn.init.normal_(self.weight, std=spread)

    def embed(self, names: Sequence[str]) -> Tensor:
        return self(_hashed_rows(names, self.num_embeddings, self.weight.device)).sum(1)


class LayerPredictor(nn.Module):
    """Predicts each word's annotations, which are hashed into a fixed number of classes."""

    def __init__(self, input_width: int) -> None:
        super().__init__()
        self.outputs = nn.ModuleDict(
            {kind: nn.Linear(input_width, TARGET_CLASSES) for kind in TARGET_KINDS}
        )

    def loss(self, words: Tensor, targets: Mapping[str, Sequence[str]]) -> Tensor:
        total = words.new_zeros((), dtype=torch.float32)
        for kind, names in targets.items():
            classes = _hashed_rows(names, TARGET_CLASSES, words.device)[:, 0]
            logits = self.outputs[kind](words).float()
            total = total + functional.cross_entropy(logits, classes, reduction="sum")
        return total
