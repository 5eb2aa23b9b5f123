"""What the network learns about annotation layers, as inputs or as an auxiliary loss."""

from collections.abc import Mapping, Sequence

import torch
from spacy.strings import get_string_id
from torch import Tensor, nn
from torch.nn import functional

NAME_ROWS, TAG_ROWS, TARGET_CLASSES = 16_384, 256, 512
TARGET_KINDS = "tag", "chain", "frame", "constituent", "sense"


def _rows(names: Sequence[str], size: int, device: torch.device) -> Tensor:
    """[names, 2]. As in spaCy's embeddings, two hashed rows need no list of all the names."""
    keys = (get_string_id(f"={name}") for name in names)  # spaCy numbers its own symbols from 0
    rows = [(key % size, (key >> 32) % size) for key in keys]
    return torch.tensor(rows, dtype=torch.long, device=device).view(-1, 2)


class HashEmbedding(nn.Embedding):
    def __init__(self, rows: int, width: int, *, spread: float) -> None:
        super().__init__(rows, width, sparse=True)
        nn.init.normal_(self.weight, std=spread)

    def embed(self, names: Sequence[str]) -> Tensor:
        return self(_rows(names, self.num_embeddings, self.weight.device)).sum(1)


class LayerPredictor(nn.Module):
    """Predicts each word's annotation of each kind, hashed into a fixed number of classes."""

    def __init__(self, input_width: int) -> None:
        super().__init__()
        self.outputs = nn.ModuleDict(
            {kind: nn.Linear(input_width, TARGET_CLASSES) for kind in TARGET_KINDS}
        )

    def loss(self, words: Tensor, targets: Mapping[str, Sequence[str]]) -> Tensor:
        total = words.new_zeros((), dtype=torch.float32)
        for kind, names in targets.items():
            classes = _rows(names, TARGET_CLASSES, words.device)[:, 0]
            logits = self.outputs[kind](words).float()
            total = total + functional.cross_entropy(logits, classes, reduction="sum")
        return total
