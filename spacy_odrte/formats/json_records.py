"""Reading objects from JSON or JSON Lines, and recognising each one's format."""

import json
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, groupby
from typing import Any

from ..data.records import Record
from ..errors import ErrorHandler, UserError, stop, tolerating
from ..files.reading import check_utf8, whole_text
from . import native
from .fields import FieldError, field_errors
from .research import casrel, docred, duie, dygie, spert, tplinker
from .tools import doccano, label_studio, prodigy
from .tools.annotators import leave_out_negatives

Objects = Iterable[tuple[str, dict[str, Any]]]

PARSERS: dict[str, Callable[[dict[str, Any], str], Record]] = {
    "native": native.parse,
    "prodigy": prodigy.parse,
    "label-studio": label_studio.parse,
    "doccano": doccano.parse,
    "tplinker": tplinker.parse,
    "casrel": casrel.parse,
    "spert": spert.parse,
    "dygie": dygie.parse,
    "duie": duie.parse,
    "docred": docred.parse,
}
# Keys that settle the format.
_MARKS = {
    "triples": "native",
    "triple_list": "casrel",
    "relation_list": "tplinker",
    "spo_list": "duie",
    "vertexSet": "docred",
    "_input_hash": "prodigy",
}
_MISSPELT = {"triples", "triple", "triplets", "triple_list"}


def read_objects(lines: Iterable[str], name: str, on_error: ErrorHandler = stop) -> Objects:
    """Each object with its place, such as "train.jsonl, line 3". JSON Lines is streamed."""
    for place, value in _read_values(iter(lines), name, on_error):
        if isinstance(value, dict):
            yield place, value
        else:
            on_error(
                UserError(f'{place}: expected an object with a "text", but found {value!r:.60}.')
            )


def _read_values(
    lines: Iterator[str], name: str, on_error: ErrorHandler
) -> Iterator[tuple[str, Any]]:
    filled = ((number, line) for number, line in enumerate(lines, start=1) if not line.isspace())
    for count, (number, line) in enumerate(filled):
        if count == 0 and (line.strip() == "{" or line.lstrip().startswith("[")):
            whole = _load(whole_text(chain([line], lines), name), name, number)
            for index, value in enumerate(whole if isinstance(whole, list) else [whole], start=1):
                yield f"{name}, record {index}", value
            return
        place = f"{name}, line {number}"
        with tolerating(on_error):
            yield place, _load(check_utf8(line.rstrip(), place), name, number)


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


def recognise(value: dict[str, Any]) -> str:
    for key, format in _MARKS.items():
        if key in value:
            return format
    has_text, has_relations = "text" in value, "relations" in value
    if "data" in value and (value.keys() & {"annotations", "completions"} or not has_text):
        return "label-studio"
    if has_text and has_relations:
        first = _first_of(value["relations"])
        if value.keys() & {"answer", "spans"} or first.keys() & {"child", "child_span"}:
            return "prodigy"
        if "from_id" in first or "start_offset" in _first_of(value.get("entities")):
            return "doccano"
        if _first_of(value.get("tokens")):
            return "prodigy"
    if has_relations or not has_text:
        for key, format in (("sentences", "dygie"), ("sents", "docred"), ("tokens", "spert")):
            if key in value:
                return format
    return "doccano" if has_relations else "native"


def _first_of(items: Any) -> dict[str, Any]:
    return items[0] if isinstance(items, list) and items and isinstance(items[0], dict) else {}


def parse_annotated(value: dict[str, Any], place: str, format: str | None = None) -> Record:
    recognised = format or recognise(value)
    if recognised == "native":
        with field_errors(place):
            return _parse_native(value, place)
    advice = "" if format else f" The record was read as {recognised}; --from names another format."
    with field_errors(place, advice):
        return leave_out_negatives(PARSERS[recognised](value, place))


def _parse_native(value: dict[str, Any], place: str) -> Record:
    for key in value if "triples" not in value else ():
        if key.strip().lower() in _MISSPELT:
            raise FieldError(key, 'this is not a known field. Name it "triples".')
    is_doccanos = "start_offset" in _first_of(value.get("entities")) and "relations" in value
    if is_doccanos or (isinstance(tweet := value.get("entities"), dict) and "text" not in tweet):
        # Another tool's key, which passes through.
        record = native.parse(value | {"entities": None}, place)
        record.fields["entities"] = value["entities"]
        return record
    return native.parse(value, place)


def read_annotated(objects: Objects, format: str | None) -> Iterator[Record]:
    """Label Studio's tasks are read together, at the end."""
    tasks = []
    for place, value in objects:
        if (format or recognise(value)) == "label-studio":
            tasks.append((place, value))
        else:
            yield parse_annotated(value, place, format)
    yield from map(leave_out_negatives, label_studio.parse_all(tasks))


def read_texts(objects: Objects, on_error: ErrorHandler = stop) -> Iterator[Record]:
    """Other keys pass through unchecked, unless the text has to be put together from them."""
    for is_studio, run in groupby(objects, lambda each: _is_studio_task(each[1])):
        if is_studio:
            yield from map(Record.unannotated, label_studio.parse_all(list(run)))
            continue
        for place, value in run:
            with tolerating(on_error), field_errors(place):
                if "text" in value:
                    yield Record(place, native.NativeText.model_validate(value).text, fields=value)
                else:
                    yield parse_annotated(value, place).unannotated()


def _is_studio_task(value: dict[str, Any]) -> bool:
    return "text" not in value and "id" in value and isinstance(value.get("data"), dict)
