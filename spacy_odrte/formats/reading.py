"""Reading a path, whatever its format: as annotated data, or as texts to extract from."""

import json
import re
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from spacy.vocab import Vocab

from ..errors import UserError
from . import docbin, json_records, spreadsheet
from .files import STDIN, display_name, reading
from .records import Record

JSON_SUFFIXES = {".json", ".jsonl", ".ndjson"}
DATA_SUFFIXES = {*JSON_SUFFIXES, docbin.SUFFIX}
TEXT_SUFFIXES = {*DATA_SUFFIXES, *spreadsheet.SUFFIXES, ".txt", ".text", ".md", ""}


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
    files = [file for file in visible if file.suffix.lower() in suffixes]
    if not files:
        kinds = ", ".join(sorted(suffixes - {""}))
        raise UserError(f"{path}: this folder has no file that can be read ({kinds}).")
    return files, [file for file in visible if file.suffix.lower() not in suffixes]


def read_annotated(path: Path, vocab: Vocab) -> Iterator[Record]:
    for file in files_under(path, DATA_SUFFIXES)[0]:
        if file.suffix.lower() == docbin.SUFFIX:
            for place, doc in docbin.read_docs(file, vocab):
                fields = json.loads(doc.user_data.get(docbin.FIELDS_KEY, "{}"))
                yield Record.of(doc, place, fields)
        else:
            with reading(file) as lines:
                for place, value in json_records.read_objects(lines, display_name(file)):
                    yield json_records.parse_annotated(value, place)


def read_texts(file: Path, *, text_id: str | None = None) -> Iterator[Record]:
    """The texts of one file. A plain text file is one text, whose id is `text_id`."""
    name, suffix = display_name(file), file.suffix.lower()
    if suffix == docbin.SUFFIX:
        for record in read_annotated(file, Vocab()):
            yield Record(record.place, record.text, fields=record.fields)
        return
    with reading(file) as stream:
        opening = []
        for line in stream:
            opening.append(line)
            if line.strip():
                break
        lines = chain(opening, stream)
        looks_like_json = re.match(r'\s*(\[\s*)?(\{\s*("|$)|(?<=\[)\s*$)', "".join(opening))
        if suffix in spreadsheet.SUFFIXES:
            yield from spreadsheet.read_texts(lines, name)
        elif suffix in JSON_SUFFIXES or (not suffix and looks_like_json):
            for place, value in json_records.read_objects(lines, name):
                yield json_records.parse_text(value, place)
        else:
            yield Record(name, "".join(lines), fields={"id": text_id} if text_id else {})
