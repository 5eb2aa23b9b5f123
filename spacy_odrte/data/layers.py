"""The OntoNotes-style layers of a `Doc`. They live in span groups, which every DocBin keeps."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from spacy.tokens import Doc, Span

from .clusters import COREF_KEY, read_clusters
from .triples import span_at

# The span group of phrases, parents first. Part-of-speech tags stay on the tokens.
CONSTITUENTS = "constituents"
# The span group of predicates (label V, frame in `kb_id_`), each followed by its arguments.
ROLES = "roles"
PREDICATE = "V"
# The span group of word senses, with labels like "bank-n.2" and WordNet's key in `kb_id_`.
SENSES = "senses"


class Proposition(NamedTuple):
    predicate: Span
    frame: str
    arguments: Sequence[Span]  # labelled with their roles


def get_propositions(doc: Doc) -> list[Proposition]:
    found: list[tuple[Span, list[Span]]] = []
    for span in doc.spans.get(ROLES, ()):
        if span.label_ == PREDICATE:
            found.append((span, []))
        elif found:
            found[-1][1].append(span)
    return [Proposition(span, span.kb_id_, arguments) for span, arguments in found]


def set_propositions(doc: Doc, propositions: Iterable[Proposition]) -> None:
    doc.spans[ROLES] = [
        span
        for predicate, frame, arguments in propositions
        for span in (Span(doc, predicate.start, predicate.end, PREDICATE, kb_id=frame), *arguments)
    ]


def get_chains(doc: Doc) -> list[list[Span]]:
    chains = read_clusters(doc, COREF_KEY) or ()
    return [[span_at(doc, *place) for place in chain] for chain in chains]


def get_constituents(doc: Doc) -> list[Span]:
    """Return the phrases with parents first, even if another component reordered the group."""
    return sorted(doc.spans.get(CONSTITUENTS, ()), key=lambda span: (span.start, -span.end))


def get_senses(doc: Doc) -> list[Span]:
    return list(doc.spans.get(SENSES, ()))


Doc.set_extension("onto_propositions", getter=get_propositions, setter=set_propositions, force=True)
Doc.set_extension("onto_chains", getter=get_chains, force=True)
Doc.set_extension("onto_constituents", getter=get_constituents, force=True)
Doc.set_extension("onto_senses", getter=get_senses, force=True)
