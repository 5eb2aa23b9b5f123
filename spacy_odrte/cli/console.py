"""Progress bars and notices, which go to standard error, and tables of results."""

import logging
import os
import time
from collections.abc import Iterable, Iterator
from typing import Any

from rich import progress
from rich.console import Console
from rich.table import Column, Table

from ..errors import logger
from ..files.terminal import printable

REFRESH_SECONDS = 0.2
notices = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


class _NoticeHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        notices.print(
            printable(record.getMessage()), style="yellow" if record.levelno > logging.INFO else ""
        )


class _RateColumn(progress.ProgressColumn):
    def render(self, task: progress.Task) -> str:
        return f"{task.completed / task.elapsed:.1f}/s" if task.elapsed else ""


def show_notices() -> None:
    """Print our notices, and libraries' warnings, with any escape codes in them spelled out."""
    logging.captureWarnings(True)
    for each in (logger, logging.getLogger("py.warnings"), logging.getLogger("spacy")):
        each.handlers = [_NoticeHandler()]
    logger.setLevel(logging.INFO)
    # transformers would list the weights that we leave out on purpose, such as the pooler's.
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")


def print_table(headings: Iterable[str], rows: Iterable[Iterable[str]]) -> None:
    """Print rows that each have a name and then figures."""
    first, *others = map(printable, headings)
    table = Table(Column(first, overflow="fold"), *(Column(h, justify="right") for h in others))
    for row in rows:
        table.add_row(*map(printable, row))
    Console(markup=False, highlight=False, emoji=False).print(table)


def track(items: Iterable[Any], name: str, total: int | None) -> Iterator[Any]:
    """Draw a progress bar while the items are taken."""
    with progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        _RateColumn(),
        progress.TimeElapsedColumn(),
        progress.TimeRemainingColumn(),
        console=notices,
        redirect_stdout=False,
        # After an error the garbage collector ends this, and could deadlock on a refresh thread.
        auto_refresh=False,
    ) as bar:
        task, drawn_at = bar.add_task(printable(name), total=total), time.monotonic()
        for item in items:
            yield item
            bar.advance(task)
            if time.monotonic() - drawn_at > REFRESH_SECONDS:
                bar.refresh()
                drawn_at = time.monotonic()
