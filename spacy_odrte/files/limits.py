"""Refusing input that is too large to be real, before it fills the memory."""

import io
import zlib
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any, TextIO

from ..errors import UserError

# The limit on anything that is read whole: a line, a JSON array or a text file.
MAX_RECORD_CHARACTERS = 500_000_000
# A compressed file may expand to the larger of these. Real text expands about 4 to 20 times.
MIN_EXPANDED_BYTES = 256_000_000
MAX_EXPANSION = 200
_CHUNK_BYTES = 1 << 24


def lines_of(stream: TextIO, name: str) -> Iterator[str]:
    for line in iter(partial(stream.readline, MAX_RECORD_CHARACTERS + 1), ""):
        _check_length(len(line), name)
        yield line


def join_lines(lines: Iterable[str], name: str) -> str:
    whole, length = io.StringIO(newline=""), 0
    for line in lines:
        length += whole.write(line)
        _check_length(length, name)
    return whole.getvalue()


def _check_length(length: int, name: str) -> None:
    if length > MAX_RECORD_CHARACTERS:
        raise UserError(
            f"{name}: a line, a JSON array or a text file may have {MAX_RECORD_CHARACTERS:,} "
            "characters, and this has more. Save it as JSON Lines, with one text a line."
        )


def check_expansion(packed: int, expanded: int, name: object) -> None:
    if expanded > (limit := max(MIN_EXPANDED_BYTES, MAX_EXPANSION * packed)):
        raise UserError(
            f"{name}: it expands to over {limit:,} bytes, the limit for a compressed file of its "
            "size. If that is right, decompress it or split it first."
        )


def check_zlib(content: bytes, name: object) -> None:
    """Check the expanded size of zlib data without holding all of it in memory."""
    decompressor, expanded, rest = zlib.decompressobj(), 0, content
    while rest:
        expanded += len(decompressor.decompress(rest, _CHUNK_BYTES))
        check_expansion(len(content), expanded, name)
        rest = b"" if decompressor.eof else decompressor.unconsumed_tail


class Expanding(io.RawIOBase):
    """A decompressing stream that stops once it has given too much for its size."""

    def __init__(self, stream: Any, packed: int, name: object) -> None:
        self.stream, self.packed, self.label, self.expanded = stream, packed, name, 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        count = self.stream.readinto(buffer)
        self.expanded += count
        check_expansion(self.packed, self.expanded, self.label)
        return count
