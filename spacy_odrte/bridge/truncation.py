"""Keeping spacy-transformers from cutting text.

Its span getters count spaCy tokens. Wordpieces past the model's limit are dropped, and their tokens
get zero vectors with only a log line. We halve such spans first; all others stay as they are.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, cast

from spacy.language import Language
from spacy.tokens import Doc, Span
from thinc.api import Model

from .features import listeners_in


@dataclass
class FittingSpans:
    get_spans: Callable[[list[Doc]], list[list[Span]]]
    transformer: Any

    def __call__(self, docs: list[Doc]) -> list[list[Span]]:
        return [
            [part for span in spans for part in self._fit(span)] for spans in self.get_spans(docs)
        ]

    def _fit(self, span: Span) -> Iterator[Span]:
        tokenizer, text = self.transformer.tokenizer, span.text
        room = tokenizer.model_max_length - tokenizer.num_special_tokens_to_add()
        if (
            len(span) == 1
            or len(text.encode()) < room
            or len(tokenizer.tokenize(text, verbose=False)) <= room
        ):
            yield span
        else:
            overlap = len(span) // 8
            yield from self._fit(span[: len(span) // 2 + overlap])
            yield from self._fit(span[len(span) // 2 - overlap :])


def prevent_truncation(model: Model, nlp: Language) -> None:
    """Guard each spacy-transformers model that `model` contains or listens to."""
    upstream = {listener.upstream_name for listener in listeners_in(model)}
    sources = [
        cast(Any, component).model
        for name, component in nlp.components
        if hasattr(component, "listener_map") and upstream & {name, "*"}
    ]
    for node in (node for source in [model, *sources] for node in source.walk()):
        get_spans = node.attrs.get("get_spans")
        if hasattr(node, "tokenizer") and get_spans and not isinstance(get_spans, FittingSpans):
            node.attrs["get_spans"] = FittingSpans(get_spans, node)
