import datetime
import decimal
import json

import pyarrow as arrow
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyarrow import parquet

from spacy_odrte.formats import parquet as ours
from spacy_odrte.formats.records import Record

from .toys import FACTS, FOUNDED, write_lines


def strings(triples):
    return {(each["head"]["text"], each["relation"], each["tail"]["text"]) for each in triples}


def table_of(texts, name="text"):
    others = {
        "at": (1_700_000_000_123_456_789, arrow.timestamp("ns", "UTC")),
        "price": (decimal.Decimal("1.10"), arrow.decimal128(5, 2)),
        "blob": (b"\xff\0", arrow.binary()),
        "nested": ([{"day": datetime.date(2020, 2, 29)}], None),
        "share": (float("inf"), arrow.float32()),
    }
    columns = {
        key: arrow.array([value] * len(texts), kind) for key, (value, kind) in others.items()
    }
    return arrow.table({"id": arrow.array(range(len(texts)), "uint8"), name: texts, **columns})


@pytest.mark.parametrize("name", ["text", "Text"])
def test_columns_keep_their_types_past_a_bad_row(name, odrte, saved_model, tmp_path, monkeypatch):
    monkeypatch.setattr(ours, "ROWS_AT_ONCE", 3)
    table = table_of([*FACTS, None, *FACTS], name)
    (folder := tmp_path / "in").mkdir()
    (folder / "_SUCCESS").touch()
    parquet.write_table(table[:4], folder / "part-0.parquet")
    parquet.write_table(table[4:], folder / "part-1.parquet")
    err = odrte("extract", saved_model, folder, "-o", tmp_path / "out.parquet", status=1)[1]
    assert f"part-1.parquet, row {len(FACTS) - 3}" in err
    result = parquet.read_table(tmp_path / "out.parquet")
    assert result.drop_columns("triples") == table.drop_null()
    assert list(map(strings, result["triples"].to_pylist())) == [*FACTS.values()] * 2


def test_values_that_json_lacks_become_text(odrte, saved_model, tmp_path):
    parquet.write_table(table_of([FOUNDED]), tmp_path / "in.parquet")
    row = json.loads(odrte("extract", saved_model, tmp_path / "in.parquet")[0])
    assert strings(row.pop("triples")) == FACTS[FOUNDED]
    assert row == {
        "id": 0,
        "text": FOUNDED,
        "at": "2023-11-14 22:13:20.123456789Z",
        "price": "1.10",
        "blob": "/wA=",
        "nested": [{"day": "2020-02-29"}],
        "share": None,
    }


def test_docres_output_reads_back_as_annotation(odrte, saved_docre, tmp_path):
    source = write_lines(tmp_path / "in.jsonl", [{"id": 1, "text": FOUNDED}, {"id": 2, "text": ""}])
    odrte("extract", saved_docre, source, "-o", tmp_path / "out.parquet")
    lines = odrte("extract", saved_docre, source)[0]
    assert "head_cluster" in lines
    again = odrte("convert", tmp_path / "out.parquet", "-")[0]
    assert [*map(json.loads, again.splitlines())] == [*map(json.loads, lines.splitlines())]


def test_files_that_do_not_fit_together_are_refused_at_once(odrte, saved_model, tmp_path):
    (folder := tmp_path / "in").mkdir()
    for name, key in (("a", 1), ("b", "x")):
        parquet.write_table(arrow.table({"id": [key], "text": ["."]}), folder / f"{name}.parquet")
    err = odrte("extract", saved_model, folder, "-o", tmp_path / "out.parquet", status=1)[1]
    assert "b.parquet: its columns do not fit" in err and "Extracting" not in err


scalars = st.booleans() | st.integers() | st.text() | st.floats(-1e9, 1e9)
values = st.recursive(
    scalars, lambda each: st.lists(each) | st.dictionaries(st.text(), each), max_leaves=4
)


@given(st.lists(st.fixed_dictionaries({"a": values, "b": scalars}), min_size=1, max_size=4))
def test_any_keys_survive(tmp_path_factory, rows):
    path = tmp_path_factory.getbasetemp() / "keys.parquet"
    with path.open("wb") as stream:
        ours.write([Record("", "Hi", [], fields=row) for row in rows], stream)
    expected = [row | {"text": "Hi", "triples": []} for row in rows]
    found = [row for _, row in ours.read_objects(path)]
    assert json.dumps(found, sort_keys=True) == json.dumps(expected, sort_keys=True)
