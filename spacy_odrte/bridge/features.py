"""Token vectors for groups of windows, from an inline tok2vec layer or from a listener."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from spacy.tokens import Doc
from thinc.api import Model
from thinc.types import Floats2d

from ..errors import UserError
from ..text.windows import Window
from ..text.words import join_words
from .arrays import split_rows

Tok2Vec = Model[list[Doc], list[Floats2d]]
# A group, the vectors of its windows end to end, and the callback that takes their gradient.
Encoded = tuple[Sequence[Window], Floats2d, Callable[[Floats2d], Any]]


def listeners_in(tok2vec: Model) -> list[Any]:
    return [node for node in tok2vec.walk() if hasattr(node, "upstream_name")]


def encode_groups(
    tok2vec: Tok2Vec, docs: list[Doc], groups: Iterable[Sequence[Window]], *, is_train: bool
) -> Iterator[Encoded]:
    """In training, give each group's gradient to its callback, and read the iterator to its end."""
    if listeners := listeners_in(tok2vec):
        if not is_train:
            _require_upstream(listeners, docs)
        return _slice_documents(tok2vec, docs, groups, is_train)
    return (_encode_windows(tok2vec, group, is_train) for group in groups)


def _encode_windows(tok2vec: Tok2Vec, group: Sequence[Window], is_train: bool) -> Encoded:
    outputs, backprop = tok2vec([_as_doc(window) for window in group], is_train=is_train)
    vectors = tok2vec.ops.xp.concatenate(outputs)
    return group, vectors, lambda gradient: backprop(split_rows(gradient, map(len, group)))


def _as_doc(window: Window) -> Doc:
    doc = window.words.doc
    return (
        doc if len(window) == len(doc) else join_words([(window.words, window.start, window.end)])
    )


def _slice_documents(
    tok2vec: Tok2Vec, docs: list[Doc], groups: Iterable[Sequence[Window]], is_train: bool
) -> Iterator[Encoded]:
    """A listener allows one pass, over the same whole documents that its upstream saw."""
    if not any(map(len, docs)):
        return
    xp = tok2vec.ops.xp
    outputs, backprop = tok2vec(docs, is_train=is_train)
    gradients = [xp.zeros_like(output) for output in outputs] if is_train else []
    for group in groups:

        def accumulate(gradient: Floats2d, group: Sequence[Window] = group) -> None:
            for window, part in zip(group, split_rows(gradient, map(len, group)), strict=True):
                gradients[window.doc_index][window.tokens] += part

        yield group, xp.concatenate([outputs[w.doc_index][w.tokens] for w in group]), accumulate
    if is_train:
        backprop(gradients)


def _require_upstream(listeners: list[Any], docs: list[Doc]) -> None:
    """Listeners hand out zeros when their upstream component has not run."""
    for listener in listeners:
        for doc in filter(len, docs):
            if listener.name == "tok2vec-listener":
                has_run = doc.tensor.size > 0
            else:
                has_run = getattr(doc._, "trf_data", None) is not None
            if not has_run:
                raise UserError(
                    "This component listens to a transformer or tok2vec component that has not "
                    "run. Enable that component and place it earlier in the pipeline, or give "
                    "this one its own copy with nlp.replace_listeners."
                )
