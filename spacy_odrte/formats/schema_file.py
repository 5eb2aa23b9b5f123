"""Reading and writing a schema as YAML or JSON."""

from pathlib import Path

import srsly

from ..data.schema import RelationSchema
from ..errors import UserError
from ..files.paths import kind_of
from ..files.reading import read_text
from ..files.writing import writing
from .fields import field_errors


def read_schema(path: str | Path) -> RelationSchema:
    """Read a schema from a YAML or JSON file."""
    path = Path(path)
    load = srsly.json_loads if kind_of(path) == ".json" else srsly.yaml_loads
    text = read_text(path)
    try:
        value = load(text)
    except ValueError as error:
        raise UserError(
            f"{path}: this is not valid YAML or JSON. Put quotes around a statement that begins "
            f"with {{head}}. {error}"
        ) from error
    if not isinstance(value, dict):
        raise UserError(f'{path}: a schema lists its relations under the key "relations".')
    with field_errors(str(path)):
        return RelationSchema.model_validate(value)


def write_schema(schema: RelationSchema, path: Path) -> None:
    value = schema.to_dict()
    text = (
        srsly.json_dumps(value, indent=2) if kind_of(path) == ".json" else srsly.yaml_dumps(value)
    )
    with writing(path) as stream:
        stream.write(text.encode())
