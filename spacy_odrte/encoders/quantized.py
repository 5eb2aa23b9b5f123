"""A transformer in int8, run by ONNX Runtime."""

import os
from typing import Any

import torch
from torch import Tensor, nn

from ..errors import UserError, require
from .transformer import Grid, Pieces, pool

INPUTS = ["ids", "shapes", *Grid._fields]


class Graph(nn.Module):
    """An ONNX graph with one output. It always computes on the CPU."""

    graph: Tensor

    def __init__(self, graph_size: int) -> None:
        super().__init__()
        require("onnxruntime", "optimize")
        self.register_buffer("graph", torch.empty(graph_size, dtype=torch.uint8))
        # One for each process, since a session's threads do not survive a fork. A child keeps its
        # parent's session, because freeing it would wait for those threads.
        self._sessions: dict[int, Any] = {}

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_sessions": {}}

    def _session(self) -> Any:
        if os.getpid() not in self._sessions:
            onnxruntime = require("onnxruntime", "optimize")
            options = onnxruntime.SessionOptions()
            options.intra_op_num_threads = torch.get_num_threads()
            # Between calls, torch needs the cores.
            options.add_session_config_entry("session.force_spinning_stop", "1")
            self._sessions[os.getpid()] = onnxruntime.InferenceSession(
                self.graph.cpu().numpy().tobytes(),
                options,
                ["CPUExecutionProvider"],
                # The fused kernel is several times slower than its two parts.
                disabled_optimizers=["SkipLayerNormFusion"],
            )
        return self._sessions[os.getpid()]

    def run(self, tensors: dict[str, Tensor]) -> Tensor:
        if self.training:
            raise UserError("An optimized pipeline cannot learn. Train the one it was made from.")
        session = self._session()
        feed = {each.name: tensors[each.name].cpu().numpy() for each in session.get_inputs()}
        return torch.from_numpy(session.run(None, feed)[0]).to(self.graph.device)


class QuantizedTransformer(Graph):
    """The int8 replacement for a `TokenTransformer`."""

    def forward(self, pieces: Pieces) -> Tensor:
        tensors = pieces.ids, pieces.shapes, *Grid.of(pieces.lengths)
        return pool(self.run(dict(zip(INPUTS, tensors, strict=True))), pieces)


class QuantizedRows(Graph):
    """The int8 replacement for a module that maps each row of a matrix by itself."""

    def forward(self, rows: Tensor) -> Tensor:
        return self.run({"rows": rows.float()})
