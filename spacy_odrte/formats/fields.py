"""Checking the fields of a JSON record, with errors that name the record and the field."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from ..data.records import Mention
from ..errors import UserError

Value = TypeVar("Value")


class Schema(BaseModel):
    """The base of each JSON format's description."""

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


def index_by_id(entities: Iterable[tuple[str, Mention]]) -> dict[str, Mention]:
    index: dict[str, Mention] = {}
    for key, entity in entities:
        if index.setdefault(key, entity) != entity:
            raise FieldError(key, "two entities have this id. Give each its own.")
    return index


@contextmanager
def field_errors(place: str, advice: str = "") -> Iterator[None]:
    """Turn a problem with a field into an error that names the file and record too."""
    try:
        yield
    except FieldError as error:
        raise UserError(f"{place}, {error}{advice}") from error
    except ValidationError as error:
        first = error.errors()[0]
        path = "".join(f"[{p}]" if isinstance(p, int) else f".{p}" for p in first["loc"])[1:]
        if first["type"] == "missing":
            problem = "it is missing. Add it."
        else:
            message = first["msg"].removeprefix("Value error, ")
            problem = f"{message[0].lower()}{message[1:]}, but found {first['input']!r:.60}."
        raise UserError(f"{place}, {FieldError(path, problem)}{advice}") from error
