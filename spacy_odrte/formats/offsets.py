"""Reading offsets that a browser or Windows has counted differently from Python."""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterable, Sequence
from itertools import accumulate
from typing import NamedTuple

from ..data.records import Mention
from ..data.triples import trimmed
from .native import NativeMention
from .placing import is_word_edge

_ASTRAL = re.compile("[\U00010000-\U0010ffff]")


class Stretch(NamedTuple):
    """Offsets as a file gives them, with the text that it says is there."""

    start: int
    end: int
    quoted: str | None = None


class Units(NamedTuple):
    """A way of counting the positions in a text."""

    utf16: bool = False  # an emoji counts twice, as in JavaScript
    short_line_ends: bool = False  # "\r\n" counts once
    shift: int = 0  # a byte order mark was counted

    def converter(self, text: str) -> Callable[[int], int]:
        """Return a function from these units to characters. It keeps offsets outside the text."""
        widths = [1] * len(text)
        for match in _ASTRAL.finditer(text) if self.utf16 else ():
            widths[match.start()] = 2
        for match in re.finditer("\r\n", text) if self.short_line_ends else ():
            widths[match.start()] = 0
        edges = list(accumulate(widths, initial=self.shift))
        return lambda offset: bisect_left(edges, offset) if 0 <= offset <= edges[-1] else offset


CHARACTERS, UTF16 = Units(), Units(utf16=True)
USUAL_UNITS = CHARACTERS, UTF16, Units(short_line_ends=True), Units(True, True)


def fit_offsets(
    text: str, stretches: Sequence[Stretch], candidates: Iterable[Units] = USUAL_UNITS
) -> Callable[[int], int]:
    """Return the converter of the way of counting under which the most stretches fit."""
    best, most = int, -1
    for units in candidates:
        convert = int if units == CHARACTERS else units.converter(text)
        fitting = sum(fits(text, Stretch(convert(a), convert(b), q)) for a, b, q in stretches)
        if fitting > most:
            best, most = convert, fitting  # type: ignore[assignment]
        if fitting == len(stretches):
            break
    return best


def fits(text: str, stretch: Stretch) -> bool:
    """Whether a stretch holds the text that it quotes, or whole words if it quotes nothing."""
    start, end, quoted = stretch
    found = text[start:end]
    if not 0 <= start < end <= len(text):
        return False
    if quoted is not None:
        # Tools write a line break in a quotation as a space, or as a backslash and an n.
        return found.split() in (quoted.split(), quoted.replace("\\n", " ").split())
    start, end = trimmed(found, start)
    return start < end and is_word_edge(text, start) and is_word_edge(text, end)


def mention_at(
    text: str, stretch: Stretch, label: str | None, field: str, convert: Callable[[int], int] = int
) -> Mention:
    """Return the mention at a stretch, or raise a FieldError if it does not fit the text."""
    start, end, quoted = stretch = Stretch(convert(stretch.start), convert(stretch.end), stretch[2])
    doubted = None if fits(text, stretch) else quoted
    return NativeMention(text=doubted, start=start, end=end, label=label).resolve(text, field)
