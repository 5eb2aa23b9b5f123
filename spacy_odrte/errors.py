"""How the package tells users of a problem: one error type, and one logger for notices."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any

logger = logging.getLogger("spacy_odrte")


class UserError(ValueError):
    """Bad data or settings. The message names the place and the fix; commands print only that."""


# Called for each bad record. A handler raises to stop reading, or returns to skip the record.
ErrorHandler = Callable[[UserError], None]


def stop(error: UserError) -> None:
    raise error


@contextmanager
def tolerating(on_error: ErrorHandler) -> Iterator[None]:
    """Pass a `UserError` from the block to `on_error` instead of raising it."""
    try:
        yield
    except UserError as error:
        on_error(error)


def require(module: str, extra: str) -> Any:
    """Import a module that comes with one of our optional extras."""
    try:
        return import_module(module)
    except ImportError as error:
        raise UserError(f'This needs {module}. Run: pip install "spacy-odrte[{extra}]"') from error
