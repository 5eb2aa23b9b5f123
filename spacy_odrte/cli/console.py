"""Progress bars and notices, which go to standard error."""

import logging
import os
from collections.abc import Iterable, Iterator
from typing import Any

from rich import progress
from rich.console import Console

from ..errors import logger

notices = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


class _NoticeHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        notices.print(record.getMessage(), style="yellow" if record.levelno > logging.INFO else "")


class _RateColumn(progress.ProgressColumn):
    def render(self, task: progress.Task) -> str:
        return f"{task.completed / task.elapsed:.1f}/s" if task.elapsed else ""


def show_notices() -> None:
    logger.handlers = [_NoticeHandler()]
    logger.setLevel(logging.INFO)
    # Its loading report lists the weights that we leave out on purpose, such as the pooler's.
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")


def track(items: Iterable[Any], name: str, total: int | None) -> Iterator[Any]:
    with progress.Progress(
        progress.TextColumn(name),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        _RateColumn(),
        progress.TimeElapsedColumn(),
        progress.TimeRemainingColumn(),
        console=notices,
        redirect_stdout=False,
        refresh_per_second=2,
    ) as bar:
        yield from bar.track(items, total=total)
