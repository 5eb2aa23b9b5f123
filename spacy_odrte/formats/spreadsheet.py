"""Texts in a CSV file: one a row, in a column headed "text"."""

import csv
from collections.abc import Iterable, Iterator
from itertools import chain, zip_longest

from ..errors import UserError
from .records import Record

SUFFIXES = {".csv", ".tsv"}
SEPARATORS = ",;\t|"
MAX_CELL_CHARACTERS = 100_000_000


def read_texts(lines: Iterable[str], name: str) -> Iterator[Record]:
    """Rows above the header, and empty ones, are skipped. Other columns pass through."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_CHARACTERS))
    lines = iter(lines)
    skipped, header_line, separator = _find_header(lines, name)
    rows = csv.reader(
        chain([header_line], lines), delimiter=separator, skipinitialspace=True, strict=True
    )
    try:
        columns = _column_names(next(rows))
        for row in rows:
            place = f"{name}, line {skipped + rows.line_num}"
            if any(cell.strip() for cell in row[len(columns) :]):
                raise UserError(
                    f"{place}: the row has more cells than the header's {len(columns)}. "
                    f"Put double quotes around a text that contains {separator!r}."
                )
            if any(cell.strip() for cell in row):
                cells = zip_longest(columns, row[: len(columns)], fillvalue="")
                fields = {column: cell for column, cell in cells if cell or column[0] != "#"}
                yield Record(place, fields["text"], fields=fields)
    except csv.Error as error:
        raise UserError(
            f"{name}, line {skipped + rows.line_num}: not valid CSV ({error}). Put double quotes "
            "around a text that contains one, and write that one twice."
        ) from error


def _find_header(lines: Iterator[str], name: str) -> tuple[int, str, str]:
    for skipped, line in enumerate(lines):
        for separator in SEPARATORS:
            if "text" in (
                cell.strip().strip('"').strip().lower() for cell in line.split(separator)
            ):
                # With one column there is no separator, and a comma is part of the text.
                return skipped, line, separator if separator in line else "\0"
    raise UserError(f'{name}: no column is headed "text". Add a header row that names one.')


def _column_names(header: list[str]) -> list[str]:
    """A blank or repeated name gets its column's number, so that no cell is lost."""
    names: list[str] = []
    for number, cell in enumerate(header, start=1):
        name = cell.strip()
        name = name.lower() if name.lower() in ("text", "id") else name
        names.append(f"#{number}{name}" if not name or name in names else name)
    return names
