"""Telling `nlp.analyze_pipes` which annotation a component's settings require."""

from dataclasses import replace
from functools import partial

from spacy.language import FactoryMeta, Language

from .base import Extractor
from .entities import AUTO, ENTS


def declare_requirements(nlp: Language, source: str | None) -> None:
    """Make `nlp` report what a component needs if it takes its entities from `source`.

    spaCy records requirements for a factory, so this one pipeline gets its own `get_pipe_meta`.
    """
    if source not in (None, AUTO):
        vars(nlp)["get_pipe_meta"] = partial(_get_pipe_meta, nlp)


def _get_pipe_meta(nlp: Language, name: str) -> FactoryMeta:
    meta, component = type(nlp).get_pipe_meta(nlp, name), dict(nlp.components).get(name)
    if not isinstance(component, Extractor) or component.entity_source in (None, AUTO):
        return meta
    return replace(meta, requires=["doc.ents" if component.entity_source == ENTS else "doc.spans"])
