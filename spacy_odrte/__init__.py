"""Extract (head, relation, tail) triples from text with spaCy."""

from .triples import Triple

__all__ = ["Triple"]
