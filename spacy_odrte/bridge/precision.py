"""Choosing between bfloat16 and float32, and running a module in the former."""

import copy
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, partial
from itertools import chain
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional

Precision = Literal["auto", "bf16", "fp32"]
# A smaller layer gains less from bfloat16 than converting its rows costs.
MIN_ROUNDED_WEIGHTS = 256 * 256
_LOCK = threading.Lock()


@cache
def has_native_bf16(device: torch.device) -> bool:
    """Emulated bfloat16 is slower than float32, so only real instructions count."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    if device.type == "cpu":
        capabilities = torch.cpu.get_capabilities()
        return bool(capabilities.get("avx512_bf16") or capabilities.get("amx_bf16"))
    return False


def uses_bf16(precision: Precision, device: torch.device) -> bool:
    return precision == "bf16" or (precision == "auto" and has_native_bf16(device))


class Float32:
    """A way to run `module`, which holds until its weights change."""

    def __init__(self, module: nn.Module, *, is_train: bool) -> None:
        self.module, self.is_train = module, is_train

    @contextmanager
    def running(self) -> Iterator[nn.Module]:
        yield self.module


class Autocast(Float32):
    """For a GPU. Inference has a copy whose linear layers need not be converted on every call."""

    def __init__(self, module: nn.Module, *, is_train: bool) -> None:
        super().__init__(module if is_train else _with_bf16_weights(module), is_train=is_train)

    @contextmanager
    def running(self) -> Iterator[nn.Module]:
        device = next(chain(self.module.parameters(), self.module.buffers())).device
        with torch.autocast(device.type, torch.bfloat16):
            yield self.module


class RoundedLinears(Float32):
    """For a CPU, where oneDNN takes over a millisecond to compile each new shape in bfloat16.

    Nearly every product in a batch has a new shape, so autocast would gain little. Here only the
    large linear layers are rounded, and their rows are padded to one of a few counts.
    """

    def __init__(self, module: nn.Module, *, is_train: bool) -> None:
        super().__init__(module, is_train=is_train)
        self.thread_count = 0
        self.forwards = {
            each: partial(_in_bf16, each.weight if is_train else each.weight.bfloat16(), each.bias)
            for each in module.modules()
            if type(each) is nn.Linear and each.weight.numel() >= MIN_ROUNDED_WEIGHTS
        }

    @contextmanager
    def running(self) -> Iterator[nn.Module]:
        with _LOCK:
            self.thread_count += 1
            for layer, forward in self.forwards.items():
                vars(layer)["forward"] = forward
        try:
            yield self.module
        finally:
            with _LOCK:
                self.thread_count -= 1
                for layer in () if self.thread_count else self.forwards:
                    vars(layer).pop("forward", None)


def runner_for(precision: Precision, device: torch.device) -> type[Float32]:
    if not uses_bf16(precision, device):
        return Float32
    return RoundedLinears if device.type == "cpu" else Autocast


def _in_bf16(weight: Tensor, bias: Tensor | None, inputs: Tensor) -> Tensor:
    rows = inputs.reshape(-1, inputs.shape[-1]).bfloat16()
    count = len(rows)
    step = 1 << max(2, count.bit_length() - 5)  # 16 counts for each doubling
    padded = functional.pad(rows, (0, 0, 0, -count % step))
    outputs = functional.linear(
        padded, weight.bfloat16(), None if bias is None else bias.bfloat16()
    )
    return outputs[:count].float().view(*inputs.shape[:-1], len(weight))


def _with_bf16_weights(module: nn.Module) -> nn.Module:
    """It shares every other tensor with `module`."""
    linear = {
        p for each in module.modules() if isinstance(each, nn.Linear) for p in each.parameters()
    }
    shared = {
        id(tensor): nn.Parameter(tensor.bfloat16(), False) if tensor in linear else tensor
        for tensor in (*module.parameters(), *module.buffers())
    }
    return copy.deepcopy(module, shared)
