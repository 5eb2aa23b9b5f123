"""Extract (head, relation, tail) triples from text with spaCy."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .triples import Triple

if TYPE_CHECKING:
    from .formats.graph import to_graph
    from .pictures.pages import render

__all__ = ["Triple", "render", "to_graph"]

# Imported on first use, since every `spacy.blank()` imports this package.
_LAZY = {"render": ".pictures.pages", "to_graph": ".formats.graph"}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_LAZY[name], __name__), name)
