"""Rewriting annotated data in another format."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from spacy.language import Language

from ..data.records import Record
from ..errors import UserError, logger
from ..files.writing import apart_from_output
from ..formats.corpus import none_annotated
from ..formats.findings import Findings
from ..formats.options import DEFAULT_OPTIONS, ReadOptions
from ..formats.reading import annotated_files, not_empty, read_annotated
from .writing import output_type, write_records


def convert(
    source: Path, output: Path, nlp: Language, options: ReadOptions = DEFAULT_OPTIONS
) -> None:
    files = apart_from_output(annotated_files(source, options), output)
    totals, findings = Counter[str](), Findings()

    def records() -> Iterator[Record]:
        read = read_annotated(source, nlp.vocab, options, files=files, findings=findings)
        for record in not_empty(read, source):
            totals.update(
                texts=1, triples=len(record.facts or ()), annotated=record.facts is not None
            )
            findings.check_triples(record)
            yield record
        if not totals["annotated"] and output_type(output).writes_only_triples:
            findings.log()
            raise UserError(none_annotated(source, totals["texts"]))

    write_records(records(), output, nlp)
    findings.log()
    logger.info("Read %d texts with %d triples.", totals["texts"], totals["triples"])
    if not totals["annotated"]:
        logger.warning("%s", none_annotated(source, totals["texts"]))
    elif unannotated := totals["texts"] - totals["annotated"]:
        logger.warning("%d of the texts are not annotated.", unannotated)
