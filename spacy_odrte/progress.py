"""Progress reporting for long jobs."""

from collections.abc import Callable, Iterable
from typing import Any

# Takes a job's items, name and item count, and yields the items. The commands' tracker draws a bar.
Tracker = Callable[[Iterable[Any], str, int | None], Iterable[Any]]


def untracked(items: Iterable[Any], name: str, total: int | None) -> Iterable[Any]:
    return items
