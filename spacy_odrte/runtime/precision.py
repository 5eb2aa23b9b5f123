"""Choosing between bfloat16 and float32."""

import copy
from functools import cache
from typing import Literal

import torch
from torch import nn

Precision = Literal["auto", "bf16", "fp32"]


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


def with_bf16_weights(module: nn.Module) -> nn.Module:
    """A copy for inference whose linear layers autocast need not convert on every call.

    It shares every other tensor with `module`.
    """
    linear = {
        p for each in module.modules() if isinstance(each, nn.Linear) for p in each.parameters()
    }
    shared = {
        id(tensor): nn.Parameter(tensor.bfloat16(), False) if tensor in linear else tensor
        for tensor in (*module.parameters(), *module.buffers())
    }
    return copy.deepcopy(module, shared)
