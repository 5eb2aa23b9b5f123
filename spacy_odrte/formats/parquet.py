"""Parquet: a row is a JSON record, and the triples are a column of structs."""

import base64
import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO

import pyarrow as arrow
from pyarrow import parquet

from ..errors import UserError
from . import native
from .limits import check_expansion
from .records import Record

ROWS_AT_ONCE = 1024
_INTEGER, _TEXT, _JSON = arrow.int64(), arrow.string(), arrow.json_()
_MENTION = arrow.struct({"text": _TEXT, "start": _INTEGER, "end": _INTEGER, "label": _TEXT})
_TRIPLE = {"head": _MENTION, "relation": _TEXT, "tail": _MENTION, "score": arrow.float64()}
_LINKS = dict.fromkeys(native.LINK_KEYS, _INTEGER) | {
    "evidence": arrow.list_(arrow.list_(_INTEGER))
}
TRIPLES = arrow.list_(arrow.struct(_TRIPLE | _LINKS))
_SCALARS = {bool: arrow.bool_(), int: _INTEGER, float: arrow.float64(), str: _TEXT}


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    try:
        with parquet.ParquetFile(path) as file:
            groups = map(file.metadata.row_group, range(file.num_row_groups))
            check_expansion(path.stat().st_size, sum(g.total_byte_size for g in groups), path)
            yield file
    except (arrow.ArrowException, OSError, UnicodeDecodeError) as error:
        raise UserError(f"{path}: this is not a whole Parquet file ({error}).") from error


def _tables(path: Path) -> Iterator[Any]:
    with _opened(path) as file:
        for batch in file.iter_batches(ROWS_AT_ONCE):
            batch.validate(full=True)
            yield arrow.table(batch)


def read_objects(path: Path) -> Iterator[tuple[str, dict[str, Any]]]:
    rows = (row for table in _tables(path) for row in objects_of(table, str(path)))
    return ((f"{path}, row {number}", row) for number, row in enumerate(rows, start=1))


def objects_of(table: Any, name: str) -> list[dict[str, Any]]:
    """The rows as JSON would hold them."""
    keys = _keys_of(table)
    if len(set(keys)) < len(keys):
        raise UserError(f"{name}: two columns have one name. Rename one.")
    try:
        columns = dict(zip(keys, map(_values_of, table.columns), strict=True))
    except (ValueError, OverflowError) as error:
        raise UserError(f"{name}: a column holds a value that cannot be read ({error}).") from error
    if "triples" in columns:
        columns["triples"] = _without_nulls(columns["triples"])
    return [dict(zip(keys, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _keys_of(table: Any) -> list[str]:
    """The column of texts may be named in any letter case."""
    keys = table.column_names
    return keys if "text" in keys else ["text" if k.strip().lower() == "text" else k for k in keys]


def _values_of(column: Any) -> list[Any]:
    if isinstance(column.type, arrow.JsonType):
        return [json.loads(cell or "null") for cell in column.to_pylist()]
    if arrow.types.is_timestamp(column.type):  # Python's have no nanoseconds
        column = column.cast(_TEXT)
    return json.loads(json.dumps(column.to_pylist(), default=_as_text), parse_constant=_as_null)


def _as_text(value: Any) -> str:
    return base64.b64encode(value).decode() if isinstance(value, bytes) else str(value)


def _as_null(_: str) -> None:
    """JSON has no NaN."""


def _without_nulls(value: Any) -> Any:
    """A struct has all its fields, where JSON leaves some out."""
    if isinstance(value, dict):
        return {key: _without_nulls(item) for key, item in value.items() if item is not None}
    return list(map(_without_nulls, value)) if isinstance(value, list) else value


def with_columns(table: Any, rows: Sequence[dict[str, Any]], types: Mapping[str, Any]) -> Any:
    """The table with a column of each of `types`, in place of any of that name."""
    columns = dict(zip(table.column_names, table.columns, strict=True))
    for key, kind in types.items():
        cells = [row.get(key) for row in rows]
        if kind == _JSON:
            cells = [None if cell is None else json.dumps(cell) for cell in cells]
        columns[key] = arrow.array(cells, kind)
    return arrow.table(columns)


def shared_schema(files: Iterable[Path]) -> Any:
    schemas = [arrow.schema([])]
    for path in files:
        with _opened(path) as file:
            own = [field.with_nullable(True) for field in file.schema_arrow]
        try:
            schemas = [arrow.unify_schemas([*schemas, arrow.schema(own)])]
        except arrow.ArrowException as error:
            raise UserError(
                f"{path}: its columns do not fit those of the other files ({error}). "
                "Write JSON Lines, or take the files one at a time."
            ) from error
    return schemas[0]


def write(
    records: Iterable[Record], stream: BinaryIO, sources: Mapping[str, Path] | None = None
) -> None:
    """If the records came from the Parquet files `sources`, their columns keep their types."""
    # The types take a pass of their own.
    records = list(records) if isinstance(records, Iterator) else records
    kept = shared_schema(sources.values() if sources else ()).empty_table()
    types = _column_types(records, leaving={*_keys_of(kept)} - {"triples", "clusters"})
    originals, remaining = _original_rows(sources or {}), iter(records)
    with parquet.ParquetWriter(stream, with_columns(kept, [], types).schema) as writer:
        while batch := list(islice(remaining, ROWS_AT_ONCE)):
            rows = [
                next(row for place, row in originals if record.place.endswith(place))
                for record in (batch if sources else ())
            ]
            table = arrow.concat_tables([kept, *rows], promote_options="default")
            table = with_columns(table.combine_chunks(), list(map(native.to_json, batch)), types)
            writer.write_table(table)


def _original_rows(sources: Mapping[str, Path]) -> Iterator[tuple[str, Any]]:
    """Each with the end of its place, which stays the same if the files' folder moves."""
    for name, path in sources.items():
        rows = (table.slice(i, 1) for table in _tables(path) for i in range(len(table)))
        yield from ((f"{Path(name)}, row {n}", row) for n, row in enumerate(rows, start=1))


def _column_types(records: Iterable[Record], leaving: set[str]) -> dict[str, Any]:
    """A key whose values are nested, or of several types, is a column of JSON."""
    seen = defaultdict(set)
    for record in records:
        for key, value in native.to_json(record).items():
            seen[key].update([] if value is None else [_type_of(value)])
    types = {key: own.pop() if len(own) == 1 else _JSON for key, own in seen.items()}
    types |= {"text": _TEXT, "triples": TRIPLES}
    return {key: kind for key, kind in types.items() if key not in leaving}


def _type_of(value: Any) -> Any:
    try:
        arrow.scalar(value, kind := _SCALARS[type(value)])
    except (KeyError, OverflowError, UnicodeEncodeError):
        return _JSON
    return kind
