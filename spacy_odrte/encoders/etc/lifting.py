"""Lifting, the ETC paper's term for starting an ETC from a BERT-style encoder's weights."""

from typing import Any

import torch
from torch import nn

from ...errors import UserError
from .network import ETC, EncoderShape, Layer, Projection

# Where a layer keeps its query, key, value, output, first norm, two dense layers and second norm.
_BERT = (
    *("attention.self.query", "attention.self.key", "attention.self.value"),
    *("attention.output.dense", "attention.output.LayerNorm"),
    *("intermediate.dense", "output.dense", "output.LayerNorm"),
)
_DISTILBERT = (
    *("attention.q_lin", "attention.k_lin", "attention.v_lin"),
    *("attention.out_lin", "sa_layer_norm"),
    *("ffn.lin1", "ffn.lin2", "output_layer_norm"),
)
FAMILIES = dict.fromkeys(("bert", "camembert", "electra", "roberta", "xlm-roberta"), _BERT)
FAMILIES["distilbert"] = _DISTILBERT


def _layers_of(transformer: Any) -> list[list[Any]]:
    stack = getattr(transformer, "encoder", None) or transformer.transformer
    names = FAMILIES[transformer.config.model_type]
    return [[layer.get_submodule(name) for name in names] for layer in stack.layer]


def _positions_of(transformer: Any) -> torch.Tensor:
    """Return the position embeddings from position 0. RoBERTa's start after its padding index."""
    embeddings = transformer.embeddings
    positions = embeddings.position_embeddings.weight[getattr(embeddings, "padding_idx", -1) + 1 :]
    types = getattr(embeddings, "token_type_embeddings", None)
    return positions if types is None else positions + types.weight[0]


def shape_of(transformer: Any) -> EncoderShape:
    """Read a pretrained encoder's sizes, or refuse an encoder that cannot be lifted."""
    config = transformer.config
    activation = getattr(config, "hidden_act", None) or getattr(config, "activation", None)
    words = transformer.get_input_embeddings()
    is_supported = activation == "gelu" and words.embedding_dim == config.hidden_size
    if config.model_type not in FAMILIES or not is_supported:
        raise UserError(
            f"ETC cannot take the weights of this {config.model_type} encoder. Give one with GELU "
            f"and embeddings of its full width, of these families: {', '.join(FAMILIES)}."
        )
    layers = _layers_of(transformer)
    return EncoderShape(
        vocabulary_size=words.num_embeddings,
        position_count=len(_positions_of(transformer)),
        layer_count=len(layers),
        width=config.hidden_size,
        head_count=config.num_attention_heads,
        inner_width=layers[0][5].out_features,
        epsilon=transformer.embeddings.LayerNorm.eps,
    )


@torch.no_grad()
def lift(transformer: Any, etc: ETC) -> None:
    """Copy the transformer's weights into `etc`. Separate projections start from the same copy."""
    etc.words.weight.copy_(transformer.get_input_embeddings().weight)
    etc.positions.weight.copy_(_positions_of(transformer))
    etc.norm.load_state_dict(transformer.embeddings.LayerNorm.state_dict())
    for layer, (query, key, value, output, *rest) in zip(
        etc.layers, _layers_of(transformer), strict=True
    ):
        assert isinstance(layer, Layer)
        _copy_stacked(layer.inputs, [query, key, value, key, value][: layer.parts[0]])
        _copy_stacked(layer.output, [output])
        inner, _, outer = layer.feed_forward
        targets = layer.attention_norm, inner, outer, layer.output_norm
        for target, source in zip(targets, rest, strict=True):
            target.load_state_dict(source.state_dict())


def _copy_stacked(projection: Projection, sources: list[nn.Linear]) -> None:
    for linear in filter(None, (projection.of_pieces, projection.of_nodes)):
        linear.weight.copy_(torch.cat([source.weight for source in sources]))
        linear.bias.copy_(torch.cat([source.bias for source in sources]))
