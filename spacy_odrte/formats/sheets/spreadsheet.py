"""Splitting a CSV file into rows, and keeping spreadsheets from running a cell as a formula."""

import csv
import math
import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice, zip_longest

from ...errors import ErrorHandler, UserError, logger, stop, tolerating
from ...files.reading import check_decoded

SEPARATORS = ",;\t|"
# A file with one column has no separator, so a comma in it is part of the text.
NO_SEPARATOR = "\0"
MAX_LINES_ABOVE_HEADER = 1000
MAX_CELL_CHARACTERS = 100_000_000
# What a spreadsheet takes for a formula, after any apostrophes that already guard it.
_FORMULA = re.compile(r"'*(?:[\t\r]|\s*(?![-+]\d+(?:\.\d+)?\Z)[-+=@\uff0d\uff0b\uff1d\uff20])")


Row = tuple[str, dict[str, str]]  # its place in the file, and its cells by their headings


class NoHeader(UserError):
    """The file has no row with the expected headings."""


def guard(cell: str) -> str:
    """Put an apostrophe before a cell that a spreadsheet would run as a formula."""
    return f"'{cell}" if _FORMULA.match(cell) else cell


def unguard(cell: str) -> str:
    return cell[1:] if cell[:1] == "'" and _FORMULA.match(cell) else cell


def number_in(cell: str) -> float | None:
    """Read a number such as 0.5, 0,5 or 50%, or return None."""
    try:
        value = float(cell.replace(",", ".").rstrip("% "))
    except ValueError:
        return None
    return value / (100 if "%" in cell else 1) if math.isfinite(value) else None


def read_rows(
    lines: Iterable[str],
    name: str,
    is_header: Callable[[list[str]], bool],
    missing: str,
    on_error: ErrorHandler = stop,
) -> Iterator[Row]:
    """Read the rows below the header, skipping empty rows and repeats of the header.

    `is_header` is given each line's cells in lower case. `missing` is the error if none passes.
    """
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_CHARACTERS))
    lines = iter(lines)
    first = next(lines, "")
    if not (found := _find_header(chain([first], lines), is_header)):
        missing = missing if "\0" not in first else "this is not UTF-8. Save it as CSV in UTF-8."
        raise NoHeader(f"{name}: {missing}")
    skipped, header_line, separator = found
    check_decoded(header_line, name)
    rows = _split_rows(header_line, lines, separator, name, skipped)
    _, header = next(rows)
    columns, header = _column_names(header), _plain(header)
    for place, row in rows:
        with tolerating(on_error):
            if any(cell.strip() for cell in row[len(columns) :]):
                raise UserError(
                    f"{place}: the row has more cells than the header's {len(columns)}. "
                    f"Put double quotes around a text that contains {separator!r}."
                )
            is_repeat = len(row) > 1 and _plain(row) == header
            if check_decoded("".join(row), place).strip() and not is_repeat:
                cells = zip_longest(columns, row[: len(columns)], fillvalue="")
                yield place, {key: cell for key, cell in cells if cell or key[0] != "#"}


def _split_rows(
    header: str, lines: Iterator[str], separator: str, name: str, number: int
) -> Iterator[tuple[str, list[str]]]:
    """Split the header and the lines after it into rows. `number` lines came before the header.

    Many programs write tab-separated files without any quoting, so there a quote that does not
    work as CSV quoting is part of the text.
    """
    put_back, taken = deque([header]), list[str]()

    def take() -> Iterator[str]:
        while (line := put_back.popleft() if put_back else next(lines, None)) is not None:
            taken.append(line)
            yield line

    quotes_everything = header.startswith('"')
    may_be_unquoted = separator in ("\t", NO_SEPARATOR) and not quotes_everything
    while True:
        taken.clear()
        reader = csv.reader(take(), delimiter=separator, skipinitialspace=True, strict=True)
        try:
            if (row := next(reader, None)) is None:
                return
            if not quotes_everything and _are_whole_rows(taken, header, separator):
                logger.warning("%s, line %d: reading a stray quote as text.", name, number + 1)
                row = None
        except csv.Error as error:
            if not may_be_unquoted:
                raise UserError(
                    f"{name}, line {number + 1}: not valid CSV ({error}). Put double quotes "
                    "around a text that contains a quote, and write that quote twice."
                ) from error
            row = None
        if row is None:
            put_back.extendleft(reversed(taken[1:]))
            row, taken[1:] = taken[0].rstrip("\r\n").split(separator), []
        number += len(taken)
        yield f"{name}, line {number}", row


def _are_whole_rows(lines: list[str], header: str, separator: str) -> bool:
    """Whether lines that a pair of quotes has joined into one row each look like a row."""
    rows = [line.split(separator) for line in lines if line.strip()] if len(lines) > 1 else []
    # Prose is full of commas, so there the rows must also be numbered.
    begins_row = bool if separator == "\t" else str.isdigit
    width = header.count(separator) + 1
    return len(rows) > 1 < width and all(len(row) == width and begins_row(row[0]) for row in rows)


def _find_header(
    lines: Iterator[str], is_header: Callable[[list[str]], bool]
) -> tuple[int, str, str] | None:
    """Return the number of lines above the header, the header, and its separator."""
    for skipped, line in enumerate(islice(lines, MAX_LINES_ABOVE_HEADER)):
        for separator in SEPARATORS:
            if is_header(_plain(line.split(separator))):
                return skipped, line, separator if separator in line else NO_SEPARATOR
    return None


def _plain(cells: list[str]) -> list[str]:
    return [cell.strip().strip('\ufeff"').strip().lower() for cell in cells]


def _column_names(header: list[str]) -> list[str]:
    """Name the columns. A blank or repeated heading gets its number, so that no cell is lost."""
    names: list[str] = []
    for number, cell in enumerate(header, start=1):
        name = cell.strip()
        name = name.lower() if name.lower() in ("text", "id") else name
        names.append(f"#{number}{name}" if not name or name in names else name)
    return names
