"""Making spacy-transformers' models safe to use under `odrte`."""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, cast

from spacy.language import Language
from spacy.tokens import Doc, Span
from thinc.api import Model

from .devices import adopt_device
from .features import listeners_in


@dataclass
class LimitedSpanGetter:
    """A span getter that halves any span with more wordpieces than the model can take.

    spacy-transformers would drop the rest, and give their tokens zero vectors.
    """

    get_spans: Callable[[list[Doc]], list[list[Span]]]
    transformer: Any

    def __call__(self, docs: list[Doc]) -> list[list[Span]]:
        # This is the first thing that the transformer calls, perhaps in a new thread.
        adopt_device(self.transformer.ops, self.transformer.transformer.device)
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


def guard_transformers(model: Model, nlp: Language) -> None:
    """Guard each spacy-transformers model that `model` contains or listens to."""
    upstream = {listener.upstream_name for listener in listeners_in(model)}
    sources = [
        cast(Any, component).model
        for name, component in nlp.components
        if hasattr(component, "listener_map") and upstream & {name, "*"}
    ]
    for node in (node for source in [model, *sources] for node in source.walk()):
        get_spans = node.attrs.get("get_spans")
        if (
            hasattr(node, "tokenizer")
            and get_spans
            and not isinstance(get_spans, LimitedSpanGetter)
        ):
            node.attrs["get_spans"] = LimitedSpanGetter(get_spans, node)
            # On CUDA, transformers would download kernels from the Hub and run them. This is the
            # only switch for that which reaches it through spacy-transformers.
            os.environ.setdefault("USE_HUB_KERNELS", "NO")
