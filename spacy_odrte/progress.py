"""How a long job tells its caller how far it is."""

from collections.abc import Callable, Iterable
from typing import Any

# Wraps the items of a job, given its name and their number if known; commands draw a bar.
Tracker = Callable[[Iterable[Any], str, int | None], Iterable[Any]]


def untracked(items: Iterable[Any], name: str, total: int | None) -> Iterable[Any]:
    return items
