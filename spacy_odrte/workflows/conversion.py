"""Rewriting annotated data in another format."""

from collections import Counter
from pathlib import Path

from spacy.language import Language

from ..errors import logger
from ..formats.files import apart_from_output
from ..formats.reading import annotated_files, read_annotated
from ..formats.records import Record
from .writing import write_records


def convert(source: Path, output: Path, nlp: Language, format: str | None = None) -> None:
    files = apart_from_output(annotated_files(source, format), output)
    totals = Counter[str]()

    def counted(record: Record) -> Record:
        totals.update(texts=1, triples=len(record.facts or ()))
        return record

    write_records(map(counted, read_annotated(source, nlp.vocab, format, files=files)), output, nlp)
    logger.info("Read %d texts with %d triples.", totals["texts"], totals["triples"])
