"""Choosing the CPU or a GPU, and running a model there from any thread or process."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, cast

import spacy
import torch
from thinc.api import (
    Ops,
    get_current_ops,
    get_torch_default_device,
    set_active_gpu,
    set_current_ops,
    set_gpu_allocator,
)
from torch.nn.attention import SDPBackend, sdpa_kernel

from ..errors import UserError

INSTALL_HELP = """\
An NVIDIA GPU needs a CUDA build of torch, and cupy. `nvidia-smi` shows your CUDA version.
For CUDA 13:
  pip install --force-reinstall torch --index-url https://download.pytorch.org/whl/cu130
  pip install "cupy-cuda13x[ctk]"
For CUDA 12:
  pip install --force-reinstall torch --index-url https://download.pytorch.org/whl/cu126
  pip install "cupy-cuda12x[ctk]"
To use the CPU, pass --gpu-id -1."""
# cuDNN is left out: it builds a plan for each new shape, and nearly every batch has a new shape.
ATTENTION_KERNELS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]
_IMPORTED_BY = os.getpid()


def select_device(gpu_id: int) -> None:
    """Make pipelines that this thread creates from now on use a GPU, unless `gpu_id` is -1."""
    if gpu_id < 0:
        return
    try:
        spacy.require_gpu(gpu_id)
        set_gpu_allocator("pytorch")
        torch.zeros(1, device=get_torch_default_device())
        # For spacy-transformers too. See `ATTENTION_KERNELS`.
        torch.backends.cuda.enable_cudnn_sdp(False)
    except (ValueError, RuntimeError, AssertionError) as error:
        spacy.require_cpu()
        raise UserError(f"Cannot use GPU {gpu_id}: {error}.\n{INSTALL_HELP}") from error


def current_device() -> torch.device:
    """Return the torch device that thinc has selected in this thread."""
    try:
        return get_torch_default_device()
    except AssertionError as error:  # cupy has found a GPU, but torch is a CPU build
        raise UserError(f"Cannot use the GPU: {error}.\n{INSTALL_HELP}") from error


def adopt_device(ops: Ops, device: torch.device) -> None:
    """Select a model's GPU for the rest of this thread, as `spacy.require_gpu` would."""
    if device.type != "cpu" and type(get_current_ops()) is not type(ops):
        set_current_ops(ops)
        if device.type == "cuda":
            set_active_gpu(device.index)


@contextmanager
def on_device(ops: Ops, device: torch.device) -> Iterator[None]:
    """Make a model's own ops and device the current ones while it runs.

    thinc and CUDA keep this choice for each thread. A new thread starts on the CPU, where thinc's
    allocator would hand host memory to cupy.
    """
    # OpenMP's threads do not survive a fork, and a child that waits for them hangs.
    if os.getpid() != _IMPORTED_BY and torch.get_num_threads() > 1:
        torch.set_num_threads(1)
    with ExitStack() as stack:
        stack.callback(set_current_ops, get_current_ops())
        set_current_ops(ops)
        if device.type == "cuda":
            stack.enter_context(torch.cuda.device(device))
            stack.enter_context(cast(Any, ops.xp).cuda.Device(device.index))
        if device.type != "cpu":
            stack.enter_context(sdpa_kernel(ATTENTION_KERNELS))
        yield
