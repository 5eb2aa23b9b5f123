"""Writing records in the format that a path's extension names."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import BinaryIO

from spacy.language import Language

from ..data.records import Record
from ..errors import UserError
from ..files.paths import is_gzipped, kind_of
from ..files.writing import writing
from ..formats.registry import JSON, OUTPUT_SUFFIXES, FileType, type_of

Writer = Callable[[Iterable[Record], BinaryIO], None]


def output_type(path: Path) -> FileType:
    """Return the type of file to write, or refuse a path that cannot be written."""
    file_type = type_of(path) if kind_of(path) else JSON
    if file_type is None or file_type.write is None:
        suffixes = ", ".join(OUTPUT_SUFFIXES)
        raise UserError(f"{path}: cannot write {kind_of(path)} files. Use one of {suffixes}.")
    if file_type.needs_plain_file and is_gzipped(path):
        raise UserError(f"{path}: this format is compressed already. Leave out the .gz.")
    file_type.write.load()  # a missing extra is reported now, and not after the work
    return file_type


def write_records(
    records: Iterable[Record],
    path: Path,
    nlp: Language,
    writer: Writer | None = None,
    permissions_of: Path | None = None,
) -> None:
    """Write to a file, or for `-` to standard output. `nlp` tokenizes the texts for a DocBin."""
    file_type = output_type(path)
    assert file_type.write is not None
    with writing(path, permissions_of) as stream:
        if writer:
            writer(records, stream)
        else:
            file_type.write(records, stream, *[nlp] * file_type.needs_tokenizer)


def write_page(records: Iterable[Record], stream: BinaryIO) -> None:
    from ..pictures.pages import triples_page  # its libraries are slow to import

    triples_page(list(records)).write(stream)
