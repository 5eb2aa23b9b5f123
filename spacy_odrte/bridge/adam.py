"""Applying a thinc optimizer's settings to a torch module with torch's fused AdamW.

thinc steps each tensor on one thread, four times slower. The moments still live in the thinc
optimizer, so that one object holds all the state that a resumed run needs.
"""

from typing import Any

import torch
from thinc.api import Optimizer
from torch import Tensor, nn
from torch.optim.adamw import adamw

# Adam moves a weight by about the learning rate at each step. A weight that has to grow from 0 to
# about 1 within a short run is multiplied by this.
FEATURE_GAIN = 10.0


def step_module(module: nn.Module, optimizer: Optimizer, *, owner: int, rate_scale: float) -> None:
    """Update the parameters that have a gradient, and clear it.

    Only the rows in a sparse gradient move: a batch touches about 1% of the word embeddings,
    which are most of a small encoder.
    """
    named = {name: p for name, p in module.named_parameters() if p.grad is not None}
    if not named:
        return
    updates, gathered, steps = [], [], []
    for name, parameter in named.items():
        key = (owner, name)
        state = [parameter.data, *_moments(optimizer, key, parameter)]
        steps.append(optimizer.nr_update[key])
        optimizer.nr_update[key] += 1
        gradient, parameter.grad = parameter.grad, None
        assert gradient is not None
        if gradient.is_sparse:
            gradient = gradient.coalesce()
            rows, whole = gradient.indices()[0], state
            gradient, state = gradient.values(), [tensor[rows] for tensor in whole]
            gathered.append((rows, whole, state))
        updates.append((gradient, *state))

    gradients, weights, means, variances = map(list, zip(*updates, strict=True))
    divisor = None
    if optimizer.grad_clip:
        divisor = (nn.utils.get_total_norm(gradients) / optimizer.grad_clip).clamp(min=1.0)
        if divisor.is_mps:  # its fused kernels take no divisor
            gradients, divisor = [gradient / divisor for gradient in gradients], None
    adamw(
        weights,
        gradients,
        means,
        variances,
        [],
        list(torch.tensor(steps, dtype=torch.float32, device=weights[0].device)),
        fused=True,
        grad_scale=divisor,
        amsgrad=False,
        maximize=False,
        beta1=optimizer.b1,
        beta2=optimizer.b2,
        eps=optimizer.eps,
        lr=optimizer.learn_rate * rate_scale,
        weight_decay=optimizer.L2,
    )
    for rows, whole, state in gathered:
        for tensor, updated in zip(whole, state, strict=True):
            tensor[rows] = updated


def _moments(optimizer: Optimizer, key: tuple[int, str], parameter: Tensor) -> list[Tensor]:
    """Return Adam's two moments. They stay tensors, since on MPS a thinc array is only a copy."""
    stores: list[Any] = [optimizer.mom1, optimizer.mom2]
    if key not in stores[0] or stores[0][key].shape != parameter.shape:  # as after `add_label`
        optimizer.nr_update[key] = 0
        for store in stores:
            store[key] = torch.zeros_like(parameter)
    return [store[key] for store in stores]
