"""Reading JSON and JSON Lines, and turning objects of any layout into records."""

import json
from collections.abc import Iterable, Iterator
from itertools import chain, groupby
from typing import Any

from ..data.records import Record
from ..errors import ErrorHandler, UserError, stop, tolerating
from ..files.reading import check_decoded, whole_text
from . import native
from .fields import field_errors
from .input_file import InputFile
from .negatives import leave_out_negatives
from .options import DEFAULT_OPTIONS, ReadOptions
from .registry import LAYOUTS, recognise
from .sheets import columns, reader
from .tools import label_studio

# Each object comes with its place, such as "train.jsonl, line 3".
Objects = Iterable[tuple[str, dict[str, Any]]]


def read(file: InputFile) -> Iterator[Record]:
    return records_of(_read_objects(file), file)


def read_texts(file: InputFile) -> Iterator[Record]:
    return texts_of(_read_objects(file), file.options, file.on_error)


def _read_objects(file: InputFile) -> Objects:
    for place, value in _read_values(file.lines, file.name, file.on_error):
        if isinstance(value, dict):
            yield place, value
        else:
            problem = f'expected an object with a "text", but found {value!r:.60}.'
            file.on_error(UserError(f"{place}: {problem}"))


def _read_values(
    lines: Iterator[str], name: str, on_error: ErrorHandler
) -> Iterator[tuple[str, Any]]:
    """Stream JSON Lines, or load a file that is one array or one indented object."""
    filled = ((number, line) for number, line in enumerate(lines, start=1) if not line.isspace())
    for count, (number, line) in enumerate(filled):
        if count == 0 and (line.strip() == "{" or line.lstrip().startswith("[")):
            whole = _load(whole_text(chain([line], lines), name), name, number)
            for index, value in enumerate(whole if isinstance(whole, list) else [whole], start=1):
                yield f"{name}, record {index}", value
            return
        place = f"{name}, line {number}"
        with tolerating(on_error):
            # Files that were joined end to end each keep their byte order mark.
            yield place, _load(check_decoded(line.rstrip().lstrip("\ufeff"), place), name, number)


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


def records_of(objects: Objects, file: InputFile) -> Iterator[Record]:
    """Parse objects into records. Label Studio's tasks and rows of triples are yielded last."""
    options, tasks, rows = file.options, [], []
    for place, given in objects:
        value = _with_text(given, options)
        layout = options.format or recognise(value)
        if "text" not in value:
            _refuse_export_without_relations(value, place)
        if layout == "label-studio":
            tasks.append((place, value))
        elif (
            layout == "native" and "triples" not in value and columns.is_triple_row(given, options)
        ):
            rows.append((place, given))
        else:
            yield parse_annotated(value, place, options.format)
    yield from map(leave_out_negatives, label_studio.parse_all(tasks, options.merge))
    yield from reader.read_objects(rows, file.name, options)


def parse_annotated(value: dict[str, Any], place: str, format: str | None = None) -> Record:
    layout = format or recognise(value)
    is_guess = not format and layout != "native"
    advice = f" The record was read as {layout}; --from names another format." * is_guess
    with field_errors(place, advice):
        record = LAYOUTS[layout].parse(value, place)
    return record if layout == "native" else leave_out_negatives(record)


def _refuse_export_without_relations(value: dict[str, Any], place: str) -> None:
    if {"annotation_id", "annotator"} <= value.keys():
        raise UserError(
            f"{place}: this is Label Studio's JSON-MIN export, which holds no relations. Export "
            "the project again as JSON."
        )
    if isinstance(value.get("data"), str) and isinstance(value.get("label"), list):
        raise UserError(
            f"{place}: this doccano export holds no relations. Create the project with "
            '"Use relation labeling", and export it as JSONL.'
        )


def _with_text(value: dict[str, Any], options: ReadOptions) -> dict[str, Any]:
    """Copy the key that the user named as the text to "text"."""
    key = columns.named_text(value, options)
    return value if key is None else value | {"text": value[key]}


def texts_of(
    objects: Objects, options: ReadOptions = DEFAULT_OPTIONS, on_error: ErrorHandler = stop
) -> Iterator[Record]:
    """Read the objects' texts. The other keys of an object with a "text" pass through unchecked."""
    objects = ((place, _with_text(value, options)) for place, value in objects)
    for is_studio, run in groupby(objects, lambda each: _is_studio_task(each[1])):
        if is_studio:
            yield from map(Record.unannotated, label_studio.parse_all(run))
            continue
        for place, value in run:
            with tolerating(on_error), field_errors(place):
                if "text" in value:
                    yield Record(place, native.NativeText.model_validate(value).text, fields=value)
                else:
                    yield parse_annotated(value, place).unannotated()


def _is_studio_task(value: dict[str, Any]) -> bool:
    return "text" not in value and "id" in value and isinstance(value.get("data"), dict)
