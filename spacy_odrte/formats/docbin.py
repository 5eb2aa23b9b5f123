"""spaCy's DocBin, which holds triples as user data."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import BinaryIO

from spacy.language import Language
from spacy.tokens import Doc, DocBin
from spacy.vocab import Vocab

from ..errors import UserError
from .files import reading_bytes
from .records import Record

SUFFIX = ".spacy"
# The user data key of a record's other fields, such as its id. They are kept as JSON, since
# msgpack would turn lists into tuples.
FIELDS_KEY = "odrte_fields"


def record_of(doc: Doc, place: str) -> Record:
    return Record.of(doc, place, json.loads(doc.user_data.get(FIELDS_KEY, "{}")))


def read_records(path: Path, vocab: Vocab) -> Iterator[Record]:
    try:
        with reading_bytes(path) as stream:
            docs = DocBin(store_user_data=True).from_bytes(stream.read())
    except UserError:
        raise
    except (ValueError, KeyError, TypeError) as error:
        raise UserError(f"{path}: this is not a DocBin. Write it with DocBin.to_disk.") from error
    for number, doc in enumerate(docs.get_docs(vocab), start=1):
        yield record_of(doc, f"{path}, document {number}")


def write(records: Iterable[Record], stream: BinaryIO, nlp: Language) -> None:
    docs = (_as_doc(record, nlp) for record in records)
    stream.write(DocBin(store_user_data=True, docs=docs).to_bytes())


def _as_doc(record: Record, nlp: Language) -> Doc:
    if record.stored is not None:
        return record.stored
    doc = record.annotate(record.tokenize(nlp))
    fields = {key: item for key, item in record.fields.items() if key not in ("text", "triples")}
    if fields:
        doc.user_data[FIELDS_KEY] = json.dumps(fields)
    return doc
