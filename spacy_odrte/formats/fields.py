"""Checking the fields of a JSON record, with errors that name the record and the field."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from ..data.records import Mention, Record
from ..errors import UserError

Value = TypeVar("Value")
Model = TypeVar("Model", bound=BaseModel)


class Schema(BaseModel):
    """The base class of the models that describe each JSON layout."""

    model_config = ConfigDict(coerce_numbers_to_str=True, allow_inf_nan=False)

    @classmethod
    def other_keys(cls, value: dict[str, Any]) -> dict[str, Any]:
        return {key: item for key, item in value.items() if key not in cls.model_fields}


class FieldError(Exception):
    def __init__(self, field: str, problem: str) -> None:
        super().__init__(f'field "{field}": {problem}')


def look_up(entities: Mapping[Any, Value], key: object, field: str) -> Value:
    if key not in entities:
        raise FieldError(field, f"there is no entity {key!r}. Correct or remove the relation.")
    return entities[key]


def add_entity(entities: dict[str, Mention], key: str, entity: Mention) -> None:
    if entities.setdefault(key, entity) != entity:
        raise FieldError(key, "two entities have this id. Give each its own.")


def file_of(place: str) -> str:
    """Return the file in a place such as "a.jsonl, line 3"."""
    return place.rpartition(", ")[0]


@contextmanager
def field_errors(place: str, advice: str = "") -> Iterator[None]:
    """Turn a problem with a field into an error that names the file and record too."""
    try:
        yield
    except (FieldError, ValidationError) as error:
        raise UserError(f"{place}, {_describe(error)}{advice}") from error


@contextmanager
def leaving_out(record: Record, kind: str, field: str = "", place: str = "") -> Iterator[None]:
    """Turn a problem with one annotation into a note, so that the others are still read."""
    try:
        yield
    except (FieldError, ValidationError) as error:
        record.note(kind, _describe(error, field), place)


def each_valid(
    record: Record, kind: str, schema: type[Model], items: Iterable[Any], field: str
) -> dict[str, Model]:
    """Validate a list's items, leaving out the bad ones. The keys are fields, as in "spans[2]"."""
    valid = {}
    for i, item in enumerate(items):
        with leaving_out(record, kind, f"{field}[{i}]"):
            valid[f"{field}[{i}]"] = schema.model_validate(item)
    return valid


def _describe(error: FieldError | ValidationError, parent: str = "") -> str:
    if isinstance(error, FieldError):
        return str(error)
    first = error.errors()[0]
    path = parent + "".join(f"[{p}]" if isinstance(p, int) else f".{p}" for p in first["loc"])
    message = first["msg"].removeprefix("Value error, ")
    problem = f"{message[0].lower()}{message[1:]}, but found {first['input']!r:.60}."
    if first["type"] == "missing":
        problem = "it is missing. Add it."
    return str(FieldError(path.removeprefix("."), problem))
