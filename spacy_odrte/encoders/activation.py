"""A GELU whose cost does not depend on how many shapes it has seen."""

import torch
from torch import Tensor, nn
from torch.nn import functional


class Gelu(nn.Module):
    """GELU on a transposed view, which keeps torch from handing it to oneDNN.

    oneDNN keeps a kernel for each shape. Over a corpus, those fragment a gigabyte of the heap.
    """

    def forward(self, rows: Tensor) -> Tensor:
        if not rows.is_cpu or torch.compiler.is_exporting():
            return functional.gelu(rows)
        return functional.gelu(rows.transpose(0, -1)).transpose(0, -1)
