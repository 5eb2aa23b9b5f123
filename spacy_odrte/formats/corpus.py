"""The `spacy-odrte.Corpus.v1` reader: training examples from any annotated format."""

from collections.abc import Callable, Iterator
from pathlib import Path

from spacy.errors import Errors
from spacy.language import Language
from spacy.training import Example

from ..errors import UserError
from .reading import read_annotated


def read_examples(path: Path, nlp: Language) -> list[Example]:
    """All texts of `path`, of which at least one must be annotated."""
    examples = []
    for record in read_annotated(path, nlp.vocab):
        predicted = record.tokenize(nlp)
        reference = record.annotate(predicted.copy()) if record.stored is None else record.stored
        examples.append(Example(predicted, reference))
    if not any(example.reference._.has_triple_annotation for example in examples):
        raise UserError(
            f"{path}: none of its {len(examples)} texts is annotated with triples. A JSON record "
            'needs a "triples" list, and a DocBin must be saved with store_user_data=True.'
        )
    return examples


def build_corpus(path: Path | None) -> Callable[[Language], Iterator[Example]]:
    if path is None:
        raise ValueError(Errors.E913)
    return lambda nlp: iter(read_examples(Path(path), nlp))
