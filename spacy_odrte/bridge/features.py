"""Word vectors as torch tensors, from our encoder, any other tok2vec layer, or a listener."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import accumulate, pairwise
from typing import Any

import torch
from spacy.tokens import Doc
from thinc.api import Model, torch2xp, xp2torch
from thinc.types import Floats2d
from torch import Tensor

from ..errors import UserError
from ..text.windows import Window

Tok2Vec = Model[list[Doc], list[Floats2d]]


def word_vectors(
    tok2vec: Tok2Vec, docs: list[Doc], groups: Iterable[Sequence[Window]], *, is_train: bool
) -> Iterator[Tensor]:
    """Yield [words, width] for each group of windows. Gradients flow back into `tok2vec`."""
    if encode_windows := tok2vec.attrs.get("encode_windows"):  # see encoders/encoder.py
        yield from (encode_windows(tok2vec, group, is_train) for group in groups)
    elif listeners := listeners_in(tok2vec):
        if not is_train:
            _require_upstream(listeners, docs)
        # A listener gives vectors only for the whole documents that its upstream saw.
        tokens = run_in_torch(tok2vec, docs, is_train)
        starts = list(accumulate(map(len, docs), initial=0))
        for group in groups:
            yield tokens[[starts[w.doc_index] + token for w in group for token in w.tokens]]
    else:
        for group in groups:
            yield run_in_torch(tok2vec, [window.as_doc() for window in group], is_train)


def run_in_torch(tok2vec: Tok2Vec, docs: list[Doc], is_train: bool) -> Tensor:
    """Run a thinc layer as one operation of torch's autograd graph. Returns [tokens, width]."""
    outputs, backprop = tok2vec(docs, is_train=is_train)
    vectors = xp2torch(tok2vec.ops.xp.concatenate([rows for rows in outputs if len(rows)]))

    def pass_on(gradient: Tensor) -> None:
        parts = split_rows(gradient, map(len, outputs))
        backprop([part.reshape(rows.shape) for part, rows in zip(parts, outputs, strict=True)])

    return _with_callback(vectors, pass_on) if is_train else vectors


def _with_callback(vectors: Tensor, callback: Callable[[Tensor], None]) -> Tensor:
    vectors.requires_grad_().register_hook(callback)
    return vectors


def split_rows(rows: Tensor, lengths: Iterable[int]) -> list[Floats2d]:
    """Convert a tensor to one thinc array for each document."""
    array: Any = torch2xp(rows.contiguous())
    return [array[start:end] for start, end in pairwise(accumulate(lengths, initial=0))]


def listeners_in(model: Model) -> list[Any]:
    return [node for node in model.walk() if hasattr(node, "upstream_name")]


def backpropagate(loss: Tensor) -> None:
    """Run the backward pass in this thread, where thinc's layers find their device."""
    with torch.autograd.set_multithreading_enabled(False):
        loss.backward()


def _require_upstream(listeners: list[Any], docs: list[Doc]) -> None:
    """Raise if an upstream component has not run, since its listener would hand out zeros."""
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
