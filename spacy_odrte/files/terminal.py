"""Keeping the control characters in users' data from being run by a terminal."""

import io
import re
from typing import Any, BinaryIO

# Escape codes, the marks that reverse the order of text, and a file name's undecodable bytes.
_CONTROL = re.compile(
    "[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]|\r(?!\n)"
)


def printable(text: str) -> str:
    """Spell out each control character as JSON does. Tabs and line ends stay."""
    return _CONTROL.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


class Printable(io.RawIOBase):
    """A stream to a terminal that spells out control characters."""

    def __init__(self, terminal: BinaryIO) -> None:
        self.terminal = terminal

    def writable(self) -> bool:
        return True

    def write(self, content: Any) -> int:
        self.terminal.write(printable(bytes(content).decode(errors="replace")).encode())
        self.terminal.flush()
        return len(content)
