"""A spreadsheet with one triple a row."""

import csv
import json
import re
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any, TextIO, cast

from ...data.records import Fact, Mention, Record, Task
from ...errors import UserError, logger
from ..fields import FieldError, Schema, field_errors
from ..findings import Findings
from ..native import NativeMention
from ..offsets import Stretch, fit_offsets, mention_at
from ..placing import place_facts
from ..tools.annotators import is_negative
from .spreadsheet import guard, read_rows, unguard

# Each column's headings, best first, in lower case and without spaces or punctuation.
HEADINGS = {
    "text": ("text", "sentence", "context", "passage"),
    "head": ("head", "subject", "subj", "entity1", "e1", "arg1", "source"),
    "relation": ("relation", "predicate", "relationship", "rel", "label"),
    "tail": ("tail", "object", "obj", "entity2", "e2", "arg2", "target"),
    "score": ("score",),
}
# What may follow a role's heading, in that of its own column and in those of its other parts.
_OF_ENTITY: dict[str, tuple[str, ...]] = {
    "": ("", "text", "name", "entity"),
    "_label": ("label", "type"),
    "_start": ("start", "startchar"),
    "_end": ("end", "endchar"),
}
ENDINGS: dict[str, dict[str, tuple[str, ...]]] = {
    "head": _OF_ENTITY,
    "tail": _OF_ENTITY,
    "relation": {"": ("", "name", "type", "label")},
}
EMPTY_CELLS = {"", "-", "\u2013", "\u2014"}
REQUIRED = "text", "head", "relation", "tail"
NO_HEADER = (
    "this is not JSON, and no row of it has the headings text, head, relation and tail. "
    "Add a header row that names those four columns."
)
WRITTEN = ["id", "head", "relation", "tail", "score", "head_label", "tail_label"]
WRITTEN += ["head_start", "head_end", "tail_start", "tail_end", "text"]
_OWN_KEYS = "id", "text", "triples"
_NATIVE_KEYS = "triples", "entities"
# A longer text stands only on its first row, or the file would grow with the square of it.
MAX_REPEATED_TEXT = 2000


class Numbers(Schema):
    head_start: int | None = None
    head_end: int | None = None
    tail_start: int | None = None
    tail_end: int | None = None
    score: float | None = None


def _roles(columns: Iterable[str]) -> dict[str, str]:
    """The column that plays each role."""
    plain = {re.sub(r"[\W_]", "", column).lower(): column for column in reversed(list(columns))}
    roles: dict[str, str] = {}
    for role, headings in HEADINGS.items():
        parts = ENDINGS.get(role, {"": ("",)})
        heading = next((h for h in headings if any(h + e in plain for e in parts[""])), None)
        for part, endings in parts.items() if heading else ():
            for ending in endings:
                if (name := f"{heading}{ending}") in plain:
                    roles.setdefault(role + part, plain[name])
    return roles


def read(lines: Iterable[str], name: str) -> Iterator[Record]:
    """The rows of one text make one record. One without a text has its id's, or the one above."""
    rows = list(read_rows(lines, name, lambda row: _roles(row).keys() >= {*REQUIRED}, NO_HEADER))
    if not rows:
        return
    roles = _checked_roles(list(dict.fromkeys(key for _, cells in rows for key in cells)), name)
    keeps_spaces = roles.keys() & {"head_start", "tail_start"}
    texts = [unguard(cells[roles["text"]]) for _, cells in rows]
    texts = [text if keeps_spaces and text.strip() else text.strip() for text in texts]
    ids = [cells.get("id", "").strip() for _, cells in rows]
    by_id = {row_id: text for row_id, text in zip(ids, texts, strict=True) if row_id and text}
    records: dict[str, Record] = {}
    text = ""
    for (place, cells), own_text, row_id in zip(rows, texts, ids, strict=True):
        others = {unguard(column): unguard(cell) for column, cell in cells.items()}
        own = {role: others.pop(column).strip() for role, column in roles.items()}
        own = {role: cell for role, cell in own.items() if cell}
        if all(
            own.get(role, "") in EMPTY_CELLS for role in ("head", "relation", "tail", "head_start")
        ):
            own = {role: cell for role, cell in own.items() if cell not in EMPTY_CELLS}
        if not own:
            continue
        if not (text := own_text or by_id.get(row_id, text)):
            raise UserError(f"{place}: the row has no text, and none is above it. Fill it in.")
        record = records.setdefault(text, Record(place, text, [], task=Task((name, text), "")))
        for column, cell in others.items():
            key = f"other {column}" if column in _NATIVE_KEYS else column
            if cell.strip() and record.fields.setdefault(key, cell) != cell:
                record.notes.append(("differing_cell", {column: cell}, place))
        with field_errors(place):
            cast(list, record.facts).extend(_facts_of(own, text))
    for record in records.values():
        record.occurrences = place_facts(record.text, record.facts or [], [])
        yield record


