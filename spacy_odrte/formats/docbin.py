"""spaCy's DocBin, which holds triples as user data."""

import json
import zlib
from collections.abc import Iterable, Iterator
from typing import Any, BinaryIO

from pydantic import TypeAdapter
from spacy.language import Language
from spacy.tokens import Doc, DocBin, Span

from ..data.records import Fact, Mention, Record
from ..data.triples import Cluster, Row, stored_clusters, stored_rows, unplaced_triples
from ..errors import UserError
from ..files.limits import check_zlib
from ..files.reading import reading_bytes
from . import native
from .findings import Findings
from .input_file import InputFile

# The user data key of a record's other fields, such as its id. They are kept as JSON, since
# msgpack would turn lists into tuples.
FIELDS_KEY = "odrte_fields"
_STORED = TypeAdapter(tuple[list[Row], list[tuple[str, str, str]], list[Cluster] | None])


def record_of(doc: Doc | Span, place: str) -> Record:
    """Return the record of a document, or of a span with offsets into the span's own text."""
    if isinstance(doc, Span):

        def moved(span: Span) -> Mention:
            start = span.start_char - doc.start_char
            return Mention(span.text, start, start + len(span.text), span.label_)

        facts = [Fact(moved(t.head), t.relation, moved(t.tail), t.score) for t in doc._.triples]
        return Record(place, doc.text, facts if doc.doc._.has_triple_annotation else None)
    return Record.of(doc, place, {**json.loads(doc.user_data.get(FIELDS_KEY, "{}"))})


def to_json(doc: Doc | Span) -> dict[str, Any]:
    """Return a text and its triples as plain data, laid out like a line of the native file."""
    if not isinstance(doc, Doc | Span):
        raise TypeError(f"This takes one document, such as nlp(text), not {doc!r:.60}.")
    return native.to_json(record_of(doc, ""))


def read(file: InputFile) -> Iterator[Record]:
    path, vocab = file.path, file.vocab
    try:
        with reading_bytes(path) as stream:
            content = stream.read()
        check_zlib(content, path)
        docs = DocBin(store_user_data=True).from_bytes(content)
    except UserError:
        raise
    except (ValueError, KeyError, TypeError, zlib.error) as error:
        raise UserError(f"{path}: this is not a DocBin. Write it with DocBin.to_disk.") from error
    number = 1
    try:
        for doc in docs.get_docs(vocab):
            yield _checked_record(doc, f"{path}, document {number}")
            number += 1
    except (ValueError, LookupError, TypeError, OverflowError) as error:
        raise UserError(f"{path}, document {number}: it is damaged. Write it again.") from error


def _checked_record(doc: Doc, place: str) -> Record:
    _STORED.validate_python((stored_rows(doc), unplaced_triples(doc), stored_clusters(doc)))
    record = record_of(doc, place)
    places: list[tuple] = [place for cluster in stored_clusters(doc) or () for place in cluster]
    places += [each for row in stored_rows(doc) for each in (row.head, row.tail, *row.evidence)]
    if not all(0 <= start < end <= len(record.text) for start, end, *_ in places):
        raise ValueError("A triple lies outside its text.")
    return record


def write(records: Iterable[Record], stream: BinaryIO, nlp: Language) -> None:
    findings = Findings()
    docs = (_as_doc(record, nlp, findings) for record in records)
    stream.write(DocBin(store_user_data=True, docs=docs).to_bytes())
    findings.log()


def _as_doc(record: Record, nlp: Language, findings: Findings) -> Doc:
    if record.stored is not None:
        return record.set_ents(record.stored)
    for mention in record.mentions:
        if mention.start is None:
            findings.add("unwritten_detail", mention.text, record.place)
    return with_fields(record.set_ents(record.annotate(record.tokenize(nlp))), record.fields)


def with_fields(doc: Doc, fields: dict[str, Any]) -> Doc:
    """Keep a record's other keys on its document."""
    if others := {key: item for key, item in fields.items() if key not in ("text", "triples")}:
        doc.user_data[FIELDS_KEY] = json.dumps(others)
    return doc
