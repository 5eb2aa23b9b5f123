"""Saving a pipeline without the words of the texts that it has read."""

import copy
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, cast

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


def without_texts(nlp: Language) -> Language:
    """Return a view of `nlp` whose `to_disk` saves no strings but labels and vectors' keys.

    spaCy's string store keeps every word that it has seen, card numbers and addresses included.
    No prediction needs them, since a text brings its own.
    """
    vocab, view = nlp.vocab, copy.copy(nlp)
    kept = [vocab.strings[key] for key in getattr(vocab.vectors, "key2row", ())]
    for _, component in nlp.components:
        kept += getattr(component, "labels", ())
        kept += component.entity_labels if isinstance(component, Extractor) else ()
    view.vocab = cast(Vocab, _SavedVocab(vocab, StringStore(kept)))
    return view


def build_callback() -> Callable[[Language], Language]:
    """Build `spacy-odrte.without_texts.v1`, for `before_to_disk` in `spacy train`."""
    return without_texts
