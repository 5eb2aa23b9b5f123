"""Reading a spreadsheet: with one triple a row, or with one text a row."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

from ...data.records import Fact, Mention, Record, Task
from ...errors import UserError
from ..fields import FieldError, Schema, leaving_out
from ..input_file import InputFile
from ..native import NativeMention
from ..negatives import NEGATIVE_LABELS, is_negative, leave_out_negatives
from ..offsets import Stretch, fit_offsets, mention_at
from ..options import ReadOptions
from ..placing import place_facts
from . import columns
from .spreadsheet import Row, number_in, read_rows, unguard
from .writer import WRITTEN

DASHES = {"-", "\u2013", "\u2014"}
_NATIVE_KEYS = "triples", "entities"


class OffsetCells(Schema):
    head_start: int | None = None
    head_end: int | None = None
    tail_start: int | None = None
    tail_end: int | None = None


def read(file: InputFile) -> Iterator[Record]:
    named = dict(file.options.columns)
    wanted = [*(dict(zip(columns.REQUIRED, columns.REQUIRED, strict=True)) | named).values()]
    missing = (
        f"this is not JSON, and no row of it has the headings {', '.join(wanted[:-1])} and "
        f"{wanted[-1]}. Add such a header row, or {columns.ADVICE}"
    )
    rows = read_rows(
        file.lines, file.name, lambda row: columns.has_triple_columns(row, file.options), missing
    )
    return records_of(list(rows), file.name, file.options)


def read_texts(file: InputFile) -> Iterator[Record]:
    """Read one text a row, passing the other columns through."""
    heading = dict(file.options.columns).get("text", "text")
    missing = f'no column is headed "{heading}". Add a header row, or pass --column text=HEADING.'

    def is_header(row: list[str]) -> bool:
        return "text" in row if heading == "text" else bool(columns.named_text(row, file.options))

    rows = read_rows(file.lines, file.name, is_header, missing, file.on_error)
    for place, cells in rows:
        if cells.keys() >= {*WRITTEN}:  # our own output, which repeats a text for each triple
            records = records_of([(place, cells), *rows], file.name, file.options)
            yield from map(Record.unannotated, records)
        else:
            fields = {unguard(column): unguard(cell) for column, cell in cells.items()}
            yield Record(
                place, fields[columns.named_text(fields, file.options) or "text"], fields=fields
            )


def read_objects(
    objects: Iterable[tuple[str, dict[str, Any]]], name: str, options: ReadOptions
) -> Iterator[Record]:
    """Read JSON or Parquet records that each hold one triple, as if they were a sheet's rows."""

    def cell(item: Any) -> str:
        return item if isinstance(item, str) else "" if item is None else json.dumps(item)

    rows = [(place, {key: cell(item) for key, item in value.items()}) for place, value in objects]
    return records_of(rows, name, options)


def records_of(rows: list[Row], name: str, options: ReadOptions) -> Iterator[Record]:
    """Make one record of each text's rows.

    A row without a text belongs to the text with the same id, or else to the text above it.
    """
    if not rows:
        return
    roles = columns.choose_roles([cells for _, cells in rows], name, options)
    has_offsets = roles.keys() & {"head_start", "tail_start"}
    texts = [unguard(cells.get(roles["text"], "")) for _, cells in rows]
    texts = [text if has_offsets and text.strip() else text.strip() for text in texts]
    ids = [cells.get("id", "").strip() for _, cells in rows]
    by_id = {row_id: text for row_id, text in zip(ids, texts, strict=True) if row_id and text}
    records: dict[str, Record] = {}
    text = ""
    for (place, cells), own_text, row_id in zip(rows, texts, ids, strict=True):
        own = {role: unguard(cells.get(column, "")).strip() for role, column in roles.items()}
        if not own_text and all(cell in DASHES or not cell for cell in own.values()):
            continue
        if not (text := own_text or by_id.get(row_id, text)):
            raise UserError(f"{place}: the row has no text, and none is above it. Fill it in.")
        task = Task((name, text), name, lists_untouched=True)
        record = records.setdefault(text, Record(place, text, [], task=task))
        for column in cells:
            if column not in roles.values():
                _add_field(record, unguard(column), unguard(cells[column]), place)
        with leaving_out(record, "bad_relation", place=place):
            _add_row(record, {role: cell for role, cell in own.items() if cell}, place, options)
    for record in records.values():
        record.occurrences = place_facts(record.text, record.facts or [], [])
        yield leave_out_negatives(record)


def _add_field(record: Record, column: str, cell: str, place: str) -> None:
    key = f"other {column}" if column in _NATIVE_KEYS else column
    if cell.strip() and record.fields.setdefault(key, cell) != cell:
        record.note("differing_cell", {column: cell}, place)


def _add_row(record: Record, cells: dict[str, str], place: str, options: ReadOptions) -> None:
    """Add a row's triple to its record. `cells` are the filled ones, by their roles."""
    assert record.facts is not None and record.task is not None
    relation = cells.get("relation", "")
    ends = [cells[role] for role in ("head", "tail", "head_start") if role in cells]
    says_none = relation in DASHES or is_negative(
        relation, (*NEGATIVE_LABELS, *options.negative_labels)
    )
    if {*ends} <= DASHES and (says_none or not relation):
        if ends or says_none or "no_triples" in cells:
            record.task = record.task._replace(lists_untouched=False)
        return
    score = number_in(cells.get("score", ""))
    if score is None and "score" in cells:
        record.note("bad_score", cells["score"], place)
    offsets = OffsetCells.model_validate(cells)

    def mention(role: str, start: int | None, end: int | None) -> Mention:
        text, string, label = record.text, cells.get(role), cells.get(f"{role}_label")
        if string is None and start is None:
            raise FieldError(role, "it is empty. Fill in head, relation and tail, or none of them.")
        if string and start is not None and end is None:
            if start >= 0 and text.startswith(string, start):
                end = start + len(string)
            else:  # a lone offset may count words
                record.note("misplaced", string, place)
                start = None
        if start is None or end is None:
            return NativeMention(text=string, start=start, end=end, label=label).resolve(text, role)
        stretch = Stretch(start, end, string)
        return mention_at(text, stretch, label, role, fit_offsets(text, [stretch] * bool(string)))

    head = mention("head", offsets.head_start, offsets.head_end)
    tail = mention("tail", offsets.tail_start, offsets.tail_end)
    record.facts.append(Fact(head, relation, tail, score))
