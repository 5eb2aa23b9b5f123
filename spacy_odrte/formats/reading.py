"""Reading a path, whatever its format: as annotated data, or as texts to extract from."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

from spacy.vocab import Vocab

from ..errors import UserError, logger
from . import brat, docbin, json_records, spreadsheet, triple_rows
from .annotators import leave_out_negatives, reconcile
from .files import STDIN, display_name, kind_of, reading
from .findings import Findings
from .records import Record

FORMATS = (*json_records.PARSERS, "brat", "csv", "docbin")
JSON_SUFFIXES = {".json", ".jsonl", ".ndjson"}
DATA_SUFFIXES = {*JSON_SUFFIXES, *spreadsheet.SUFFIXES, docbin.SUFFIX, brat.SUFFIX}
TEXT_SUFFIXES = {*DATA_SUFFIXES, ".txt", ".text", ".md", ""} - {brat.SUFFIX}
_JSON_OPENING = re.compile(r'\s*(\[\s*)?(\{\s*("|$)|(?<=\[)\s*$)')


def files_under(path: Path, suffixes: set[str]) -> tuple[list[Path], list[Path]]:
    """The files to read, and those of other kinds. Hidden files in a folder are neither."""
    if not path.is_dir():
        if path != STDIN and not path.exists():
            raise UserError(f"{path}: there is no such file or folder.")
        return [path], []
    visible = [
        file
        for file in sorted(path.rglob("*"))
        if file.is_file() and not any(part[0] == "." for part in file.relative_to(path).parts)
    ]
    files = [file for file in visible if kind_of(file) in suffixes]
    if not files:
        kinds = ", ".join(sorted(suffixes - {""}))
        raise UserError(f"{path}: this folder has no file that can be read ({kinds}).")
    return files, [file for file in visible if kind_of(file) not in suffixes]


def id_of(file: Path, source: Path) -> str:
    return file.relative_to(source).as_posix() if source.is_dir() else file.name


def format_named(name: str | None) -> str | None:
    """Letter case and punctuation do not matter, so "Label Studio" and "DyGIE++" will do."""
    if not name:
        return None
    by_letters = {known.replace("-", ""): known for known in FORMATS}
    letters = re.sub("[^a-z]", "", name.lower())
    letters = {"dygiepp": "dygie", "spacy": "docbin", "tsv": "csv"}.get(letters, letters)
    if letters not in by_letters:
        raise UserError(f"There is no format {name!r}. Choose from {', '.join(FORMATS)}.")
    return by_letters[letters]


def annotated_files(path: Path, format: str | None = None) -> list[Path]:
    format = format_named(format)
    suffixes = {"brat": {brat.SUFFIX}, "csv": spreadsheet.SUFFIXES, "docbin": {docbin.SUFFIX}}
    return files_under(path, suffixes.get(format, JSON_SUFFIXES) if format else DATA_SUFFIXES)[0]


def read_annotated(
    path: Path,
    vocab: Vocab,
    format: str | None = None,
    *,
    files: list[Path] | None = None,
    findings: Findings | None = None,
) -> Iterator[Record]:
    """What cannot be represented goes into `findings`, or else into notices at the end."""
    own, format = findings or Findings(), format_named(format)
    files = annotated_files(path, format) if files is None else files
    for record in reconcile(r for file in files for r in _read_file(file, path, vocab, format)):
        for kind, subject in record.notes:
            own.add(kind, subject, record.place)
        yield record
    if findings is None:
        own.log()


def _read_file(file: Path, source: Path, vocab: Vocab, format: str | None) -> Iterator[Record]:
    name, kind = display_name(file), kind_of(file)
    is_brat = kind == brat.SUFFIX or (kind == ".txt" and file.with_suffix(brat.SUFFIX).exists())
    format = format or ("docbin" if kind == docbin.SUFFIX else "brat" if is_brat else None)
    if format == "docbin":
        yield from docbin.read_records(file, vocab)
    elif format == "brat":
        annotations = file.with_suffix(brat.SUFFIX) if kind == ".txt" else file
        document_id = id_of(file.with_suffix(".txt"), source)
        yield leave_out_negatives(brat.read_document(annotations, document_id))
    else:
        with reading(file) as stream:
            lines, looks_like_json = _peek(stream)
            if format != "csv" and (format or looks_like_json or kind in JSON_SUFFIXES):
                for place, value in json_records.read_objects(lines, name):
                    yield json_records.parse_annotated(value, place, format)
                return
            try:
                yield from map(leave_out_negatives, triple_rows.read(lines, name))
            except spreadsheet.NoHeader:
                if file == source:
                    raise
                logger.warning(
                    "Skipping %s: it has no columns text, head, relation and tail.", file
                )


def _peek(stream: Iterable[str]) -> tuple[Iterator[str], bool]:
    """The lines, and whether they begin like JSON."""
    opening = []
    for line in stream:
        opening.append(line)
        if line.strip():
            break
    return chain(opening, stream), bool(_JSON_OPENING.match("".join(opening)))


def read_texts(file: Path, *, text_id: str | None = None) -> Iterator[Record]:
    """The texts of one file. A plain text file is one text, whose id is `text_id`."""
    name, kind = display_name(file), kind_of(file)
    if kind in (docbin.SUFFIX, brat.SUFFIX):
        yield from map(Record.unannotated, _read_file(file, file, Vocab(), None))
        return
    with reading(file) as stream:
        lines, looks_like_json = _peek(stream)
        if kind in spreadsheet.SUFFIXES:
            yield from spreadsheet.read_texts(lines, name)
        elif kind in JSON_SUFFIXES or (not kind and looks_like_json):
            for place, value in json_records.read_objects(lines, name):
                yield json_records.parse_text(value, place)
        else:
            yield Record(name, "".join(lines), fields={"id": text_id} if text_id else {})
