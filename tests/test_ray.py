"""Each Ray instance here is private: on loopback, with a token, and with usage reporting off."""

import json
import subprocess
import sys
import time

import pandas
import psutil
import pyarrow as arrow
import pytest
import spacy
from pyarrow import parquet

from spacy_odrte import RayExtractor

from .test_docs import blocks
from .test_parquet import strings
from .toys import FACTS, FOUNDED, write_lines


@pytest.fixture(autouse=True)
def full_priority(monkeypatch):
    """On a busy machine Ray's workers would otherwise starve."""
    monkeypatch.setenv("RAY_worker_niceness", "0")


def test_a_killed_worker_changes_nothing(odrte, saved_model, tmp_path):
    spacy.load(saved_model, config={"nlp.batch_size": 20}).to_disk(model := tmp_path / "model")
    records = [{"id": i or "first", "text": text} for i, text in enumerate([*FACTS] * 400)]
    source = write_lines(tmp_path / "in.jsonl", [*records[:50], {"text": 5}, *records[50:]])
    odrte("extract", model, source, "-o", tmp_path / "alone.jsonl", status=1)

    output, journal = tmp_path / "ray.jsonl", tmp_path / "ray.jsonl.partial"
    arguments = "extract", "model", source.name, "-o", output, "--ray", "--workers", "2"
    command = [sys.executable, "-m", "spacy_odrte", *arguments]
    with psutil.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as run:
        while not (journal.exists() and journal.stat().st_size > 1000):
            assert run.poll() is None, run.stderr.read()
            time.sleep(0.02)
        children = run.children(recursive=True)
        workers = [each for each in children if "MapWorker" in "".join(each.cmdline())]
        addresses = {c.laddr.ip for each in workers for c in each.net_connections() if c.laddr}
        for worker in workers:
            worker.kill()
        done_before = journal.read_text().count("\n")
        err = run.communicate(timeout=240)[1]
    assert len(workers) == 2 and done_before < len(records) / 2
    assert addresses and all(address.endswith("127.0.0.1") for address in addresses)
    assert run.returncode == 1 and err.count("in.jsonl, line 51") == 1
    assert output.read_bytes() == (tmp_path / "alone.jsonl").read_bytes()


def test_the_manuals_dataset_example_runs(saved_docre, odrte, tmp_path):
    table = arrow.table({"id": range(4), "text": [FOUNDED, "", "It rained.", FOUNDED]})
    (tmp_path / "articles").mkdir()
    parquet.write_table(table, tmp_path / "articles/a.parquet")
    (code,) = blocks("docs/corpora.md", "python")
    code = code.replace('"model/model-best"', repr(str(saved_docre))).replace("size=8", "size=1")
    script = (
        f"from spacy_odrte.extraction.ray_run import connected\nwith connected(): exec({code!r})"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True, timeout=240)
    by_ray = sorted(odrte("convert", tmp_path / "triples", "-")[0].splitlines())
    alone = odrte("extract", saved_docre, tmp_path / "articles")[0].splitlines()
    assert "head_cluster" in alone[0]
    assert [json.loads(line) | {"triples_error": None} for line in alone] == [
        json.loads(line) for line in by_ray
    ]


@pytest.mark.parametrize("form", [dict, arrow.table, pandas.DataFrame])
def test_a_bad_row_gets_a_reason_and_the_others_their_triples(form, saved_model):
    batch = form({"id": [1, 2, 3], "Text": [FOUNDED, None, ""]})
    good, bad, empty = RayExtractor(saved_model)(batch).to_pylist()
    assert (good["id"], strings(good["triples"]), good["triples_error"]) == (
        1,
        FACTS[FOUNDED],
        None,
    )
    assert bad["triples"] is None and bad["triples_error"].startswith('field "text"')
    assert empty["triples"] == []


def test_what_ray_cannot_do_is_refused_before_it_starts(odrte, saved_model):
    assert "not a pipe" in odrte("extract", saved_model, "-", "--ray", status=1)[1]
    assert "Add --ray" in odrte("extract", saved_model, "-", "--workers", 2, status=1)[1]
