"""Rewriting annotated data in another format."""

from pathlib import Path

from spacy.language import Language

from ..formats.files import apart_from_output
from ..formats.reading import DATA_SUFFIXES, files_under, read_annotated
from ..formats.writing import write_records


def convert(source: Path, output: Path, nlp: Language) -> None:
    files = apart_from_output(files_under(source, DATA_SUFFIXES)[0], output)
    write_records((r for file in files for r in read_annotated(file, nlp.vocab)), output, nlp)
