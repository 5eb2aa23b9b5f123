"""Opening users' files for reading, and replacing them safely."""

import gzip
import io
import os
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, TextIO, cast

from ..errors import UserError

STDIN = Path("-")


def display_name(path: Path) -> str:
    return "standard input" if path == STDIN else str(path)


def is_gzipped(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def kind_of(path: Path) -> str:
    """The extension in lower case, apart from any ".gz"."""
    return (Path(path.stem) if is_gzipped(path) else path).suffix.lower()


@contextmanager
def reading_bytes(path: Path) -> Iterator[BinaryIO]:
    source = sys.stdin.fileno() if path == STDIN else path
    try:
        with (
            gzip.open(path)
            if is_gzipped(path)
            else open(source, "rb", closefd=path != STDIN) as stream
        ):
            yield cast(BinaryIO, stream)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise UserError(f"{path}: this is not a whole gzip file ({error}).") from error


@contextmanager
def reading(path: Path) -> Iterator[TextIO]:
    """Line ends are kept as they are, so that offsets count the file's own characters."""
    try:
        with reading_bytes(path) as raw, io.TextIOWrapper(raw, "utf-8-sig", newline="") as stream:
            yield stream
    except UnicodeDecodeError as error:
        raise UserError(f"{display_name(path)}: this is not UTF-8. Save it as UTF-8.") from error


@contextmanager
def writing(path: Path) -> Iterator[BinaryIO]:
    """A stream that replaces `path` once it is complete."""
    with (
        replacing(path) as partial,
        partial.open("wb") as raw,
        gzip.GzipFile(path.name, "wb", fileobj=raw) if is_gzipped(path) else raw as stream,
    ):
        yield cast(BinaryIO, stream)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A temporary path that becomes `path` on success, so that a failure damages nothing."""
    if path.exists() and not path.is_file():
        yield path  # a device or a pipe, which must not be replaced
        return
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        yield partial
        if path.exists():
            partial.chmod(path.stat().st_mode)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def apart_from_output(files: list[Path], output: Path) -> list[Path]:
    """The inputs, less the empty file that a shell has just made for standard output."""
    if output != STDIN and not output.exists():
        return files
    target = os.fstat(1) if output == STDIN else output.stat()
    kept = [file for file in files if file == STDIN or not os.path.samestat(file.stat(), target)]
    if len(kept) < len(files) and (target.st_size or not kept):
        name = "standard output" if output == STDIN else output
        raise UserError(f"{name}: the output would replace an input. Write it somewhere else.")
    return kept
