"""Giving a trained output layer more relations."""

import torch
from torch import nn

# A new relation starts so unlikely that it changes no result until it is trained.
NEW_RELATION_BIAS = -7.0


def insert_rows(parameter: nn.Parameter, at: int, count: int, value: float = 0.0) -> nn.Parameter:
    """Return a copy of `parameter` with `count` new rows of `value` before row `at`."""
    rows = parameter.new_full((count, *parameter.shape[1:]), value)
    return nn.Parameter(torch.cat([parameter[:at], rows, parameter[at:]]).detach())


def insert_outputs(layer: nn.Linear, at: int, count: int) -> None:
    """Give `layer` `count` new outputs before output `at`."""
    layer.weight = insert_rows(layer.get_parameter("weight"), at, count)
    layer.bias = insert_rows(layer.get_parameter("bias"), at, count, NEW_RELATION_BIAS)
    layer.out_features += count
