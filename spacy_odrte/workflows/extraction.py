"""From input files to records with triples."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from spacy.language import Language
from spacy.vocab import Vocab

from ..formats.files import STDIN, apart_from_output
from ..formats.findings import Findings
from ..formats.reading import (
    TEXT_SUFFIXES,
    annotated_files,
    files_under,
    id_of,
    read_annotated,
    read_texts,
    warn_of_skipped,
)
from ..formats.records import Record

SCORE_DIGITS = 4


def input_texts(source: Path, output: Path, format: str | None = None) -> Iterator[Record]:
    """Checks the paths at once, and reads lazily. A text file's id is its path below `source`."""
    if format:
        files = apart_from_output(annotated_files(source, format), output)
        records = read_annotated(source, Vocab(), format, files=files, findings=Findings())
        return map(Record.unannotated, records)
    files, others = files_under(source, TEXT_SUFFIXES)
    warn_of_skipped(others)
    return (
        record
        for file in apart_from_output(files, output)
        for record in read_texts(file, text_id=None if file == STDIN else id_of(file, source))
    )


def extract(nlp: Language, records: Iterable[Record]) -> Iterator[Record]:
    """Records in the order of the input."""
    for doc, record in nlp.pipe(((r.tokenize(nlp), r) for r in records), as_tuples=True):
        facts = Record.of(doc, record.place, {}).facts or []
        rounded = [fact._replace(score=round(fact.score or 0.0, SCORE_DIGITS)) for fact in facts]
        yield replace(record, facts=rounded)
