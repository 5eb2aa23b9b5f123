"""The `spacy-odrte.Encoder.v1` layer: any Hugging Face encoder as a fast tok2vec."""

import json
from collections.abc import Callable
from functools import partial
from typing import Any, cast

from spacy.tokens import Doc
from thinc.api import Model, torch2xp, xp2torch
from thinc.types import Floats2d
from torch import Tensor, nn
from transformers import AutoConfig, AutoModel, PreTrainedModel
from transformers.initialization import no_init_weights

from ..bridge.arrays import split_rows
from ..bridge.precision import Precision
from ..bridge.shim import ModuleShim, shim_of
from .export import export_transformer
from .pretrained import load_transformer, rate_scale_for
from .quantized import QuantizedTransformer
from .transformer import TokenTransformer
from .wordpieces import Speller


def build_encoder(
    name: str,
    layers: int | None = None,
    dropout: float = 0.1,
    shape_features: bool = True,
    pretrained: bool = True,
    learn_rate_scale: float | None = None,
    precision: Precision = "auto",
) -> Model[list[Doc], list[Floats2d]]:
    """`name` is a model on the hub or a folder; `layers` keeps only its lowest layers.

    It learns at `learn_rate_scale` times the optimizer's rate: by default, less the larger it is.
    """
    options: dict[str, Any] = {"dropout": dropout, "shape_features": shape_features}
    return Model(
        "odrte-encoder",
        _forward,
        init=partial(_initialize, name=name, layers=layers, pretrained=pretrained, **options),
        dims={"nO": None},
        shims=[
            ModuleShim(
                partial(_rebuild, **options), precision=precision, rate_scale=learn_rate_scale
            )
        ],
    )


class Encoder(nn.Module):
    """A network from wordpieces to token vectors, with the speller of its vocabulary."""

    def __init__(self, network: nn.Module, **spelling: Any) -> None:
        super().__init__()
        self.network: Any = network
        self.speller = Speller.from_saved(**spelling)

    @property
    def suggested_rate_scale(self) -> float:
        config = self.network.transformer.config
        return rate_scale_for(config.num_hidden_layers, config.hidden_size)

    def quantize(self) -> tuple[dict[str, Any], dict[str, Tensor]]:
        """What to add to the spec for an int8 copy, and that copy's state."""
        graph = export_transformer(self.network)
        return {"graph_size": len(graph)}, {"network.graph": graph}


def _prepare(transformer: PreTrainedModel, *, dropout: float, shape_features: bool) -> nn.Module:
    if getattr(transformer, "pooler", None) is not None:
        transformer.pooler = None  # type: ignore[assignment]
    transformer.get_input_embeddings().sparse = True  # type: ignore[assignment]
    for name, module in transformer.named_modules():
        if isinstance(module, nn.Dropout):
            # Dropping attention weights would rule out the fused attention kernel.
            module.p = 0.0 if name.endswith(("self.dropout", "attention.dropout")) else dropout
    return TokenTransformer(transformer, shape_features=shape_features)


def _initialize(
    model: Model,
    X: Any = None,
    Y: Any = None,
    *,
    name: str,
    layers: int | None,
    pretrained: bool,
    **options: Any,
) -> None:
    transformer, spelling = load_transformer(name, layers=layers, pretrained=pretrained)
    config = transformer.config
    config.name_or_path = ""
    spec = {"config": config.to_json_string(use_diff=False), **spelling}
    shim_of(model).set_module(spec, Encoder(_prepare(transformer, **options), **spelling))
    model.set_dim("nO", config.hidden_size, force=True)


def _rebuild(
    *, config: str, dropout: float, shape_features: bool, graph_size: int = 0, **spelling: Any
) -> Encoder:
    """An encoder of the right shape, for saved weights to fill."""
    if graph_size:
        return Encoder(QuantizedTransformer(graph_size), **spelling)
    with no_init_weights():
        transformer = AutoModel.from_config(
            AutoConfig.for_model(**json.loads(config)), dtype="float32"
        )
    return Encoder(
        _prepare(transformer, dropout=dropout, shape_features=shape_features), **spelling
    )


def _forward(model: Model, docs: list[Doc], is_train: bool) -> tuple[list[Floats2d], Callable]:
    if not any(map(len, docs)):
        return [model.ops.alloc2f(0, model.get_dim("nO")) for _ in docs], lambda _: []
    shim = shim_of(model)
    with shim.running(is_train=is_train) as encoder:
        vectors = encoder.network(encoder.speller(docs, device=shim.device))

    def backprop(gradients: list[Floats2d]) -> list:
        vectors.backward(xp2torch(model.ops.xp.concatenate(gradients), device=shim.device))
        return []

    return split_rows(cast(Floats2d, torch2xp(vectors)), map(len, docs)), backprop
