"""The `spacy-odrte.ETC.v1` layer: an ETC with the tokenizer of its vocabulary."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain, repeat
from typing import Any

import torch
from thinc.api import Model
from torch import Tensor, nn
from transformers.initialization import no_init_weights

from ...bridge.precision import Precision
from ...bridge.shim import ModuleShim, shim_of
from ...errors import UserError
from ...text.windows import Window
from ..export import export_rows
from ..pretrained import load_transformer, rate_scale_for
from ..quantized import QuantizedRows
from ..wordpieces import WordpieceTokenizer
from .lifting import lift, shape_of
from .network import ETC, EncoderShape, PieceBatch, Projection


class DocumentEncoder(nn.Module):
    def __init__(
        self,
        *,
        shape: dict[str, Any],
        spelling: dict[str, Any],
        text_share: float,
        graph_sizes: dict[str, int] | None = None,
        **options: Any,
    ) -> None:
        super().__init__()
        text_layers = int(text_share * shape["layer_count"])
        with no_init_weights():
            self.etc = ETC(EncoderShape(**shape), text_layers=text_layers, **options)
        for name, size in (graph_sizes or {}).items():
            self.set_submodule(name, QuantizedRows(size))
        self.tokenizer = WordpieceTokenizer(**spelling)

    @property
    def suggested_rate_scale(self) -> float:
        return rate_scale_for(self.etc.shape.layer_count, self.etc.shape.width)

    def tokenize(
        self, group: Sequence[Window], device: torch.device
    ) -> tuple[PieceBatch, list[Tensor]]:
        """Return the windows' wordpieces, and for each window the number in each of its words.

        Spaces are not read, so that prose looks like tokenized text such as DocRED's.
        """
        tokenizer, strings = self.tokenizer, group[0].words.doc.vocab.strings
        texts = [tokenizer.split(zip(window.hashes, repeat(None)), strings) for window in group]
        ids, shapes = (
            torch.tensor([piece for word in chain(*texts) for piece in word[column]], device=device)
            for column in range(2)
        )
        word_lengths = [[len(word_ids) for word_ids, _ in words] for words in texts]
        lengths = list(map(sum, word_lengths))
        pieces = PieceBatch(ids, shapes, lengths, tokenizer.opening, tokenizer.closing)
        return pieces, [torch.tensor(counts, device=device) for counts in word_lengths]

    def quantize(self) -> tuple[dict[str, Any], dict[str, Tensor]]:
        """Export to int8, and return the spec's extra entries and the new state dict."""
        graphs = {name: export_rows(part, width) for name, part, width in self._dense_parts()}
        replaced = tuple(f"{name}." for name in graphs)
        state = {
            key: each for key, each in self.state_dict().items() if not key.startswith(replaced)
        }
        sizes = {name: len(graph) for name, graph in graphs.items()}
        return {"graph_sizes": sizes}, state | {f"{k}.graph": graph for k, graph in graphs.items()}

    def _dense_parts(self) -> Iterator[tuple[str, nn.Module, int]]:
        for name, module in self.named_modules():
            if isinstance(module, Projection):
                yield f"{name}.of_pieces", module.of_pieces, self.etc.shape.width
            elif isinstance(module, nn.Sequential):
                yield name, module, self.etc.shape.width


def build_etc(
    name: str,
    revision: str | None = None,
    layers: int | None = None,
    text_share: float = 0.67,
    radius: int = 512,
    separate_projections: bool = False,
    hard_masking: bool = True,
    unrelated_bias: float = -3.0,
    dropout: float = 0.1,
    pretrained: bool = True,
    learn_rate_scale: float | None = None,
    precision: Precision = "auto",
) -> Model:
    """Build the layer. docs/documents.md describes the arguments."""
    if not 0 <= text_share < 1 or radius < 1:
        raise UserError("text_share must be at least 0 and below 1, and radius must be positive.")
    encoder = partial(
        DocumentEncoder,
        text_share=text_share,
        radius=radius,
        separate_projections=separate_projections,
        hard_masking=hard_masking,
        unrelated_bias=unrelated_bias,
        dropout=dropout,
    )
    return Model(
        "docre-etc",
        _forward,
        init=partial(
            _initialize, name=name, revision=revision, layers=layers, pretrained=pretrained
        ),
        shims=[ModuleShim(encoder, precision=precision, rate_scale=learn_rate_scale)],
    )


def _initialize(model: Model, X: Any = None, Y: Any = None, *, name: str, **options: Any) -> None:
    transformer, spelling = load_transformer(name, **options)
    shim = shim_of(model)
    shim.set_module({"shape": shape_of(transformer)._asdict(), "spelling": spelling})
    lift(transformer, shim.module.etc)


def _forward(model: Model, inputs: Any, is_train: bool) -> Any:
    raise UserError("spacy-odrte.ETC.v1 is an encoder for docre only. Use spacy-odrte.Encoder.v1.")
