"""Applying a thinc optimizer's settings to a torch module with torch's fused AdamW.

thinc steps each tensor on one thread, four times slower. The moments still live in the thinc
optimizer, so that one object holds all the state that a resumed run needs.
"""

import torch
from thinc.api import Optimizer, torch2xp, xp2torch
from torch import Tensor, nn
from torch.optim.adamw import adamw

# Adam moves a weight by about the rate at each step, too little for one that must grow to units.
# Such a weight is multiplied by this.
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
        optimizer.nr_update[key] += 1
        steps.append(optimizer.nr_update[key] - 1)
        state = [parameter.data, *_moments(optimizer, key, parameter)]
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
    stores = optimizer.mom1, optimizer.mom2
    for store in stores:
        if key not in store:
            store[key] = torch2xp(torch.zeros_like(parameter).flatten())  # type: ignore[assignment]
    return [xp2torch(store[key], device=parameter.device).view_as(parameter) for store in stores]
