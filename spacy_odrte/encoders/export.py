"""Turning a transformer into an int8 ONNX graph."""

import logging
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import torch
from thinc.api import Model
from torch import Tensor, nn

from ..bridge.shim import shims_in
from ..errors import UserError, require
from .quantized import INPUTS, Graph
from .transformer import Grid, TokenTransformer

DYNAMIC = torch.export.Dim.DYNAMIC


class _Exported(nn.Module):
    """A transformer that takes its `Grid` as input, since ONNX cannot derive shapes from data."""

    def __init__(self, network: TokenTransformer) -> None:
        super().__init__()
        self.network = network

    def forward(self, *tensors: Tensor) -> Tensor:
        ids, shapes, *grid = tensors
        return self.network.read(ids, shapes, Grid(*grid))


def quantize_encoders(model: Model) -> int:
    """Replace the encoders inside `model` with int8 ones, and return their number."""
    shims = [
        shim
        for shim in shims_in(model)
        if hasattr(shim.module, "quantize")
        and not any(isinstance(each, Graph) for each in shim.module.modules())
    ]
    for shim in shims:
        additions, state = shim.module.quantize()
        shim.set_module(shim.cfg | additions)
        shim.module.load_state_dict(state)
    return len(shims)


def export_transformer(network: TokenTransformer) -> Tensor:
    lengths = torch.tensor([5, 7, 2])
    ids = torch.zeros(int(lengths.sum()), dtype=torch.long)
    example = dict(zip(INPUTS, (ids, ids.clone(), *Grid.of(lengths)), strict=True))
    free = tuple(dict.fromkeys(range(each.dim()), DYNAMIC) for each in example.values())
    return _export(_Exported(network), example, (free,), network.transformer.config.model_type)


def export_rows(module: nn.Module, width: int) -> Tensor:
    """Return the int8 graph of a module that maps each row of a matrix by itself."""
    return _export(module, {"rows": torch.zeros(5, width)}, ({0: DYNAMIC},), "ETC")


def _export(module: nn.Module, example: dict[str, Tensor], free: tuple, kind: str) -> Tensor:
    """Export `module` to ONNX, quantize it, and return the graph's bytes."""
    require("onnxscript", "optimize")
    quantization = require("onnxruntime.quantization", "optimize")
    with tempfile.TemporaryDirectory() as folder, _quietly():
        exact, rounded = Path(folder, "exact.onnx"), Path(folder, "int8.onnx")
        try:
            torch.onnx.export(
                module.cpu().eval(),
                tuple(example.values()),
                exact,
                input_names=list(example),
                dynamic_shapes=free,
                verbose=False,
            )
        except torch.onnx.OnnxExporterError as error:
            raise UserError(f"torch cannot export this {kind} encoder to ONNX.") from error
        # Weights of 7 bits keep the sums from overflowing on a CPU without VNNI instructions.
        quantization.quantize_dynamic(
            exact, rounded, ["MatMul", "Gemm"], per_channel=True, reduce_range=True
        )
        return torch.frombuffer(bytearray(rounded.read_bytes()), dtype=torch.uint8)


@contextmanager
def _quietly() -> Iterator[None]:
    """Silence the exporter and the quantizer, whose advice our users cannot act on."""
    previous, handlers = logging.root.manager.disable, logging.root.handlers.copy()
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(previous)
        logging.root.handlers = handlers  # the quantizer adds one, which would repeat our notices
