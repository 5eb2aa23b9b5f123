"""From input files to records with triples."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from spacy.language import Language

from ..errors import logger
from ..formats.files import STDIN, apart_from_output
from ..formats.reading import TEXT_SUFFIXES, files_under, read_texts
from ..formats.records import Record

SCORE_DIGITS = 4


def input_files(source: Path, output: Path) -> list[Path]:
    files, others = files_under(source, TEXT_SUFFIXES)
    if others:
        logger.warning("Skipping %d files of other kinds, such as %s.", len(others), others[0])
    return apart_from_output(files, output)


def extract(nlp: Language, source: Path, files: list[Path]) -> Iterator[Record]:
    """Records in the order of the input. A text file's id is its path below `source`."""
    records = (
        record for file in files for record in read_texts(file, text_id=_id_of(file, source))
    )
    for doc, record in nlp.pipe(((r.tokenize(nlp), r) for r in records), as_tuples=True):
        facts = Record.of(doc, record.place, {}).facts or []
        rounded = [fact._replace(score=round(fact.score or 0.0, SCORE_DIGITS)) for fact in facts]
        yield replace(record, facts=rounded)


def _id_of(file: Path, source: Path) -> str | None:
    if file == STDIN:
        return None
    return file.relative_to(source).as_posix() if source.is_dir() else file.name
