"""Opening users' files, which may be compressed or not in UTF-8."""

import gzip
import hashlib
import io
import sys
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, cast

from charset_normalizer import from_bytes

from ..errors import UserError, logger
from .limits import Expanding, check_expansion, join_lines, lines_of
from .paths import STDIN, display_name, is_gzipped, kind_of

WORKBOOK_SUFFIXES = {".xlsx", ".xls", ".ods", ".numbers"}
# How much of a file is looked at to find its encoding.
SAMPLE_BYTES = 1 << 20


def members_of(archive: Path) -> Iterator[tuple[str, Path]]:
    """Give the name of each visible file in a zip archive, and a path that can only be read."""
    with archive.open("rb") as stream:
        try:
            opened = _checked_zip(stream, archive)
        except UserError:
            raise
        except Exception as error:  # zipfile and its compressors raise many types
            raise UserError(f"{archive}: this is not a whole zip file ({error}).") from error
        for name in sorted(opened.namelist()):
            if (member := zipfile.Path(opened, name)).is_file() and member.name[:1] != ".":
                yield name, cast(Path, member)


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
    """Open a file or standard input, decompressing a file whose name ends in .gz."""
    try:
        with (
            # Unbuffered, so that a pipe gives what it has and does not wait for more.
            open(sys.stdin.fileno(), "rb", buffering=0, closefd=False)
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


def read_lines(path: Path) -> Iterator[str]:
    """Stream a file's lines with their ends as they are, so that offsets into it stay right.

    Bytes that cannot be decoded spoil only their own record: pass each to `check_decoded`.
    """
    name = display_name(path)
    if kind_of(path) in WORKBOOK_SUFFIXES:
        raise UserError(f"{path}: a workbook cannot be read. Save its sheet as CSV.")
    with reading_bytes(path) as raw, io.BufferedReader(cast(Any, raw), SAMPLE_BYTES) as buffered:
        encoding = _encoding_of(buffered, name)
        with io.TextIOWrapper(buffered, encoding, "surrogateescape", newline="") as stream:
            try:
                yield from lines_of(stream, name)
            except UnicodeDecodeError as error:
                raise UserError(f"{name}: its text is damaged. Save it as UTF-8.") from error


def _encoding_of(stream: io.BufferedReader, name: str) -> str:
    """Ask charset-normalizer which of the encodings that Windows programs save in this is."""
    sample = stream.peek()
    # Left to itself, the library takes some valid UTF-8 for Windows-1252, and Windows-1252 for
    # its neighbours. So it gets few choices, and only Unicode if the sample has UTF-8 characters.
    # A few may be there by chance: the end of a French « café » is one in Windows-1252.
    valid = sample.decode(errors="ignore")
    wide = len(valid) - len(valid.encode("ascii", "ignore"))
    choices = ["utf_8", "utf_16", "utf_32"]
    choices += ["cp1252"] * (len(sample) - len(valid.encode()) >= 10 * wide)
    if len(sample) == SAMPLE_BYTES or not stream.seekable():
        sample = sample[:-4]  # its last character may be cut
    match = from_bytes(sample, cp_isolation=choices, preemptive_behaviour=False).best()
    if match is None or match.encoding == "utf_8":
        return "utf-8-sig"
    if match.encoding == "cp1252":
        logger.warning("%s is not UTF-8, and is read as Windows-1252.", name)
    return match.encoding


def check_decoded(text: str, place: str) -> str:
    try:
        text.encode()
    except UnicodeEncodeError as error:
        raise UserError(f"{place}: this is not UTF-8. Save it as UTF-8.") from error
    return text


def whole_text(lines: Iterable[str], name: str) -> str:
    return check_decoded(join_lines(lines, name), name)


def read_text(path: Path) -> str:
    return whole_text(read_lines(path), display_name(path))


def digests_of(files: Iterable[Path]) -> list[str]:
    """Return each file's SHA-256 checksum."""
    digests = []
    for file in files:
        with file.open("rb") as stream:
            digests.append(hashlib.file_digest(stream, "sha256").hexdigest())
    return digests
