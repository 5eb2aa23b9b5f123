"""The OntoNotes-style layers of a `Doc`. They live in span groups, which every DocBin keeps."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from spacy.tokens import Doc, Span

from .clusters import COREF_KEY, read_clusters
from .triples import span_at

# Each sentence's phrases, parents first. The tags are the tree's lowest nodes.
CONSTITUENTS = "constituents"
# Each predicate, labelled V and with its frame as `kb_id_`, and then its arguments.
ROLES = "roles"
PREDICATE = "V"
# Labelled as "bank-n.2", with WordNet's sense key as `kb_id_`.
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
    return [[span_at(doc, *place) for place in own] for own in read_clusters(doc, COREF_KEY) or ()]


def get_constituents(doc: Doc) -> list[Span]:
    """Parents first, in whatever order another component left those of different lengths."""
    return sorted(doc.spans.get(CONSTITUENTS, ()), key=lambda span: (span.start, -span.end))


def get_senses(doc: Doc) -> list[Span]:
    return list(doc.spans.get(SENSES, ()))


Doc.set_extension("onto_propositions", getter=get_propositions, setter=set_propositions, force=True)
Doc.set_extension("onto_chains", getter=get_chains, force=True)
Doc.set_extension("onto_constituents", getter=get_constituents, force=True)
Doc.set_extension("onto_senses", getter=get_senses, force=True)