def _checked_roles(columns: list[str], name: str) -> dict[str, str]:
    roles = _roles(columns)
    taken = {column.lower() for column in roles.values()}
    for column in columns:
        # A repeated heading has its column's number in front.
        if (
            heading := re.sub(r"^#\d+", "", column)
        ).lower() in taken and column not in roles.values():
            raise UserError(f"{name}: two columns are headed {heading!r}. Put one triple in a row.")
    if others := [f"{roles[role]!r} as {role}" for role in REQUIRED if roles[role].lower() != role]:
        logger.info("%s: reading the column %s.", name, ", ".join(others))
    return roles


def _facts_of(cells: dict[str, str], text: str) -> list[Fact]:
    """`cells` are those that hold something."""
    relation = cells.get("relation", "")
    if cells.keys() <= {"text", "relation"} and (not relation or is_negative(relation)):
        return []
    if "score" in cells:
        cells["score"] = cells["score"].replace(",", ".")
    numbers = Numbers.model_validate(cells)

    def mention(role: str, start: int | None, end: int | None) -> Mention:
        string, label = cells.get(role), cells.get(f"{role}_label")
        if string is None and start is None:
            raise FieldError(role, "it is empty. Fill in head, relation and tail, or none of them.")
        if start is None or end is None:
            return NativeMention(text=string, start=start, end=end, label=label).resolve(text, role)
        stretch = Stretch(start, end, string)
        return mention_at(text, stretch, label, role, fit_offsets(text, [stretch] * bool(string)))

    head = mention("head", numbers.head_start, numbers.head_end)
    return [
        Fact(head, relation, mention("tail", numbers.tail_start, numbers.tail_end), numbers.score)
    ]


def write(records: Iterable[Record], stream: TextIO, separator: str = ",") -> None:
    """The first record's other keys become further columns."""
    records, findings = iter(records), Findings()
    first = next(records, None)
    keys = [key for key in (first.fields if first else ()) if key not in _OWN_KEYS]
    headings = [f"other {key}" if key.lower() in WRITTEN else key for key in keys]
    writer = csv.writer(stream, delimiter=separator, quoting=csv.QUOTE_NONNUMERIC)
    stream.write("\ufeff")  # or Excel would not read the file as UTF-8
    writer.writerow(map(_cell, WRITTEN + headings))
    for record in chain([first] if first else [], records):
        if record.facts is None:
            findings.add("unwritten_text", record.text, record.place)
            continue
        for key in record.fields.keys() - {*keys, *_OWN_KEYS}:
            findings.add("unwritten_key", key, record.place)
        for entity in record.unrelated_entities:
            findings.add("unwritten_entity", entity.text, record.place)
        shared = list(map(_cell, [record.text, *map(record.fields.get, keys)]))
        later = ["" if len(str(cell)) > MAX_REPEATED_TEXT else cell for cell in shared]
        for i, parts in enumerate(
            list(map(_parts_of, record.facts)) or [[""] * (len(WRITTEN) - 2)]
        ):
            writer.writerow(
                [*map(_cell, [record.fields.get("id"), *parts]), *(later if i else shared)]
            )
    findings.log()


def _parts_of(fact: Fact) -> list[Any]:
    head, _, tail, score = fact[:4]
    return [
        *fact.strings,
        score,
        head.label,
        tail.label,
        head.start,
        head.end,
        tail.start,
        tail.end,
    ]


def _cell(value: Any) -> str | float:
    if value is None or type(value) in (int, float):
        return "" if value is None else value
    return guard(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))
