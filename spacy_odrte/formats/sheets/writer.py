"""Writing a spreadsheet with one triple a row."""

import csv
import io
import json
from collections.abc import Iterable
from itertools import chain
from typing import Any, BinaryIO

from ...data.records import Fact, Record
from ..findings import Findings
from .spreadsheet import guard

WRITTEN = ["id", "head", "relation", "tail", "score", "head_label", "tail_label"]
WRITTEN += ["head_start", "head_end", "tail_start", "tail_end", "text"]
# The last column. It tells a text that has no triple from one that is not annotated yet.
NO_TRIPLES = "no_triples"
_OWN_KEYS = "id", "text", "triples"
# A longer text stands only on its first row, or the file would grow with the square of it.
MAX_REPEATED_TEXT = 2000


def write_tsv(records: Iterable[Record], stream: BinaryIO) -> None:
    write_csv(records, stream, "\t")


def write_csv(records: Iterable[Record], stream: BinaryIO, separator: str = ",") -> None:
    """Write the triples, with the first record's other keys as further columns."""
    records, findings = iter(records), Findings()
    first = next(records, None)
    keys = [key for key in (first.fields if first else ()) if key not in _OWN_KEYS]
    headings = [f"other {key}" if key.lower() in (*WRITTEN, NO_TRIPLES) else key for key in keys]
    text = io.TextIOWrapper(stream, encoding="utf-8", errors="backslashreplace", newline="")
    text.write("\ufeff")  # or Excel would not read the file as UTF-8
    writer = csv.writer(text, delimiter=separator, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(map(_cell, [*WRITTEN, *headings, NO_TRIPLES]))
    for record in chain([first] if first else [], records):
        if record.facts is None:
            findings.add("unwritten_text", record.text, record.place)
            continue
        for key in record.fields.keys() - {*keys, *_OWN_KEYS}:
            findings.add("unwritten_key", key, record.place)
        for entity in record.unrelated_entities:
            findings.add("unwritten_entity", entity.text, record.place)
        shared = list(map(_cell, [record.text, *map(record.fields.get, keys)]))
        shared.append("" if record.facts else "yes")
        for parts in list(map(_parts_of, record.facts)) or [[""] * (len(WRITTEN) - 2)]:
            writer.writerow([*map(_cell, [record.fields.get("id"), *parts]), *shared])
            shared = ["" if len(str(cell)) > MAX_REPEATED_TEXT else cell for cell in shared]
    text.detach()
    findings.log()


def _parts_of(fact: Fact) -> list[Any]:
    head, tail = fact.head, fact.tail
    return [*fact.strings, fact.score, head.label, tail.label, *head[1:3], *tail[1:3]]


def _cell(value: Any) -> str | float:
    if value is None or type(value) in (int, float):
        return "" if value is None else value
    return guard(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))
