"""What every reader is given, and the reader of plain text."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from pathlib import Path

from spacy.vocab import Vocab

from ..data.records import Record
from ..errors import ErrorHandler, logger, stop
from ..files.paths import display_name
from ..files.reading import read_lines, whole_text
from .options import DEFAULT_OPTIONS, ReadOptions

_JSON_OPENING = re.compile(r'\s*(\[\s*)?(\{\s*("|$)|(?<=\[)\s*$)')


@dataclass
class InputFile:
    path: Path
    # The id for a file that is one text, which is its path within the input folder.
    text_id: str | None
    vocab: Vocab
    options: ReadOptions = DEFAULT_OPTIONS
    on_error: ErrorHandler = stop

    @property
    def name(self) -> str:
        return display_name(self.path)

    @cached_property
    def lines(self) -> Iterator[str]:
        """The file's lines. They can be read only once, since the file may be a pipe."""
        return read_lines(self.path)

    def begins_like_json(self) -> bool:
        """Look at the first line that is not blank, and leave it to be read again."""
        opening = []
        for line in self.lines:
            opening.append(line)
            if line.strip():
                break
        self.lines = chain(opening, self.lines)
        return bool(_JSON_OPENING.match("".join(opening)))


def read_whole(file: InputFile) -> Iterator[Record]:
    """Read a file as one text."""
    if (text := whole_text(file.lines, file.name)).strip():
        yield Record(file.name, text, fields={"id": file.text_id} if file.text_id else {})
    else:
        logger.warning("Skipping %s: it is empty.", file.name)
