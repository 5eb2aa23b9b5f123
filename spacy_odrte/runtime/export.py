"""Turning a transformer into an int8 ONNX graph."""

import logging
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import torch
from torch import Tensor, nn

from ..errors import UserError
from .quantized import INPUTS, require
from .transformer import Grid, TokenTransformer


class _Exported(nn.Module):
    """The grid comes in ready made, since a graph cannot hold shapes that depend on data."""

    def __init__(self, network: TokenTransformer) -> None:
        super().__init__()
        self.network = network

    def forward(self, *tensors: Tensor) -> Tensor:
        ids, shapes, *grid = tensors
        return self.network.read(ids, shapes, Grid(*grid))


def export_int8(network: TokenTransformer) -> bytes:
    require("onnxscript")
    quantization = require("onnxruntime.quantization")
    lengths = torch.tensor([5, 7, 2])
    ids = torch.zeros(int(lengths.sum()), dtype=torch.long)
    example = ids, ids.clone(), *Grid.of(lengths)
    free = tuple(dict.fromkeys(range(each.dim()), torch.export.Dim.DYNAMIC) for each in example)
    with tempfile.TemporaryDirectory() as folder, _quietly():
        exact, rounded = Path(folder, "exact.onnx"), Path(folder, "int8.onnx")
        try:
            torch.onnx.export(
                _Exported(network).cpu().eval(),
                example,
                exact,
                input_names=INPUTS,
                dynamic_shapes=(free,),
                verbose=False,
            )
        except torch.onnx.OnnxExporterError as error:
            kind = network.transformer.config.model_type
            raise UserError(f"torch cannot export this {kind} encoder to ONNX.") from error
        # Weights of 7 bits keep the sums from overflowing on a CPU without VNNI instructions.
        quantization.quantize_dynamic(
            exact, rounded, ["MatMul", "Gemm"], per_channel=True, reduce_range=True
        )
        return rounded.read_bytes()


@contextmanager
def _quietly() -> Iterator[None]:
    """The exporter and the quantizer give advice that only their callers can act on."""
    previous = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(previous)
