"""brat's standoff format: each `.txt` file has an `.ann` file with one annotation a line."""

import re
from itertools import pairwise, permutations
from pathlib import Path
from typing import NamedTuple

from ...data.records import Fact, Mention, Record, Task
from ...errors import UserError
from ...files.reading import check_utf8, reading, whole_text
from ..fields import field_errors, index_by_id, look_up
from ..offsets import USUAL_UNITS, Stretch, Units, fit_offsets, mention_at

SUFFIX = ".ann"
# By the first character of the id. Editors turn tabs into spaces, so either will do.
_LINES = {
    "T": re.compile(r"(\S+)\s+(\S+)\s+(\d{1,15} \d{1,15}(?:;\d{1,15} \d{1,15})*)(?:\s(.*))?"),
    "R": re.compile(r"(\S+)\s+(\S+)\s+([^\s:]+):(\S+)\s+([^\s:]+):(\S+)(?:\t.*)?"),
    "E": re.compile(r"(\S+)\s+[^\s:]+:(\S+).*"),
    "*": re.compile(r"\*\s+(\S+)\s+(\S.*)"),
    **dict.fromkeys("AMN#", re.compile(r"\S+\s.*")),
}
_UNITS = [*USUAL_UNITS, *(Units(utf16, short, shift=1) for utf16, short, _ in USUAL_UNITS)]


class Line(NamedTuple):
    place: str
    text: str
    parts: tuple[str, ...]


def read_document(path: Path, document_id: str) -> Record:
    text_path = path.with_suffix(".txt")
    if not text_path.is_file():
        raise UserError(f"{path}: its text, {text_path.name}, is missing. Put it beside this file.")
    with reading(text_path) as stream:
        text = whole_text(stream, str(text_path))
    task = Task((path.name, text), str(path.parent), lists_untouched=True)
    record = Record(str(path), text, fields={"id": document_id}, task=task)
    lines = _read_lines(path)
    mentions = _read_entities(lines["T"], record)
    record.entities, record.facts = [*mentions.values()], []

    def named(name: str, line: Line) -> Mention:
        with field_errors(line.place):
            return look_up(mentions, name, line.text.split()[0])

    # A relation may name an event, which its trigger stands for.
    mentions |= {line.parts[0]: named(line.parts[1], line) for line in lines["E"]}
    for line in lines["R"]:
        _, label, head_role, head, tail_role, tail = line.parts
        if (head_role.lower(), tail_role.lower()) == ("arg2", "arg1"):
            head, tail = tail, head
        record.facts.append(Fact(named(head, line), label, named(tail, line)))
    for line in lines["*"]:  # a symmetric and transitive relation
        members = [named(name, line) for name in line.parts[1].split()]
        record.facts += [Fact(head, line.parts[0], tail) for head, tail in permutations(members, 2)]
    record.notes += [("event", line.text) for line in lines["E"]]
    record.notes += [("attribute", line.text) for kind in "AMN#" for line in lines[kind]]
    return record


def _read_lines(path: Path) -> dict[str, list[Line]]:
    lines: dict[str, list[Line]] = {kind: [] for kind in _LINES}
    with reading(path) as stream:
        for number, line in enumerate(map(str.strip, stream), start=1):
            if not line:
                continue
            place = f"{path}, line {number}"
            check_utf8(line, place)
            if not (match := line[0] in _LINES and _LINES[line[0]].fullmatch(line)):
                raise UserError(f"{place}: {line!r:.80} is not a brat annotation. Correct it.")
            lines[line[0]].append(Line(place, line, match.groups()))
    return lines


def _read_entities(lines: list[Line], record: Record) -> dict[str, Mention]:
    text = record.text
    fragments = [
        sorted((int(start), int(end)) for start, end in re.findall(r"(\d+) (\d+)", line.parts[2]))
        for line in lines
    ]
    # A discontinuous entity's quotation leaves out the gaps, so it is compared only below.
    stretches = [
        Stretch(own[0][0], own[-1][1], line.parts[3] if len(own) == 1 else None)
        for line, own in zip(lines, fragments, strict=True)
    ]
    convert = fit_offsets(text, stretches, _UNITS)
    mentions = []
    for line, own, stretch in zip(lines, fragments, stretches, strict=True):
        name, label, _, quoted = line.parts
        with field_errors(line.place):
            mentions.append((name, mention_at(text, stretch, label, name, convert)))
        words = [word for a, b in own for word in text[convert(a) : convert(b)].split()]
        if len(own) > 1 and quoted and sorted(words) != sorted(quoted.split()):
            raise UserError(f"{line.place}: the text there is {' '.join(words)!r}, not {quoted!r}.")
        if any(text[convert(a) : convert(b)].strip() for (_, a), (b, _) in pairwise(own)):
            record.notes.append(("discontinuous", quoted))
    with field_errors(record.place):
        return index_by_id(mentions)
