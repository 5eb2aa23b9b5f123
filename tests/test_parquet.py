import datetime
import decimal
import json

import pandas
import pyarrow as arrow
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyarrow import parquet

from spacy_odrte.data.records import Record
from spacy_odrte.formats import parquet as ours
from spacy_odrte.formats.reading import read_texts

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
    found = [record.fields for record in read_texts(path)]
    assert json.dumps(found, sort_keys=True) == json.dumps(expected, sort_keys=True)


@pytest.fixture
def extracted(odrte, saved_model, tmp_path):
    """Runs on the folder `in`, and gives the output and the notices."""
    (tmp_path / "in").mkdir()

    def run(status=0):
        output = tmp_path / "out.parquet"
        err = odrte("extract", saved_model, tmp_path / "in", "-o", output, status=status)[1]
        return parquet.read_table(output), err

    return run


def test_damage_costs_only_its_own_rows(extracted, tmp_path):
    texts = arrow.array([b"caf\xe9", FOUNDED.encode()]).view(arrow.string())
    parquet.write_table(arrow.table({"id": [1, 2], "text": texts}), tmp_path / "in/1.parquet")
    parquet.write_table(arrow.table({"id": [3], "text": ["So."]}), tmp_path / "in/11.parquet")
    parquet.write_table(arrow.table({"id": [4], "text": [None]}), tmp_path / "in/2.parquet")
    parquet.write_table(arrow.table({"id": [5], "text": ["So."]}), tmp_path / "in/22.parquet")
    (tmp_path / "in/0.parquet").touch()
    result, err = extracted(status=1)
    assert result["id"].to_pylist() == [2, 3, 5]
    assert "1.parquet, row 1" in err and "0.parquet: this is not a whole" in err


def test_shards_from_pandas_read_back_in_pandas(extracted, tmp_path):
    frames = [
        pandas.DataFrame(
            {"text": "So.", "kind": pandas.Categorical(f"{name}{i}" for i in range(count))}
        ).set_axis([f"{name} {i}" for i in range(count)])
        for name, count in (("a", 100), ("b", 100), ("c", 300))
    ]
    for name, frame in zip("abc", frames, strict=True):
        frame.assign(clusters=[[7]] * len(frame)).to_parquet(tmp_path / f"in/{name}.parquet")
    (tmp_path / "in/README.md").write_text("A dataset.")
    (tmp_path / "in/_temporary").mkdir()
    frames[0].to_parquet(tmp_path / "in/_temporary/a.parquet")
    result = extracted()[0]
    assert result.to_pandas()["kind"].to_dict() == pandas.concat(frames)["kind"].to_dict()
    assert result["clusters"].to_pylist() == [[7]] * 500


def test_sparks_far_dates_are_kept(extracted, tmp_path):
    table = arrow.table({"text": ["So."], "until": [datetime.datetime(9999, 12, 31)]})
    parquet.write_table(table, tmp_path / "in/a.parquet", use_deprecated_int96_timestamps=True)
    assert extracted()[0].drop_columns("triples") == table


def test_values_that_no_shared_type_holds_are_refused_before_the_work(odrte, saved_model, tmp_path):
    for name, value in (("a", 2**60 + 1), ("b", 1.0)):
        table = arrow.table({"text": ["So."], "id": [value]})
        parquet.write_table(table, tmp_path / f"{name}.parquet")
    err = odrte("extract", saved_model, tmp_path, "-o", tmp_path / "x/out.parquet", status=1)[1]
    assert "a.parquet: its columns do not fit" in err and "Extracting" not in err
