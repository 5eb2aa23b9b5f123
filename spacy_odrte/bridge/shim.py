"""The bridge between thinc and a torch module whose shape is known only once it has data."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Self, cast

import safetensors.torch
import srsly
import torch
from thinc.api import Model, Optimizer, PyTorchShim, get_torch_default_device
from torch import nn

from ..errors import UserError
from .adam import step_module
from .precision import Float32, Precision, runner_for

# OpenMP's threads do not survive a fork, and a child that waits for them hangs. This is what
# `nlp.pipe(n_process=2)` would do after any earlier call.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: torch.set_num_threads(1))

# glibc hands freed memory back to the system above twice the largest block yet freed (mallopt(3),
# M_MMAP_THRESHOLD), so every layer would fault its buffers in anew. Freeing one block of nearly
# the 32 MB that count, untouched and so free of cost, makes a CPU about a tenth faster.
torch.empty(31 << 20, dtype=torch.uint8)


class ModuleShim(PyTorchShim):
    """Saves a module as safetensors with a `spec`: the plain data from which `build` remakes it."""

    def __init__(
        self, build: Callable[..., nn.Module], *, precision: Precision, rate_scale: float | None
    ) -> None:
        super().__init__(nn.Module())
        self.build = build
        self.precision = precision
        self.rate_scale = rate_scale
        # While true, the bytes hold the spec alone. See `storage`.
        self.weights_are_apart = False
        self._runner: Float32 | None = None

    @property
    def module(self) -> Any:
        if not self.cfg:
            raise UserError(
                "The component has no weights yet. Load a trained pipeline with spacy.load, "
                "or call nlp.initialize with training examples."
            )
        return self._model

    def set_module(self, spec: dict[str, Any], module: nn.Module | None = None) -> None:
        """Take `module`, or else build a new one from `spec`."""
        module = self.build(**spec) if module is None else module
        self._model = module.to(get_torch_default_device()).eval()
        self.cfg = spec
        self._runner = None

    @contextmanager
    def running(self, *, is_train: bool) -> Iterator[Any]:
        """The module, in the right mode and precision. Run backward passes outside this."""
        if self.module.training != is_train:
            self.module.train(is_train)
        with torch.enable_grad() if is_train else torch.inference_mode():
            if self._runner is None or self._runner.is_train != is_train:
                runner = runner_for(self.precision, self.device)
                self._runner = runner(self.module, is_train=is_train)
            with self._runner.running() as module:
                yield module

    def finish_update(self, optimizer: Optimizer) -> None:
        scale = self.module.suggested_rate_scale if self.rate_scale is None else self.rate_scale
        step_module(self._model, optimizer, owner=self.id, rate_scale=scale)
        self._runner = None

    def to_bytes(self) -> bytes:
        if self.weights_are_apart:
            return srsly.msgpack_dumps({"spec": self.cfg, "weights": None})
        # Cloned because safetensors refuses tied weights.
        weights = {name: value.cpu().clone() for name, value in self._model.state_dict().items()}
        return srsly.msgpack_dumps({"spec": self.cfg, "weights": safetensors.torch.save(weights)})

    def from_bytes(self, bytes_data: bytes) -> Self:
        saved = srsly.msgpack_loads(bytes_data)
        if saved["spec"]:
            self.set_module(saved["spec"])
            self.weights_are_apart = saved["weights"] is None
            if not self.weights_are_apart:
                self._model.load_state_dict(safetensors.torch.load(saved["weights"]))
        return self


def shim_of(model: Model) -> ModuleShim:
    return cast(ModuleShim, model.shims[0])


def shims_in(model: Model) -> list[ModuleShim]:
    return [shim for node in model.walk() for shim in node.shims if isinstance(shim, ModuleShim)]


def no_backprop(_: Any) -> None:
    raise NotImplementedError(
        "The loss is computed in torch: train through the component's update."
    )
