"""The thinc shim for a torch module whose shape is known only once there is training data."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import Any, NoReturn, Self, cast

import safetensors.torch
import srsly
import torch
from thinc.api import Model, Optimizer, PyTorchShim
from torch import nn

from ..errors import UserError
from .adam import step_module
from .devices import current_device
from .precision import Precision, has_native_bf16, use_bf16


class ModuleShim(PyTorchShim):
    """Holds a torch module, and saves it as weights and a `spec`.

    The spec is the plain data from which `build` makes the module again. It is kept in `cfg`.
    """

    def __init__(
        self, build: Callable[..., nn.Module], *, precision: Precision, rate_scale: float | None
    ) -> None:
        self._device = current_device()
        super().__init__(nn.Module())
        self.build = build
        self.precision = precision
        self.rate_scale = rate_scale
        self.slowdown = 1.0  # a further factor on the rate, which a component may set
        # While this is true, the shim's bytes hold only the spec. See `storage`.
        self.weights_are_apart = False

    @property
    def device(self) -> torch.device:
        return self._device

    @property
    def module(self) -> Any:
        if not self.cfg:
            raise UserError(
                "The component has no weights yet. Load a trained pipeline with spacy.load, "
                "or call nlp.initialize with training examples."
            )
        return self._model

    @property
    def uses_bf16(self) -> bool:
        return (
            has_native_bf16(self.device) if self.precision == "auto" else self.precision == "bf16"
        )

    def set_module(self, spec: dict[str, Any], module: nn.Module | None = None) -> None:
        """Take `module`, or build a new module from `spec`, and put it on the shim's device."""
        module = self.build(**spec) if module is None else module
        if self.uses_bf16:
            use_bf16(module)
        # glibc gives freed memory back to the system above twice the largest block freed so far
        # (mallopt(3), M_MMAP_THRESHOLD), so each layer would fault its buffers in anew. Freeing one
        # untouched block, just under the 32 MB that count, costs nothing and prevents that.
        torch.empty(31 << 20, dtype=torch.uint8)
        self._model, self.cfg = module.to(self.device).eval(), spec

    @contextmanager
    def running(self, *, is_train: bool) -> Iterator[Any]:
        """Yield the module with its mode and autocast set. Run backward passes outside this."""
        if self.module.training != is_train:
            self.module.train(is_train)
        casts = self.uses_bf16 and self.device.type != "cpu"
        with (
            torch.enable_grad() if is_train else torch.inference_mode(),
            torch.autocast(self.device.type, torch.bfloat16) if casts else nullcontext(),
        ):
            yield self.module

    def finish_update(self, optimizer: Optimizer) -> None:
        scale = self.module.suggested_rate_scale if self.rate_scale is None else self.rate_scale
        step_module(self._model, optimizer, owner=self.id, rate_scale=scale * self.slowdown)
        if not self._model.training:
            self._model.eval()  # discards what inference has derived from the old weights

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


def not_callable(model: Model, *_: Any, **__: Any) -> NoReturn:
    """Stand in for the forward pass of a thinc model that only holds a component's modules."""
    raise UserError(f"The model {model.name!r} can only be run by its own component.")
