"""The `spacy-odrte.Encoder.v1` layer: any Hugging Face encoder as a fast tok2vec."""

import json
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

from spacy.attrs import ORTH, SPACY
from spacy.strings import StringStore
from spacy.tokens import Doc
from thinc.api import Model, xp2torch
from thinc.types import Floats2d
from torch import Tensor, nn
from transformers import AutoConfig, AutoModel, PreTrainedModel
from transformers.initialization import no_init_weights

from ..bridge.features import split_rows
from ..bridge.precision import Precision
from ..bridge.shim import ModuleShim, shim_of
from ..text.windows import Window
from .export import export_transformer
from .pretrained import load_transformer, rate_scale_for
from .quantized import QuantizedTransformer
from .transformer import TokenTransformer
from .wordpieces import Word, WordpieceTokenizer


def build_encoder(
    name: str,
    revision: str | None = None,
    layers: int | None = None,
    dropout: float = 0.1,
    attention_dropout: float = 0.0,
    sparse_updates: bool = True,
    shape_features: bool = True,
    pretrained: bool = True,
    learn_rate_scale: float | None = None,
    precision: Precision = "auto",
) -> Model[list[Doc], list[Floats2d]]:
    """Build the layer. docs/component.md describes the arguments."""
    wrap = partial(
        _wrap,
        dropout=dropout,
        attention_dropout=attention_dropout,
        sparse_updates=sparse_updates,
        shape_features=shape_features,
    )
    load = partial(load_transformer, name, revision=revision, layers=layers, pretrained=pretrained)
    shim = ModuleShim(partial(_rebuild, wrap), precision=precision, rate_scale=learn_rate_scale)
    return Model(
        "odrte-encoder",
        _forward,
        init=partial(_initialize, load, wrap),
        dims={"nO": None},
        shims=[shim],
        attrs={"encode_windows": encode_windows},
    )


class Encoder(nn.Module):
    """A network from wordpieces to token vectors, with the tokenizer of its vocabulary."""

    def __init__(self, network: nn.Module, **tokenizer: Any) -> None:
        super().__init__()
        self.network: Any = network
        self.tokenizer = WordpieceTokenizer(**tokenizer)

    @property
    def suggested_rate_scale(self) -> float:
        config = self.network.transformer.config
        return rate_scale_for(config.num_hidden_layers, config.hidden_size)

    def quantize(self) -> tuple[dict[str, Any], dict[str, Tensor]]:
        """Export to int8, and return the spec's extra entries and the new state dict."""
        graph = export_transformer(self.network)
        return {"graph_size": len(graph)}, {"network.graph": graph}


def encode_windows(model: Model, windows: Sequence[Window], is_train: bool) -> Tensor:
    """Return [words, width]. `odrte` calls this, so that its training stays within torch."""
    texts = (zip(window.hashes, window.spaces, strict=True) for window in windows)
    return _encode(model, texts, windows[0].words.doc.vocab.strings, is_train)


def _forward(model: Model, docs: list[Doc], is_train: bool) -> tuple[list[Floats2d], Callable]:
    """Run as an ordinary tok2vec layer, for spaCy's own components."""
    if not any(map(len, docs)):
        return [model.ops.alloc2f(0, model.get_dim("nO")) for _ in docs], lambda _: []
    columns = (doc.to_array([ORTH, SPACY]).T.tolist() for doc in docs)
    texts = (zip(hashes, map(bool, [1, *spaces]), strict=False) for hashes, spaces in columns)
    vectors = _encode(model, texts, docs[0].vocab.strings, is_train)

    def backprop(gradients: list[Floats2d]) -> list:
        vectors.backward(xp2torch(model.ops.xp.concatenate(gradients), device=vectors.device))
        return []

    return split_rows(vectors, map(len, docs)), backprop


def _encode(
    model: Model, texts: Iterable[Iterable[Word]], strings: StringStore, is_train: bool
) -> Tensor:
    shim = shim_of(model)
    with shim.running(is_train=is_train) as encoder:
        pieces = [encoder.tokenizer.split(words, strings) for words in texts]
        return encoder.network(encoder.tokenizer.pack(pieces, shim.device))


def _wrap(
    transformer: PreTrainedModel,
    *,
    dropout: float,
    attention_dropout: float,
    sparse_updates: bool,
    shape_features: bool,
) -> nn.Module:
    if getattr(transformer, "pooler", None) is not None:
        transformer.pooler = None  # type: ignore[assignment]
    transformer.get_input_embeddings().sparse = sparse_updates  # type: ignore[assignment]
    for name, module in transformer.named_modules():
        if isinstance(module, nn.Dropout):
            is_attention = name.endswith(("self.dropout", "attention.dropout"))
            module.p = attention_dropout if is_attention else dropout
    return TokenTransformer(transformer, shape_features=shape_features)


def _initialize(load: Callable, wrap: Callable, model: Model, X: Any = None, Y: Any = None) -> None:
    transformer, tokenizer = load()
    config = transformer.config
    config.name_or_path = ""
    spec = {"config": config.to_json_string(use_diff=False), **tokenizer}
    shim_of(model).set_module(spec, Encoder(wrap(transformer), **tokenizer))
    model.set_dim("nO", config.hidden_size, force=True)


def _rebuild(wrap: Callable, *, config: str, graph_size: int = 0, **tokenizer: Any) -> Encoder:
    """Build an encoder of the right shape, for saved weights to fill."""
    if graph_size:
        return Encoder(QuantizedTransformer(graph_size), **tokenizer)
    with no_init_weights():
        transformer = AutoModel.from_config(
            AutoConfig.for_model(**json.loads(config)), dtype="float32"
        )
    return Encoder(wrap(transformer), **tokenizer)
