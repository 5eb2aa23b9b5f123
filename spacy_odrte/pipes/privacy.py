"""Saving a pipeline without the words of the texts that it has read."""

import copy
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any, cast

import srsly
from spacy.language import Language
from spacy.strings import StringStore
from spacy.vocab import Vocab

from .base import Extractor


class _SavedVocab:
    """Stands in for a vocabulary while it is saved, with another string store."""

    def __init__(self, vocab: Vocab, strings: StringStore) -> None:
        self._vocab, self.strings = vocab, strings

    def __getattr__(self, name: str) -> Any:
        return getattr(self._vocab, name)

    def to_disk(self, path: Path, *, exclude: Iterable[str] = ()) -> None:
        self._vocab.to_disk(path, exclude=[*exclude, "strings"])
        self.strings.to_disk(path / "strings.json")

    def to_bytes(self, *, exclude: Iterable[str] = ()) -> bytes:
        parts = srsly.msgpack_loads(self._vocab.to_bytes(exclude=[*exclude, "strings"]))
        return srsly.msgpack_dumps(parts | {"strings": self.strings.to_bytes()})


def without_texts(nlp: Language) -> Language:
    """Return a view of `nlp` that saves no strings but labels and vectors' keys.

    spaCy's string store keeps every word that it has seen, card numbers and addresses included.
    No prediction needs them, since a text brings its own.
    """
    vocab, view = nlp.vocab, copy.copy(nlp)
    kept = [vocab.strings[key] for key in getattr(vocab.vectors, "key2row", ())]
    for _, component in nlp.components:
        kept += [label for label in getattr(component, "labels", ()) if isinstance(label, str)]
        kept += component.entity_labels if isinstance(component, Extractor) else ()
    view.vocab = cast(Vocab, _SavedVocab(vocab, StringStore(kept)))
    return view


def save_without_texts(nlp: Language) -> None:
    """Make this one pipeline's `to_disk` and `to_bytes` leave out the words that it has seen.

    A component cannot do that in its own `to_disk`, since spaCy saves the vocabulary last.
    """
    for method in (type(nlp).to_disk, type(nlp).to_bytes):
        vars(nlp)[method.__name__] = partial(_save, method, nlp)


def _save(method: Callable, nlp: Language, *arguments: Any, **options: Any) -> Any:
    return method(without_texts(nlp), *arguments, **options)


def build_callback() -> Callable[[Language], Language]:
    """Build `spacy-odrte.without_texts.v1`, for pipelines whose extractor is sourced."""
    return without_texts
