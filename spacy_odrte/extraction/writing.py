"""Writing records in the format that a path's extension names."""

import io
import sys
from collections.abc import Callable, Iterable
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import BinaryIO

from spacy.language import Language

from ..data.records import Record
from ..errors import UserError
from ..files.paths import PARQUET, STDIN, is_gzipped, kind_of
from ..files.writing import writing
from ..formats import docbin, native
from ..formats.reading import parquet
from ..formats.sheets import triple_rows

Writer = Callable[[Iterable[Record], BinaryIO], None]


def _write_rows(records: Iterable[Record], stream: BinaryIO, separator: str) -> None:
    text = io.TextIOWrapper(stream, encoding="utf-8", errors="backslashreplace", newline="")
    triple_rows.write(records, text, separator)
    text.detach()


# These three import their libraries when called, which spares every other command the wait.
def _write_turtle(records: Iterable[Record], stream: BinaryIO) -> None:
    from ..graph import turtle

    turtle.write(records, stream)


def _write_graphml(records: Iterable[Record], stream: BinaryIO) -> None:
    from ..graph import building as graph

    graph.write_graphml(records, stream)


def _write_page(records: Iterable[Record], stream: BinaryIO) -> None:
    from ..pictures.pages import triples_page

    triples_page(list(records)).write(stream)


WRITERS: dict[str, Writer] = {
    ".jsonl": native.write_lines,
    ".ndjson": native.write_lines,
    ".json": native.write_array,
    PARQUET: lambda records, stream: parquet().write(records, stream),
    ".csv": partial(_write_rows, separator=","),
    ".tsv": partial(_write_rows, separator="\t"),
    ".ttl": _write_turtle,
    ".graphml": _write_graphml,
    ".html": _write_page,
    ".htm": _write_page,
    "": native.write_lines,
}


def check_output(path: Path) -> None:
    if (kind := kind_of(path)) not in (*WRITERS, docbin.SUFFIX):
        raise UserError(
            f"{path}: cannot write {kind} files. "
            "Use .jsonl, .json, .parquet, .spacy, .csv, .tsv, .ttl, .graphml or .html."
        )
    if kind == PARQUET:
        parquet()
        if is_gzipped(path):
            raise UserError(f"{path}: Parquet is compressed already. Leave out the .gz.")


def write_records(
    records: Iterable[Record], path: Path, nlp: Language, writer: Writer | None = None
) -> None:
    """`-` is standard output. `nlp` tokenizes the texts for a DocBin."""
    check_output(path)
    writer = writer or WRITERS.get(kind_of(path), partial(docbin.write, nlp=nlp))
    with nullcontext(sys.stdout.buffer) if path == STDIN else writing(path) as stream:
        writer(records, stream)
