"""Reading a path, whatever its format: as annotated data, or as texts to extract from."""

import re
from collections.abc import Iterable, Iterator
from importlib import import_module
from itertools import chain
from pathlib import Path
from typing import Any

from spacy.vocab import Vocab

from ..choices import FORMATS
from ..data.records import Record
from ..errors import ErrorHandler, UserError, logger, require, stop
from ..files.paths import PARQUET, STDIN, display_name, kind_of
from ..files.reading import members_of, reading, whole_text
from . import docbin, json_records
from .findings import Findings
from .onf import syntax as onf
from .onf.reader import read_onf
from .sheets import spreadsheet, triple_rows
from .tools import brat
from .tools.annotators import leave_out_negatives, reconcile

JSON_SUFFIXES = {".json", ".jsonl", ".ndjson"}
DATA_SUFFIXES = {*JSON_SUFFIXES, *spreadsheet.SUFFIXES, docbin.SUFFIX, brat.SUFFIX, PARQUET}
TEXT_SUFFIXES = {*DATA_SUFFIXES, onf.SUFFIX, ".txt", ".text", ".md", ""} - {brat.SUFFIX}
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
    if PARQUET in map(kind_of, files):
        files = [file for file in files if not _describes_dataset(file.relative_to(path))]
    if not files:
        kinds = ", ".join(sorted(suffixes - {""}))
        raise UserError(f"{path}: this folder has no file that can be read ({kinds}).")
    return files, sorted({*visible} - {*files})


def _describes_dataset(file: Path) -> bool:
    """Spark's _SUCCESS and _temporary, and a Hugging Face dataset's card, are not its data."""
    return file.name == "README.md" or any(part[0] == "_" for part in file.parts)


def parquet() -> Any:
    """Our module for it, which needs an extra."""
    require("pyarrow", "parquet")
    return import_module(".parquet", __package__)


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
    files, others = files_under(
        path, suffixes.get(format, {*JSON_SUFFIXES, PARQUET}) if format else DATA_SUFFIXES
    )
    warn_of_skipped([file for file in others if not _is_brats_text(file)])
    return files


def warn_of_skipped(files: list[Path]) -> None:
    if files := [file for file in files if kind_of(file) not in (brat.SUFFIX, ".conf")]:
        logger.warning("Skipping %d files of other kinds, such as %s.", len(files), files[0])


def _is_brats_text(file: Path) -> bool:
    return file.suffix == ".txt" and file.with_suffix(brat.SUFFIX).exists()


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
        for kind, subject, place, *_ in ((*note, record.place) for note in record.notes):
            own.add(kind, subject, place)
        yield record
    if findings is None:
        own.log()


def _read_file(file: Path, source: Path, vocab: Vocab, format: str | None) -> Iterator[Record]:
    name, kind = display_name(file), kind_of(file)
    if kind == ".zip":  # as doccano exports
        for member in members_of(file):
            if kind_of(member) in JSON_SUFFIXES | spreadsheet.SUFFIXES:
                yield from _read_file(member, source, vocab, format)
            else:
                logger.warning("Skipping %s: only JSON and CSV are read from a zip file.", member)
        return
    is_brat = kind == brat.SUFFIX or _is_brats_text(file)
    format = format or ("docbin" if kind == docbin.SUFFIX else "brat" if is_brat else None)
    if kind == onf.SUFFIX:
        yield Record.of(read_onf(file, vocab), name, {"id": id_of(file, source)})
    elif kind == PARQUET:
        yield from json_records.read_annotated(parquet().read_objects(file), format)
    elif format == "docbin":
        yield from docbin.read_records(file, vocab)
    elif format == "brat":
        annotations = file.with_suffix(brat.SUFFIX) if kind == ".txt" else file
        document_id = id_of(file.with_suffix(".txt"), source)
        yield leave_out_negatives(brat.read_document(annotations, document_id))
    else:
        with reading(file) as stream:
            lines, looks_like_json = _peek(stream)
            if format != "csv" and (format or looks_like_json or kind in JSON_SUFFIXES):
                yield from json_records.read_annotated(
                    json_records.read_objects(lines, name), format
                )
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


def read_texts(
    file: Path, *, text_id: str | None = None, on_error: ErrorHandler = stop
) -> Iterator[Record]:
    """The texts of one file. A plain text file is one text, whose id is `text_id`."""
    name, kind = display_name(file), kind_of(file)
    if kind in (docbin.SUFFIX, brat.SUFFIX, onf.SUFFIX, ".zip"):
        yield from map(Record.unannotated, reconcile(_read_file(file, file, Vocab(), None)))
        return
    if kind == PARQUET:
        yield from json_records.read_texts(parquet().read_objects(file, on_error), on_error)
        return
    with reading(file) as stream:
        lines, looks_like_json = _peek(stream)
        if kind in spreadsheet.SUFFIXES:
            yield from spreadsheet.read_texts(lines, name, on_error)
        elif kind in JSON_SUFFIXES or (kind in ("", ".gz") and looks_like_json):
            objects = json_records.read_objects(lines, name, on_error)
            yield from json_records.read_texts(objects, on_error)
        else:
            yield Record(name, whole_text(lines, name), fields={"id": text_id} if text_id else {})
