"""A damaged file of any kind gives records or a clear error."""

import gzip
import io
import json
import random
import zipfile
import zlib

import pytest
import spacy
import srsly

from spacy_odrte.errors import UserError
from spacy_odrte.extraction.writing import write_records
from spacy_odrte.formats.json_records import parse_annotated
from spacy_odrte.formats.reading import read_annotated, read_texts
from spacy_odrte.formats.sheets.score_table import read_scores

from .exports import BRAT_ENTITIES, CSV, JSON, TEXT, as_lines
from .test_tool_formats import JUNK, slots

ROUNDS = 150
INSERTS = [*(bytes([each]) for each in b'\0\xff\n\r\t ,;"-09[]{}*#T'), b"1e999", b"9" * 30, b""]
english = spacy.blank("en")


def damaged(content, rng):
    for _ in range(rng.randint(1, 3)):
        at, other = rng.randrange(len(content) + 1), rng.randrange(len(content) + 1)
        insert = rng.choice([rng.choice(INSERTS), rng.randbytes(1), content[other : other + 9]])
        content = content[:at] + insert + content[at + rng.choice([0, len(insert), 1, 20]) :]
    return content


def read(path):
    if path.name == "scores.csv":
        return read_scores(path)
    for record in read_annotated(path, english.vocab):
        record.annotate(record.tokenize(english))
        placed = [each for each in record.mentions if each.start is not None]
        assert all(record.text[each.start : each.end] == each.text for each in placed)
    return list(read_texts(path))


def survives(path, contents):
    refused = 0
    for content in contents:
        path.write_bytes(content)
        try:
            read(path)
        except UserError as error:
            assert path.stem in str(error)
            refused += 1
    return refused


def sample(path):
    lines, archive = as_lines(*JSON.values()).encode(), io.BytesIO()
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as opened:
        opened.writestr(zipfile.ZipInfo("a.jsonl"), lines, zipfile.ZIP_DEFLATED)
    path.with_suffix(".txt").write_text(TEXT)
    contents = {
        "sample.jsonl": lines,
        "sample.json": json.dumps([*JSON.values()], indent=1).encode(),
        "sample.jsonl.gz": gzip.compress(lines, mtime=0),
        "sample.zip": archive.getvalue(),
        "sample.csv": CSV.encode(),
        "sample.ann": f"{BRAT_ENTITIES}R1\tfounded Arg1:T1 Arg2:T2\n*\tSame T2 T3\n".encode(),
        "scores.csv": b"seed,base_f1,anno_f1\n0,0.5,0.6\n1,0.51,0.62\n",
    }
    if path.name not in contents:
        write_records([parse_annotated(JSON["docred"], "")], path, english)
    return contents.get(path.name) or path.read_bytes()


KINDS = "jsonl", "json", "jsonl.gz", "zip", "csv", "ann", "spacy", "parquet"


@pytest.mark.parametrize("name", [*(f"sample.{kind}" for kind in KINDS), "scores.csv"])
def test_damaged_bytes(name, tmp_path):
    content, rng = sample(path := tmp_path / name), random.Random(0)
    assert survives(path, [content]) == 0
    assert survives(path, (damaged(content, rng) for _ in range(ROUNDS))) > 0


def test_a_docbin_with_damaged_triples(tmp_path):
    message = srsly.msgpack_loads(zlib.decompress(sample(path := tmp_path / "sample.spacy")))
    rng, junk = random.Random(0), [each for each in JUNK if each not in (10**20, "\ud83c")]

    def contents():
        for _ in range(ROUNDS):
            data = srsly.msgpack_loads(message["user_data"][0], use_list=False)
            values = json.loads(json.dumps([*data.values()]))
            parent, key = rng.choice(list(slots(values)))
            parent[key] = rng.choice(junk)
            changed = {"user_data": [srsly.msgpack_dumps(dict(zip(data, values, strict=True)))]}
            yield zlib.compress(srsly.msgpack_dumps(message | changed))

    assert survives(path, contents()) > 0
