"""The paper's learning rate schedule, which thinc lacks."""

import math
from collections.abc import Iterable


def cosine(initial_rate: float, total_steps: int) -> Iterable[float]:
    """Yield rates that follow half a cosine, from `initial_rate` down to 0."""
    for step in range(total_steps + 1):
        yield initial_rate * (1 + math.cos(math.pi * step / total_steps)) / 2
