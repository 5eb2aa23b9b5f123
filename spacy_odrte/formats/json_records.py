"""Reading objects from JSON or JSON Lines, and recognising each one's format."""

import json
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

from ..errors import UserError
from . import casrel, native, spert
from .records import FieldError, Record, field_errors


def read_objects(lines: Iterable[str], name: str) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each object with its place, such as "train.jsonl, line 3". JSON Lines is streamed."""
    for place, value in _read_values(iter(lines), name):
        if not isinstance(value, dict):
            raise UserError(f'{place}: expected an object with a "text", but found {value!r:.60}.')
        yield place, value


def _read_values(lines: Iterator[str], name: str) -> Iterator[tuple[str, Any]]:
    for number, line in enumerate(lines, start=1):
        if line.strip() == "{" or line.lstrip().startswith("["):
            whole = _load("".join(chain([line], lines)), name, number)
            for index, value in enumerate(whole if isinstance(whole, list) else [whole], start=1):
                yield f"{name}, record {index}", value
        elif line.strip():
            yield f"{name}, line {number}", _load(line.rstrip(), name, number)


def _load(source: str, name: str, first_line: int) -> Any:
    try:
        return json.loads(source)
    except json.JSONDecodeError as error:
        raise UserError(
            f"{name}, line {first_line + error.lineno - 1}, column {error.colno}: not valid JSON "
            f"({error.msg}). The file must hold one object a line, or one array of objects."
        ) from error
    except (RecursionError, ValueError) as error:
        raise UserError(f"{name}, line {first_line}: cannot read this JSON ({error}).") from error


def parse_annotated(value: dict[str, Any], place: str) -> Record:
    with field_errors(place):
        if "triples" not in value:
            if "triple_list" in value:
                return casrel.parse(value, place)
            if "tokens" in value and ("relations" in value or "text" not in value):
                return spert.parse(value, place)
            for key in value:
                if key.strip().lower() in ("triples", "triple", "triplets", "triple_list"):
                    raise FieldError(key, 'this is not a known field. Name it "triples".')
        return native.parse(value, place)


def parse_text(value: dict[str, Any], place: str) -> Record:
    """Other keys pass through unchecked, but not SpERT's, whose offsets count tokens."""
    with field_errors(place):
        if "tokens" in value and "text" not in value:
            parsed = spert.parse(value, place)
            return Record(place, parsed.text, fields=parsed.fields)
        return Record(place, native.NativeText.model_validate(value).text, fields=value)
