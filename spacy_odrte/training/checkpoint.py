"""Saving and restoring what training changes: the weights and the optimizer's state."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import safetensors.torch
from thinc.api import Model, Optimizer, xp2torch
from torch import Tensor

from ..bridge.shim import ModuleShim
from ..errors import UserError
from ..files.writing import replacing


class _Parameter(NamedTuple):
    name: str  # in the file
    key: tuple[int, str]  # in the optimizer, which differs from process to process
    node: Model
    shim: Any  # None for one of thinc's own parameters
    value: Any  # a tensor or an array


def _parameters(models: Sequence[Model]) -> Iterator[_Parameter]:
    for index, node in enumerate(node for model in models for node in model.walk()):
        for name in filter(node.has_param, node.param_names):
            yield _Parameter(f"{index}/{name}", (node.id, name), node, None, node.get_param(name))
        for shim in node.shims:
            for name, weights in shim._model.named_parameters():
                yield _Parameter(f"{index}/shim/{name}", (shim.id, name), node, shim, weights.data)


def save_checkpoint(
    path: Path, models: Sequence[Model], optimizer: Optimizer, progress: dict[str, Any]
) -> None:
    """Write the parameters that have been updated, their moments, and the plain `progress`."""
    tensors, updates = {}, {}
    for name, key, _, _, value in _parameters(models):
        if key in optimizer.mom1:
            updates[name] = optimizer.nr_update[key]
            parts = {"": value, "/mean": optimizer.mom1[key], "/variance": optimizer.mom2[key]}
            for suffix, part in parts.items():
                tensors[name + suffix] = part if isinstance(part, Tensor) else xp2torch(part)
    metadata = {"progress": json.dumps(progress), "updates": json.dumps(updates)}
    with replacing(path) as partial:
        safetensors.torch.save_file(tensors, partial, metadata)


def read_progress(path: Path) -> dict[str, Any]:
    try:
        with safetensors.safe_open(path, "pt") as saved:
            return json.loads(saved.metadata()["progress"])
    except safetensors.SafetensorError as error:
        raise UserError(f"{path}: it is damaged. Delete it to start the run again.") from error


def load_checkpoint(path: Path, models: Sequence[Model], optimizer: Optimizer) -> None:
    """Fill newly initialized `models` and their `optimizer`."""
    with safetensors.safe_open(path, "pt") as saved:
        updates = json.loads(saved.metadata()["updates"])
        for name, key, node, shim, value in _parameters(models):
            if name not in updates:
                continue
            optimizer.nr_update[key] = updates[name]
            weights, *moments = (saved.get_tensor(name + end) for end in ("", "/mean", "/variance"))
            if shim is None:
                node.set_param(key[1], node.ops.asarray_f(weights.numpy()).copy())
            else:
                value.copy_(weights)
            for store, moment in zip((optimizer.mom1, optimizer.mom2), moments, strict=True):
                if isinstance(shim, ModuleShim):
                    store[key] = moment.to(value.device, copy=True)
                else:
                    store[key] = node.ops.asarray1f(moment.numpy()).copy()
