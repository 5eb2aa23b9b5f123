"""A Hugging Face encoder that reads a batch as one unpadded row of wordpieces."""

from typing import Any, NamedTuple, cast

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers import AttentionInterface, PreTrainedModel
from transformers.activations import GELUActivation

from ..ragged import enumerate_items, starts_of
from .activation import Gelu

# Families whose only mixing of positions is plain attention, which we can swap for our own.
PACKABLE = {"bert", "camembert", "distilbert", "electra", "roberta", "xlm-roberta"}
PACKED_ATTENTION = "spacy_odrte_packed"
SHAPE_COUNT = 12


class Pieces(NamedTuple):
    """Sequences of wordpieces that lie end to end, and the tokens to which they belong."""

    ids: Tensor  # [pieces]
    shapes: Tensor  # [pieces], letter case and place in the token, below SHAPE_COUNT
    lengths: Tensor  # [sequences]
    token_pieces: Tensor  # the positions of all tokens' pieces, token by token
    token_lengths: Tensor  # [tokens], pieces in each


class Grid(NamedTuple):
    """The padded [sequences, longest] layout of a packed row."""

    source: Tensor  # [sequences, longest], a packed position for each slot
    filled: Tensor  # [sequences, longest], false for padding
    slots: Tensor  # [pieces], the flattened slot of each packed position
    positions: Tensor  # [pieces], the place of each in its own sequence

    @classmethod
    def of(cls, lengths: Tensor) -> "Grid":
        longest = int(lengths.max())
        columns = torch.arange(longest, device=lengths.device)
        filled = columns < lengths[:, None]
        owner, positions = enumerate_items(lengths)
        source = starts_of(lengths)[:, None] + columns * filled
        return cls(source, filled, owner * longest + positions, positions)

    def pad(self, packed: Tensor) -> Tensor:
        return packed.index_select(0, self.source.flatten()).unflatten(0, self.source.shape)

    def unpad(self, padded: Tensor) -> Tensor:
        return padded.flatten(0, 1).index_select(0, self.slots)


def packed_attention(
    module: nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: None,
    *,
    grid: Grid,
    dropout: float = 0.0,
    scaling: float | None = None,
    **_: Any,
) -> tuple[Tensor, None]:
    """Attend within each sequence of a packed row. Inputs are [1, heads, pieces, head_width]."""
    query, key, value = (
        grid.pad(states.squeeze(0).transpose(0, 1)).transpose(1, 2)
        for states in (query, key, value)
    )
    # A mask of booleans would be exported with a slow guard against empty sequences.
    mask = grid.filled[:, None, None].float().log().to(query.dtype)
    mixed = functional.scaled_dot_product_attention(
        query, key, value, mask, dropout_p=dropout, scale=scaling
    )
    return grid.unpad(mixed.transpose(1, 2))[None], None


AttentionInterface.register(PACKED_ATTENTION, packed_attention)


class TokenTransformer(nn.Module):
    """Computes each token's vector as the mean of its wordpieces' last hidden states.

    With `shape_features`, an embedding of letter case and of a piece's place in its token is added
    to the input, since an uncased encoder cannot otherwise see where a name begins and ends.
    """

    def __init__(self, transformer: PreTrainedModel, *, shape_features: bool) -> None:
        super().__init__()
        self.transformer = transformer
        self.packed = transformer.config.model_type in PACKABLE
        if self.packed:
            transformer.set_attn_implementation(PACKED_ATTENTION)
        for name, module in list(transformer.named_modules()):
            if isinstance(module, GELUActivation):
                transformer.set_submodule(name, Gelu())
        self.shapes = None
        if shape_features:
            width = cast(nn.Embedding, transformer.get_input_embeddings()).embedding_dim
            self.shapes = nn.Embedding.from_pretrained(torch.zeros(SHAPE_COUNT, width), False)

    @property
    def first_position(self) -> int:
        """A text's first position. RoBERTa's family starts just after its padding index."""
        embeddings = getattr(self.transformer, "embeddings", None)
        return getattr(embeddings, "padding_idx", -1) + 1

    def forward(self, pieces: Pieces) -> Tensor:
        """Return the token vectors as [tokens, hidden_width]."""
        return pool(self.read(pieces.ids, pieces.shapes, Grid.of(pieces.lengths)), pieces)

    def read(self, ids: Tensor, shapes: Tensor, grid: Grid) -> Tensor:
        """Return the last hidden states as [pieces, hidden_width]."""
        embedded = self.transformer.get_input_embeddings()(ids)
        if self.shapes is not None:
            embedded = embedded + self.shapes(shapes)
        if self.packed:
            positions = grid.positions[None] + self.first_position
            output = self.transformer(
                inputs_embeds=embedded[None], position_ids=positions, grid=grid
            )
            return output.last_hidden_state.squeeze(0)
        output = self.transformer(
            inputs_embeds=grid.pad(embedded), attention_mask=grid.filled.long()
        )
        return grid.unpad(output.last_hidden_state)


def pool(hidden: Tensor, pieces: Pieces) -> Tensor:
    """Average the states of each token's pieces."""
    offsets = starts_of(pieces.token_lengths)
    return functional.embedding_bag(pieces.token_pieces, hidden.float(), offsets, mode="mean")
