"""Parquet: a row is a JSON record, and the triples are a column of structs."""

import base64
import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from itertools import chain, count, islice
from pathlib import Path
from typing import Any, BinaryIO

from ..data.records import Record
from ..errors import UserError, require
from ..files.limits import check_expansion
from . import json_records, native
from .input_file import InputFile
from .options import DEFAULT_OPTIONS, ReadOptions
from .sheets.columns import text_columns

arrow = require("pyarrow", "parquet")
parquet = require("pyarrow.parquet", "parquet")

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


def read(file: InputFile) -> Iterator[Record]:
    return json_records.records_of(_read_objects(file), file)


def read_texts(file: InputFile) -> Iterator[Record]:
    return json_records.texts_of(_read_objects(file), file.options, file.on_error)


def _read_objects(file: InputFile) -> json_records.Objects:
    rows = chain.from_iterable(objects_of(t, file.name, file.options) for t in _tables(file.path))
    for place, row in zip(_places(file.path), rows, strict=False):
        if row is None:
            file.on_error(UserError(f"{place}: {UNREADABLE}"))
        else:
            yield place, row


def objects_of(
    table: Any, name: str, options: ReadOptions = DEFAULT_OPTIONS
) -> Sequence[dict[str, Any] | None]:
    """Return the rows as JSON would hold them, with None for a row that cannot be read."""
    keys = _keys_of(table)
    if len(set(keys)) < len(keys):
        raise UserError(f"{name}: two columns have one name. Rename one.")
    try:
        table.validate(full=True)
        texts = text_columns(keys, options)
        columns = {key: _values_of(table[i], is_text=key in texts) for i, key in enumerate(keys)}
    except (ValueError, OverflowError):
        if len(table) <= 1:
            return [None] * len(table)
        return [objects_of(table.slice(i, 1), name, options)[0] for i in range(len(table))]
    if "triples" in columns:
        columns["triples"] = _without_nulls(columns["triples"])
    return [dict(zip(keys, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _keys_of(table: Any) -> list[str]:
    """Return the column names, with a "text" in any letter case put in lower case."""
    keys = table.column_names
    return keys if "text" in keys else ["text" if k.strip().lower() == "text" else k for k in keys]


def _values_of(column: Any, *, is_text: bool) -> list[Any]:
    if isinstance(column.type, arrow.JsonType):
        return [json.loads(cell or "null") for cell in column.to_pylist()]
    if arrow.types.is_timestamp(column.type):  # Python's times have no nanoseconds
        column = column.cast(_TEXT)
    cells = column.to_pylist()
    if is_text:  # Hive and Impala store text as plain bytes
        cells = [cell.decode() if isinstance(cell, bytes) else cell for cell in cells]
    # JSON has no NaN or infinity, so those become null.
    return json.loads(json.dumps(cells, default=_as_text), parse_constant=lambda _: None)


def _as_text(value: Any) -> str:
    return base64.b64encode(value).decode() if isinstance(value, bytes) else str(value)


def _without_nulls(value: Any) -> Any:
    """Drop the null fields of structs, which stand for keys that JSON would leave out."""
    if isinstance(value, dict):
        return {key: _without_nulls(item) for key, item in value.items() if item is not None}
    return list(map(_without_nulls, value)) if isinstance(value, list) else value


def with_columns(table: Any, rows: Sequence[dict[str, Any]], types: Mapping[str, Any]) -> Any:
    """Add a column from `rows` for each of `types`, replacing any column of that name."""
    columns = dict(zip(table.column_names, table.columns, strict=True))
    for key, kind in types.items():
        cells = [row.get(key) for row in rows]
        if kind == _JSON:
            cells = [None if cell is None else json.dumps(cell) for cell in cells]
        columns[key] = arrow.array(cells, kind)
    return arrow.table(columns, metadata=table.schema.metadata)


def _shared_schema(files: Iterable[Path]) -> Any:
    """Return a schema that fits all the readable files, with the first file's metadata."""
    schemas: list[Any] = []
    for path in files:
        with _fitting(path):
            with suppress(UserError), _opened(path) as file:
                schemas.append(_widened(file.schema_arrow))
            schemas = schemas and [arrow.unify_schemas(schemas, promote_options="permissive")]
    return schemas[0] if schemas else arrow.schema([])


def copying_writer(files: Sequence[Path], replaced: Iterable[str]) -> Callable[..., None]:
    """Return a writer that copies the columns of `files`, apart from the `replaced` ones.

    This checks every value now, before any work is done: the type that the files share may not
    hold them all, as a float cannot hold a large integer.
    """
    empty = _shared_schema(files).empty_table()
    for path in files:
        with _fitting(path), suppress(UserError):
            for table in _tables(path):
                arrow.concat_tables([empty, table], promote_options="permissive")
    return partial(write, sources=files, replaced=replaced)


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
    """Make every column nullable and leave room for more categories, for other files' sake."""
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
    """Write the records. Those read from `sources` keep their columns, except the `replaced`."""
    # The records are read twice, first to find the columns' types.
    records = list(records) if isinstance(records, Iterator) else records
    kept = _shared_schema(sources).empty_table()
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


def _slices(rows: Iterable[tuple[Any, int]]) -> list[Any]:
    """Cut rows from their tables in as few slices as possible, since each copies its categories."""
    runs: list[tuple[Any, int, int]] = []
    for table, index in rows:
        continues = runs and runs[-1][0] is table and runs[-1][2] == index
        runs.append((table, runs.pop()[1] if continues else index, index + 1))
    return [table[start:end] for table, start, end in runs]


def _column_types(records: Iterable[Record], leaving: set[str]) -> dict[str, Any]:
    """Choose each column's type. Nested values, or values of several types, are stored as JSON."""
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
