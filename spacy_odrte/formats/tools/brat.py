"""brat's standoff format: each `.txt` file has an `.ann` file with one annotation a line."""

import re
from collections.abc import Iterator
from itertools import pairwise, permutations
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from ...data.records import Fact, Mention, Record, Task
from ...errors import UserError
from ...files.reading import check_decoded, read_lines, read_text
from ..fields import FieldError, add_entity, leaving_out, look_up
from ..input_file import InputFile
from ..negatives import leave_out_negatives
from ..offsets import USUAL_UNITS, Stretch, Units, fit_offsets, mention_at

# The pattern of a line, by the first character of its id. Editors may turn tabs into spaces.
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


def read(file: InputFile) -> Iterator[Record]:
    """Read one document, given either of its two files."""
    path = file.path.with_suffix(".ann") if file.path.suffix == ".txt" else file.path
    if not (text_path := path.with_suffix(".txt")).is_file():
        raise UserError(f"{path}: its text, {text_path.name}, is missing. Put it beside this file.")
    text, facts = read_text(text_path), list[Fact]()
    fields = {"id": str(PurePosixPath(file.text_id or path.name).with_suffix(".txt"))}
    task = Task((path.name, text), str(path.parent), lists_untouched=True)
    record = Record(str(path), text, facts, fields=fields, task=task)
    lines = _read_lines(path, record)
    mentions = _read_entities(lines["T"], record)
    record.entities = [*mentions.values()]

    def named(name: str, line: Line) -> Mention:
        return look_up(mentions, name, line.text.split()[0])

    # A relation may name an event, which its trigger stands for.
    for line in lines["E"]:
        with leaving_out(record, "bad_entity", place=line.place):
            mentions[line.parts[0]] = named(line.parts[1], line)
    for line in lines["R"]:
        _, label, head_role, head, tail_role, tail = line.parts
        if (head_role.lower(), tail_role.lower()) == ("arg2", "arg1"):
            head, tail = tail, head
        with leaving_out(record, "bad_relation", place=line.place):
            facts.append(Fact(named(head, line), label, named(tail, line)))
    for line in lines["*"]:  # a symmetric and transitive relation
        with leaving_out(record, "bad_relation", place=line.place):
            members = [named(name, line) for name in line.parts[1].split()]
            facts += [Fact(head, line.parts[0], tail) for head, tail in permutations(members, 2)]
    record.note_each("event", (line.text for line in lines["E"]))
    record.note_each("attribute", (line.text for kind in "AMN#" for line in lines[kind]))
    yield leave_out_negatives(record)


def _read_lines(path: Path, record: Record) -> dict[str, list[Line]]:
    lines: dict[str, list[Line]] = {kind: [] for kind in _LINES}
    for number, line in enumerate(map(str.strip, read_lines(path)), start=1):
        if not check_decoded(line, place := f"{path}, line {number}"):
            continue
        if match := line[0] in _LINES and _LINES[line[0]].fullmatch(line):
            lines[line[0]].append(Line(place, line, match.groups()))
        else:
            kind = "bad_relation" if line[0] in "R*" else "bad_entity"
            record.note(kind, f"{line!r:.80} is not a brat annotation. Correct it.", place)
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
    mentions: dict[str, Mention] = {}
    for line, own, stretch in zip(lines, fragments, stretches, strict=True):
        name, label, _, quoted = line.parts
        words = [word for a, b in own for word in text[convert(a) : convert(b)].split()]
        with leaving_out(record, "bad_entity", place=line.place):
            if len(own) > 1 and quoted and sorted(words) != sorted(quoted.split()):
                raise FieldError(name, f"the text there is {' '.join(words)!r}, not {quoted!r}.")
            add_entity(mentions, name, mention_at(text, stretch, label, name, convert))
            if any(text[convert(a) : convert(b)].strip() for (_, a), (b, _) in pairwise(own)):
                record.note("discontinuous", quoted)
    return mentions
