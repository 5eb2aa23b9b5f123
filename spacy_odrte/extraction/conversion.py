"""Rewriting annotated data in another format."""

from collections import Counter
from pathlib import Path

from spacy.language import Language

from ..data.records import Record
from ..errors import logger
from ..files.writing import apart_from_output
from ..formats.corpus import none_annotated
from ..formats.findings import Findings
from ..formats.reading import annotated_files, read_annotated
from .writing import write_records


def convert(source: Path, output: Path, nlp: Language, format: str | None = None) -> None:
    files = apart_from_output(annotated_files(source, format), output)
    totals, findings = Counter[str](), Findings()

    def counted(record: Record) -> Record:
        totals.update(texts=1, triples=len(record.facts or ()), unannotated=record.facts is None)
        findings.check_triples(record)
        return record

    records = read_annotated(source, nlp.vocab, format, files=files, findings=findings)
    write_records(map(counted, records), output, nlp)
    findings.log()
    logger.info("Read %d texts with %d triples.", totals["texts"], totals["triples"])
    if totals["unannotated"] == totals["texts"]:
        logger.warning("%s", none_annotated(source, totals["texts"]))
    elif totals["unannotated"]:
        logger.warning("%d of the texts are not annotated.", totals["unannotated"])
