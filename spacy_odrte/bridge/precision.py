"""Choosing between bfloat16 and float32, and running linear layers in bfloat16."""

from functools import cache
from typing import Literal, Self

import torch
from torch import Tensor, nn
from torch.nn import functional

Precision = Literal["auto", "bf16", "fp32"]
# A smaller layer gains less from bfloat16 than converting its input costs.
MIN_BF16_WEIGHTS = 256 * 256


@cache
def has_native_bf16(device: torch.device) -> bool:
    """Whether the device has bfloat16 instructions. Emulating them is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    if device.type == "cpu":
        capabilities = torch.cpu.get_capabilities()
        return bool(capabilities.get("avx512_bf16") or capabilities.get("amx_bf16"))
    return False


class Bf16Linear(nn.Linear):
    """A linear layer that keeps float32 weights and multiplies in bfloat16.

    Inference reuses a converted copy of the weights. A call to `train` or `eval` discards it.
    """

    _converted: Tensor | None = None

    def train(self, mode: bool = True) -> Self:
        self._converted = None
        return super().train(mode)

    def forward(self, inputs: Tensor) -> Tensor:
        if torch.compiler.is_exporting():
            return super().forward(inputs)
        weight = self.weight.bfloat16() if self._converted is None else self._converted
        if self._converted is None and not torch.is_grad_enabled():
            self._converted = weight
        bias = None if self.bias is None else self.bias.bfloat16()
        if not inputs.is_cpu:
            return functional.linear(inputs.bfloat16(), weight, bias)
        # oneDNN takes over a millisecond to compile each new shape, so the rows are padded to one
        # of 16 counts for each doubling. For the same reason a CPU does not use autocast.
        rows = inputs.reshape(-1, inputs.shape[-1]).bfloat16()
        step = 1 << max(2, len(rows).bit_length() - 5)
        outputs = functional.linear(
            functional.pad(rows, (0, 0, 0, -len(rows) % step)), weight, bias
        )
        return outputs[: len(rows)].float().view(*inputs.shape[:-1], len(weight))


def use_bf16(module: nn.Module) -> None:
    """Turn the large linear layers of `module` into `Bf16Linear`s with the same parameters."""
    for layer in module.modules():
        if type(layer) is nn.Linear and layer.weight.numel() >= MIN_BF16_WEIGHTS:
            layer.__class__ = Bf16Linear
