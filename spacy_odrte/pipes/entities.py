"""Entities that the user already has, and entities that the component writes."""

from bisect import bisect_left
from collections.abc import Iterable

from spacy.tokens import Doc, Span
from spacy.util import filter_spans

from ..errors import UserError
from ..text.windows import Window
from ..text.words import Words

# As a setting's value, this names `doc.ents`. Any other names a span group.
ENTS = "ents"
Entity = tuple[int, int, str]  # first word, last word and type


def inside(items: list, window: Window) -> list:
    """The sorted items, which begin with their first and last word, that lie wholly in `window`."""
    low, high = (bisect_left(items, (edge,)) for edge in (window.start, window.end))
    return [item for item in items[low:high] if item[1] < window.end]


def read_entities(words: Words, source: str) -> list[Entity]:
    """The distinct spans of `source`, sorted, without whitespace at their edges."""
    doc = words.doc
    if len(words) and not (
        doc.has_annotation("ENT_IOB") if source == ENTS else source in doc.spans
    ):
        target = "doc.ents" if source == ENTS else f"doc.spans[{source!r}]"
        raise UserError(
            f"restrict_to needs {target}, which nothing has set. "
            "Place the component that sets it before this one."
        )
    labels: dict[tuple[int, int], str] = {}
    for span in doc.ents if source == ENTS else doc.spans.get(source, ()):
        if place := words.covered_by(span):
            labels.setdefault(place, span.label_)
    return sorted((*place, label) for place, label in labels.items())


def write_entities(doc: Doc, spans: Iterable[Span], target: str) -> None:
    """Add to what `target` holds. `doc.ents` takes the longest that overlap none of its own."""
    if target == ENTS:
        free = [span for span in spans if not any(token.ent_type for token in span)]
        for span in free:
            span.label_ = span.label_ or "ENTITY"
        doc.set_ents(filter_spans(free), default="unmodified")
    else:
        group = doc.spans.setdefault(target, [])
        present = {(span.start, span.end, span.label) for span in group}
        group.extend([span for span in spans if (span.start, span.end, span.label) not in present])
