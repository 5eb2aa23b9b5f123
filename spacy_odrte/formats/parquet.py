"""Parquet: a row is a JSON record, and the triples are a column of structs."""

import base64
import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from itertools import chain, count, groupby, islice
from pathlib import Path
from typing import Any, BinaryIO

import pyarrow as arrow
from pyarrow import parquet

from ..data.records import Record
from ..errors import ErrorHandler, UserError, stop
from ..files.limits import check_expansion
from . import native

ROWS_AT_ONCE = 1024
UNREADABLE = "a value cannot be read, such as text that is not UTF-8. Correct it."
# By default a whole file is buffered, and Spark's times wrap round outside 1677 to 2262.
_READING = {"pre_buffer": False, "buffer_size": 1 << 20, "coerce_int96_timestamp_unit": "us"}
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
        with parquet.ParquetFile(path, **_READING) as file:
            groups = map(file.metadata.row_group, range(file.num_row_groups))
            check_expansion(path.stat().st_size, sum(g.total_byte_size for g in groups), path)
            yield file
    except (arrow.ArrowException, OSError, UnicodeDecodeError) as error:
        raise UserError(f"{path}: this is not a whole Parquet file ({error}).") from error


def _tables(path: Path) -> Iterator[Any]:
    with _opened(path) as file:
        yield from map(arrow.table, file.iter_batches(ROWS_AT_ONCE))


def _places(path: Path) -> Iterator[str]:
    return (f"{path}, row {number}" for number in count(1))


def read_objects(path: Path, on_error: ErrorHandler = stop) -> Iterator[tuple[str, dict[str, Any]]]:
    rows = chain.from_iterable(objects_of(table, str(path)) for table in _tables(path))
    for place, row in zip(_places(path), rows, strict=False):
        if row is None:
            on_error(UserError(f"{place}: {UNREADABLE}"))
        else:
            yield place, row


def objects_of(table: Any, name: str) -> Sequence[dict[str, Any] | None]:
    """The rows as JSON would hold them, with None for each that cannot be read."""
    keys = _keys_of(table)
    if len(set(keys)) < len(keys):
        raise UserError(f"{name}: two columns have one name. Rename one.")
    try:
        table.validate(full=True)
        columns = dict(zip(keys, map(_values_of, table.columns), strict=True))
    except (ValueError, OverflowError):
        if len(table) <= 1:
            return [None] * len(table)
        return [objects_of(table.slice(i, 1), name)[0] for i in range(len(table))]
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
    return arrow.table(columns, metadata=table.schema.metadata)


def shared_schema(files: Iterable[Path]) -> Any:
    """With the first file's metadata. A file that cannot be opened is reported in reading."""
    schemas: list[Any] = []
    for path in files:
        with _fitting(path):
            with suppress(UserError), _opened(path) as file:
                schemas.append(_widened(file.schema_arrow))
            schemas = schemas and [arrow.unify_schemas(schemas, promote_options="permissive")]
    return schemas[0] if schemas else arrow.schema([])


def check_fit(files: Sequence[Path]) -> None:
    """A shared type may not hold every value, as a float cannot a large integer."""
    empty = shared_schema(files).empty_table()
    for path in files:
        with _fitting(path), suppress(UserError):
            for table in _tables(path):
                arrow.concat_tables([empty, table], promote_options="permissive")


@contextmanager
def _fitting(path: Path) -> Iterator[None]:
    try:
        yield
    except arrow.ArrowException as error:
        raise UserError(
            f"{path}: its columns do not fit those of the other files ({error}). "
            "Write JSON Lines, or take the files one at a time."
        ) from error


def _widened(schema: Any) -> Any:
    """Other files may lack a column, or add to its categories."""
    types = [
        arrow.dictionary(arrow.int32(), kind.value_type, kind.ordered)
        if arrow.types.is_dictionary(kind)
        else kind
        for kind in schema.types
    ]
    return arrow.schema(zip(schema.names, types, strict=True), schema.metadata)


def write(
    records: Iterable[Record],
    stream: BinaryIO,
    sources: Sequence[Path] = (),
    replaced: Iterable[str] = (),
) -> None:
    """Records that came from the Parquet `sources` keep their columns, but for those `replaced`."""
    # The types take a pass of their own.
    records = list(records) if isinstance(records, Iterator) else records
    kept = shared_schema(sources).empty_table()
    types = _column_types(records, leaving={*_keys_of(kept)} - {*replaced})
    originals, remaining = _original_rows(sources), iter(records)
    with parquet.ParquetWriter(stream, with_columns(kept, [], types).schema) as writer:
        while batch := list(islice(remaining, ROWS_AT_ONCE)):
            rows = [
                next(row for place, row in originals if place == record.place)
                for record in (batch if sources else ())
            ]
            table = arrow.concat_tables([kept, *_slices(rows)], promote_options="permissive")
            table = with_columns(table.combine_chunks(), list(map(native.to_json, batch)), types)
            writer.write_table(table)


def _original_rows(sources: Iterable[Path]) -> Iterator[tuple[str, Any]]:
    for path in sources:
        rows = ((table, i) for table in _tables(path) for i in range(len(table)))
        with suppress(UserError):  # reading stopped there too
            yield from zip(_places(path), rows, strict=False)


def _slices(rows: Iterable[tuple[Any, int]]) -> Iterator[Any]:
    """Adjacent rows stay together, since joining each slice copies all its categories."""
    for _, run in groupby(enumerate(rows), lambda item: (id(item[1][0]), item[1][1] - item[0])):
        (_, (table, start)), *others = run
        yield table.slice(start, 1 + len(others))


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
