"""spaCy's DocBin, which holds triples as user data."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from spacy.tokens import Doc, DocBin
from spacy.vocab import Vocab

from ..errors import UserError

SUFFIX = ".spacy"
# The user data key of a record's other fields, such as its id. They are kept as JSON, since
# msgpack would turn lists into tuples.
FIELDS_KEY = "odrte_fields"


def read_docs(path: Path, vocab: Vocab) -> Iterator[tuple[str, Doc]]:
    """Each document with its place."""
    try:
        docs = DocBin(store_user_data=True).from_disk(path)
    except (ValueError, KeyError, TypeError) as error:
        raise UserError(f"{path}: this is not a DocBin. Write it with DocBin.to_disk.") from error
    for number, doc in enumerate(docs.get_docs(vocab), start=1):
        yield f"{path}, document {number}", doc


def write_docs(docs: Iterable[Doc], path: Path) -> None:
    DocBin(store_user_data=True, docs=docs).to_disk(path)
