"""Writing records in the format that a path's extension names."""

import json
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import BinaryIO

from spacy.language import Language
from spacy.tokens import Doc

from ..errors import UserError
from . import docbin, native
from .files import STDIN, replacing
from .records import Record


def write_records(records: Iterable[Record], path: Path, nlp: Language) -> None:
    """`-` is standard output. `nlp` tokenizes the texts for a DocBin."""
    suffix = path.suffix.lower()
    if path == STDIN:
        _write_lines(records, sys.stdout.buffer)
    elif suffix == docbin.SUFFIX:
        with replacing(path) as partial:
            docbin.write_docs((_as_doc(record, nlp) for record in records), partial)
    elif suffix in (".jsonl", ".ndjson", ".json", ""):
        with replacing(path) as partial, partial.open("wb") as stream:
            (_write_array if suffix == ".json" else _write_lines)(records, stream)
    else:
        raise UserError(f"{path}: cannot write {suffix} files. Use .jsonl, .json or .spacy.")


def _encode(record: Record) -> bytes:
    # A lone surrogate in a field that passes through is written back as its JSON escape.
    return json.dumps(native.to_json(record), ensure_ascii=False).encode(errors="backslashreplace")


def _write_lines(records: Iterable[Record], stream: BinaryIO) -> None:
    for record in records:
        stream.write(_encode(record) + b"\n")
    stream.flush()


def _write_array(records: Iterable[Record], stream: BinaryIO) -> None:
    stream.write(b"[")
    for index, record in enumerate(records):
        stream.write((b",\n" if index else b"\n") + _encode(record))
    stream.write(b"\n]\n")


def _as_doc(record: Record, nlp: Language) -> Doc:
    if record.stored is not None:
        return record.stored
    doc = record.annotate(record.tokenize(nlp))
    fields = {key: item for key, item in record.fields.items() if key not in ("text", "triples")}
    if fields:
        doc.user_data[docbin.FIELDS_KEY] = json.dumps(fields)
    return doc
