"""The `spacy-odrte.Encoder.v1` layer: any Hugging Face encoder as a fast tok2vec."""

import json
from collections.abc import Callable
from functools import partial
from typing import Any, cast

import torch
from spacy.tokens import Doc
from thinc.api import Model, torch2xp, xp2torch
from thinc.types import Floats2d
from tokenizers import Tokenizer
from torch import nn
from transformers import AutoConfig, AutoModel, AutoTokenizer, PreTrainedModel
from transformers.initialization import no_init_weights

from ..errors import UserError
from .arrays import split_rows
from .export import export_int8
from .precision import Precision
from .quantized import QuantizedTransformer
from .shim import ModuleShim
from .transformer import TokenTransformer
from .wordpieces import Speller

LAYER_NAME = "odrte-encoder"
MAX_SEQUENCE_LENGTH = 512
# On a CPU each new bfloat16 shape compiles and keeps a kernel, so lengths are rounded up.
BF16_LENGTH_MULTIPLE = 32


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
        LAYER_NAME,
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

    def __init__(
        self, network: nn.Module, *, tokenizer: str, max_length: int, filler_id: int
    ) -> None:
        super().__init__()
        self.network: Any = network
        self.speller = Speller(Tokenizer.from_str(tokenizer), max_length, filler_id)

    @property
    def suggested_rate_scale(self) -> float:
        """At an optimizer rate of 2e-3: 4e-4 for three layers of MiniLM and 8e-5 for BERT-base."""
        config = self.network.transformer.config
        return min(1.0, 40 * (config.num_hidden_layers * config.hidden_size) ** -0.75)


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
    try:
        tokenizer = AutoTokenizer.from_pretrained(name)
        config = AutoConfig.from_pretrained(name)
        if layers is not None and layers < config.num_hidden_layers:
            config.num_hidden_layers = layers
            if getattr(config, "layer_types", None):
                config.layer_types = config.layer_types[:layers]
        if pretrained:
            transformer = AutoModel.from_pretrained(name, config=config, dtype="float32")
        else:
            transformer = AutoModel.from_config(config, dtype="float32")
    except (OSError, ValueError) as error:
        raise UserError(
            f"Cannot load the encoder {name!r}. Give the name of a Hugging Face model or a folder "
            f"that holds one; the cnn preset needs no download. ({error})"
        ) from error
    if config.is_encoder_decoder or not tokenizer.is_fast:
        raise UserError(f"{name!r} is not an encoder-only model with a `tokenizers` tokenizer.")
    # Two positions are kept back because RoBERTa's family does not use its first two.
    positions = getattr(config, "max_position_embeddings", MAX_SEQUENCE_LENGTH) - 2
    spelling: dict[str, Any] = {
        "tokenizer": tokenizer.backend_tokenizer.to_str(),
        "max_length": min(MAX_SEQUENCE_LENGTH, positions),
        "filler_id": tokenizer.unk_token_id or 0,
    }
    config.name_or_path = ""
    spec = {"config": config.to_json_string(use_diff=False), **spelling}
    cast(ModuleShim, model.shims[0]).set_module(
        spec, Encoder(_prepare(transformer, **options), **spelling)
    )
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


def quantize_encoders(model: Model) -> int:
    """Replace the transformers inside `model` with int8 ones, and return their number."""
    shims = [cast(ModuleShim, node.shims[0]) for node in model.walk() if node.name == LAYER_NAME]
    shims = [shim for shim in shims if "graph_size" not in shim.cfg]
    for shim in shims:
        graph = export_int8(shim.module.network)
        shim.set_module(shim.cfg | {"graph_size": len(graph)})
        shim.module.network.graph.copy_(torch.frombuffer(bytearray(graph), dtype=torch.uint8))
    return len(shims)


def _forward(model: Model, docs: list[Doc], is_train: bool) -> tuple[list[Floats2d], Callable]:
    if not any(map(len, docs)):
        return [model.ops.alloc2f(0, model.get_dim("nO")) for _ in docs], lambda _: []
    shim = cast(ModuleShim, model.shims[0])
    is_rounded = shim.in_bf16 and shim.device.type == "cpu" and "graph_size" not in shim.cfg
    multiple = BF16_LENGTH_MULTIPLE if is_rounded else 1
    with shim.running(is_train=is_train) as encoder:
        vectors = encoder.network(encoder.speller(docs, multiple=multiple, device=shim.device))

    def backprop(gradients: list[Floats2d]) -> list:
        vectors.backward(xp2torch(model.ops.xp.concatenate(gradients), device=shim.device))
        return []

    return split_rows(cast(Floats2d, torch2xp(vectors)), map(len, docs)), backprop
