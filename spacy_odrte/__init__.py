"""Extract (head, relation, tail) triples from text with spaCy."""

import sys
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .data.triples import Triple
    from .extraction.ray_batches import RayExtractor
    from .formats.docbin import to_json
    from .formats.onf.reader import read_onf
    from .formats.onf.writer import to_onf
    from .formats.schema_file import read_schema
    from .graph.building import to_graph
    from .pictures.pages import render
    from .pipes.privacy import without_texts

__all__ = [
    "RayExtractor",
    "Triple",
    "read_onf",
    "read_schema",
    "render",
    "to_graph",
    "to_json",
    "to_onf",
    "without_texts",
]

# These names are imported on first use, since every `spacy.blank()` imports this package.
_LAZY = {
    "RayExtractor": ".extraction.ray_batches",
    "Triple": ".data.triples",
    "render": ".pictures.pages",
    "to_graph": ".graph.building",
    "to_json": ".formats.docbin",
    "without_texts": ".pipes.privacy",
    "read_schema": ".formats.schema_file",
    "read_onf": ".formats.onf.reader",
    "to_onf": ".formats.onf.writer",
}

# This import registers the `Doc` extensions, and so imports spaCy. The `odrte` command asks us to
# skip it, because each command imports what it needs once its arguments are parsed.
if not getattr(sys.modules.get("spacy_odrte_command"), "is_running", False):
    import_module(".data.layers", __name__)


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_LAZY[name], __name__), name)
