"""Opening users' files for reading, and replacing them safely."""

import gzip
import hashlib
import io
import os
import shutil
import sys
import urllib.request
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, cast

from ..errors import UserError, logger
from .limits import Expanding, check_expansion, join_lines, lines_of

STDIN = Path("-")
PARQUET = ".parquet"
WORKBOOK_SUFFIXES = {".xlsx", ".xls", ".ods", ".numbers"}
TIMEOUT_SECONDS = 60


def display_name(path: Path) -> str:
    return "standard input" if path == STDIN else str(path)


def is_gzipped(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def kind_of(path: Path) -> str:
    """The extension in lower case. A ".gz" counts only if there is no other."""
    return ((is_gzipped(path) and Path(path.stem).suffix) or path.suffix).lower()


def members_of(archive: Path) -> Iterator[Path]:
    """The visible files of a zip archive, as paths that can only be read."""
    with archive.open("rb") as stream:
        try:
            opened = _checked_zip(stream, archive)
        except UserError:
            raise
        except Exception as error:  # zipfile has many kinds, and so has each of its compressors
            raise UserError(f"{archive}: this is not a whole zip file ({error}).") from error
        for name in sorted(opened.namelist()):
            if (member := zipfile.Path(opened, name)).is_file() and member.name[:1] != ".":
                yield cast(Path, member)


def _checked_zip(stream: BinaryIO, archive: Path) -> zipfile.ZipFile:
    opened = zipfile.ZipFile(stream)
    if any(entry.flag_bits & 1 for entry in opened.infolist()):
        raise UserError(f"{archive}: it is encrypted. Unpack it first.")
    # zipfile gives no more than the sizes that an archive declares.
    check_expansion(archive.stat().st_size, sum(e.file_size for e in opened.infolist()), archive)
    if damaged := opened.testzip():
        raise zipfile.BadZipFile(f"{damaged} is damaged")
    return opened


@contextmanager
def reading_bytes(path: Path) -> Iterator[BinaryIO]:
    try:
        with (
            open(sys.stdin.fileno(), "rb", closefd=False)
            if path == STDIN
            else path.open("rb") as raw
        ):
            if is_gzipped(path):
                packed = path.stat().st_size if isinstance(path, Path) else 0
                with gzip.open(raw) as expanded:
                    yield io.BufferedReader(Expanding(expanded, packed, path))
            else:
                yield raw
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise UserError(f"{path}: this is not a whole gzip file ({error}).") from error


@contextmanager
def reading(path: Path) -> Iterator[Iterator[str]]:
    """The lines, with their ends as they are, so that offsets count the file's own characters.

    Bytes that are not UTF-8 spoil only their own record: pass each through `check_utf8`.
    """
    if kind_of(path) in WORKBOOK_SUFFIXES:
        raise UserError(f"{path}: a workbook cannot be read. Save its sheet as CSV in UTF-8.")
    with (
        reading_bytes(path) as raw,
        io.TextIOWrapper(raw, "utf-8-sig", "surrogateescape", newline="") as stream,
    ):
        yield lines_of(stream, display_name(path))


def check_utf8(text: str, place: str) -> str:
    try:
        text.encode()
    except UnicodeEncodeError as error:
        raise UserError(f"{place}: this is not UTF-8. Save it as UTF-8.") from error
    return text


def whole_text(lines: Iterable[str], name: str) -> str:
    return check_utf8(join_lines(lines, name), name)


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


@contextmanager
def replacing_folder(path: Path) -> Iterator[Path]:
    """Like `replacing`. The old folder is moved aside, and deleted once the new one is in place."""
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    new, old = (path.with_name(f".{path.name}.{ending}") for ending in ("partial", "old"))
    shutil.rmtree(new, ignore_errors=True)
    try:
        yield new
        if path.exists():
            shutil.rmtree(old, ignore_errors=True)
            path.rename(old)
        new.rename(path)
        shutil.rmtree(old, ignore_errors=True)
    finally:
        shutil.rmtree(new, ignore_errors=True)


def restore_folder(path: Path) -> None:
    """Undo a `replacing_folder` that was killed between its two moves."""
    if not path.exists() and (old := path.with_name(f".{path.name}.old")).exists():
        old.rename(path)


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


def download(address: str) -> bytes:
    logger.info("Downloading %s", address)
    try:
        with urllib.request.urlopen(address, timeout=TIMEOUT_SECONDS) as response:
            return response.read()
    except OSError as error:
        raise UserError(
            f"Cannot download {address} ({error}). "
            "Put the file in a folder, and give that folder as the source."
        ) from error


def digests_of(files: Iterable[Path]) -> list[str]:
    digests = []
    for file in files:
        with file.open("rb") as stream:
            digests.append(hashlib.file_digest(stream, "sha256").hexdigest())
    return digests
