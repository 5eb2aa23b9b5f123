"""The rows of a CSV file as people save it, and cells that a spreadsheet will not run."""

import csv
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, zip_longest

from ...data.records import Record
from ...errors import ErrorHandler, UserError, stop, tolerating
from ...files.reading import check_utf8

SUFFIXES = {".csv", ".tsv"}
SEPARATORS = ",;\t|"
MAX_CELL_CHARACTERS = 100_000_000
# What a spreadsheet takes for a formula, after any apostrophes that already guard it.
_FORMULA = re.compile(r"'*(?:[\t\r]|\s*(?![-+]\d+(?:\.\d+)?\Z)[-+=@\uff0d\uff0b\uff1d\uff20])")


class NoHeader(UserError):
    pass


def guard(cell: str) -> str:
    return f"'{cell}" if _FORMULA.match(cell) else cell


def unguard(cell: str) -> str:
    return cell[1:] if cell[:1] == "'" and _FORMULA.match(cell) else cell


def read_texts(lines: Iterable[str], name: str, on_error: ErrorHandler = stop) -> Iterator[Record]:
    """One text a row, in the column headed "text". Other columns pass through."""
    missing = 'no column is headed "text". Add a header row that names one.'
    for place, cells in read_rows(lines, name, lambda names: "text" in names, missing, on_error):
        yield Record(place, cells["text"], fields=cells)


def read_rows(
    lines: Iterable[str],
    name: str,
    is_header: Callable[[list[str]], bool],
    missing: str,
    on_error: ErrorHandler = stop,
) -> Iterator[tuple[str, dict[str, str]]]:
    """Each row's place and cells, skipping empty rows, those above the header and its repeats."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_CHARACTERS))
    lines = iter(lines)
    first = next(lines, "")
    if not (found := _find_header(chain([first], lines), is_header)):
        missing = missing if "\0" not in first else "this is not UTF-8. Save it as CSV in UTF-8."
        raise NoHeader(f"{name}: {missing}")
    skipped, header_line, separator = found
    rows = csv.reader(
        chain([header_line], lines), delimiter=separator, skipinitialspace=True, strict=True
    )
    try:
        header = next(rows)
        check_utf8(header_line, name)
        columns, header = _column_names(header), _plain(header)
        for row in rows:
            place = f"{name}, line {skipped + rows.line_num}"
            with tolerating(on_error):
                if any(cell.strip() for cell in row[len(columns) :]):
                    raise UserError(
                        f"{place}: the row has more cells than the header's {len(columns)}. "
                        f"Put double quotes around a text that contains {separator!r}."
                    )
                if check_utf8("".join(row), place).strip() and (
                    len(row) == 1 or _plain(row) != header
                ):
                    cells = zip_longest(columns, row[: len(columns)], fillvalue="")
                    yield place, {key: cell for key, cell in cells if cell or key[0] != "#"}
    except csv.Error as error:
        raise UserError(
            f"{name}, line {skipped + rows.line_num}: not valid CSV ({error}). Put double quotes "
            "around a text that contains one, and write that one twice."
        ) from error


def _find_header(
    lines: Iterator[str], is_header: Callable[[list[str]], bool]
) -> tuple[int, str, str] | None:
    for skipped, line in enumerate(lines):
        for separator in SEPARATORS:
            if is_header(_plain(line.split(separator))):
                # With one column there is no separator, and a comma is part of the text.
                return skipped, line, separator if separator in line else "\0"
    return None


def _plain(cells: list[str]) -> list[str]:
    return [cell.strip().strip('\ufeff"').strip().lower() for cell in cells]


def _column_names(header: list[str]) -> list[str]:
    """A blank or repeated name gets its column's number, so that no cell is lost."""
    names: list[str] = []
    for number, cell in enumerate(header, start=1):
        name = cell.strip()
        name = name.lower() if name.lower() in ("text", "id") else name
        names.append(f"#{number}{name}" if not name or name in names else name)
    return names
