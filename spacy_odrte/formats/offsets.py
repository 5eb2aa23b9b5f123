"""Offsets in other units than Python's characters: tokens, and what browsers and Windows count."""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterable, Sequence
from itertools import accumulate
from typing import NamedTuple

from ..data.records import Mention
from .fields import FieldError
from .native import NativeMention
from .placing import is_word_edge

_ASTRAL = re.compile("[\U00010000-\U0010ffff]")


class Stretch(NamedTuple):
    """Offsets as a file gives them, with the text that it says is there."""

    start: int
    end: int
    quoted: str | None = None


class Units(NamedTuple):
    utf16: bool = False  # an emoji counts twice, as in JavaScript
    short_line_ends: bool = False  # "\r\n" counts once
    shift: int = 0  # a byte order mark was counted

    def converter(self, text: str) -> Callable[[int], int]:
        """From an offset in these units to one in characters. One outside the text stays so."""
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
    """The converter of the first units under which the most stretches fit the text."""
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
    """Whether it holds what is quoted or, with nothing quoted, whole words."""
    start, end, quoted = stretch
    found = text[start:end]
    if not 0 <= start < end <= len(text):
        return False
    if quoted is not None:
        # Tools write a line break in a quotation as a space, or as a backslash and an n.
        return found.split() in (quoted.split(), quoted.replace("\\n", " ").split())
    start, end = end - len(found.lstrip()), start + len(found.rstrip())
    return start < end and is_word_edge(text, start) and is_word_edge(text, end)


def mention_at(
    text: str, stretch: Stretch, label: str | None, field: str, convert: Callable[[int], int] = int
) -> Mention:
    start, end, quoted = stretch = Stretch(convert(stretch.start), convert(stretch.end), stretch[2])
    doubted = None if fits(text, stretch) else quoted
    return NativeMention(text=doubted, start=start, end=end, label=label).resolve(text, field)


class Tokens:
    """A tokenized text, which is the tokens joined by spaces."""

    def __init__(self, tokens: Sequence[str]) -> None:
        self.text = " ".join(tokens)
        self.starts = list(accumulate((len(token) + 1 for token in tokens), initial=0))

    def mention(self, start: int, end: int, label: str, field: str) -> Mention:
        """The tokens from `start` up to `end`."""
        if not 0 <= start < end < len(self.starts):
            raise FieldError(
                field,
                f"tokens {start} to {end - 1} are not a stretch of the {len(self.starts) - 1} "
                "tokens, which count from 0. Correct the offsets.",
            )
        return mention_at(
            self.text, Stretch(self.starts[start], self.starts[end] - 1), label, field
        )
