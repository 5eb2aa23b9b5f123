"""Opening users' files for reading, and replacing them safely."""

import gzip
import hashlib
import io
import sys
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, cast

from ..errors import UserError
from .limits import Expanding, check_expansion, join_lines, lines_of
from .paths import STDIN, display_name, is_gzipped, kind_of

WORKBOOK_SUFFIXES = {".xlsx", ".xls", ".ods", ".numbers"}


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


def digests_of(files: Iterable[Path]) -> list[str]:
    digests = []
    for file in files:
        with file.open("rb") as stream:
            digests.append(hashlib.file_digest(stream, "sha256").hexdigest())
    return digests
