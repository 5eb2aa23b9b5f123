"""Progress bars and notices, which go to standard error."""

import logging
import os
import time
from collections.abc import Iterable, Iterator
from typing import Any

from rich import progress
from rich.console import Console

from ..errors import logger

REFRESH_SECONDS = 0.2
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
        # An error leaves this generator to the garbage collector, which could deadlock in joining
        # a refreshing thread.
        auto_refresh=False,
    ) as bar:
        task, drawn_at = bar.add_task(name, total=total), time.monotonic()
        for item in items:
            yield item
            bar.advance(task)
            if time.monotonic() - drawn_at > REFRESH_SECONDS:
                bar.refresh()
                drawn_at = time.monotonic()
