"""`odrte extract` when it is stopped, meets bad records, or is given too much."""

import errno
import gzip
import json
import sys
import zipfile
import zlib
from itertools import islice

import pytest
import spacy

from spacy_odrte.data.records import Record
from spacy_odrte.errors import UserError
from spacy_odrte.extraction import run as extraction
from spacy_odrte.extraction.journal import Journal
from spacy_odrte.files import limits
from spacy_odrte.formats.reading import read_texts

from .toys import FACTS, FOUNDED, write_lines


@pytest.fixture
def source(tmp_path):
    records = [{"id": i, "text": text} for i, text in enumerate([*FACTS] * 3)]
    return write_lines(tmp_path / "in.jsonl", records)


@pytest.fixture
def stop_after(odrte, monkeypatch):
    """Runs a command whose disk fills up after some records."""

    def run(count, *arguments):
        def failing(journal, records, add=Journal.add):
            add(journal, islice(records, count))
            raise OSError(errno.ENOSPC, "No space left on device")

        with monkeypatch.context() as patch:
            patch.setattr(Journal, "add", failing)
            assert "kept for --resume" in odrte(*arguments, status=1)[1]

    return run


@pytest.mark.parametrize("suffix", ["jsonl", "csv", "graphml"])
@pytest.mark.parametrize("damage", [b"", b'["cut sho', b"\0\0\0\n"])
def test_a_resumed_run_has_each_record_once(suffix, damage, odrte, stop_after, saved_model, source):
    whole, parts = (source.with_name(f"{name}.{suffix}") for name in ("whole", "parts"))
    odrte("extract", saved_model, source, "-o", whole)
    command = "extract", saved_model, source, "-o", parts, "--resume"
    for count in (7, 5):
        stop_after(count, *command)
        with open(f"{parts}.partial", "ab") as journal:
            journal.write(damage)
    assert "after 12 texts" in odrte(*command)[1]
    assert parts.read_bytes() == whole.read_bytes()
    assert len(list(source.parent.iterdir())) == 3


def test_resuming_with_anything_else_is_refused(odrte, stop_after, saved_model, source, tmp_path):
    output = "-o", tmp_path / "out.jsonl", "--resume"
    stop_after(3, "extract", saved_model, source, *output)
    other = spacy.load(saved_model)
    other.get_pipe("odrte").model.shims[0].module.entities.output.bias.data += 1
    other.to_disk(tmp_path / "other")
    for arguments in ((tmp_path / "other", source), (saved_model, source, "--threshold", 0.9)):
        assert "another model" in odrte("extract", *arguments, *output, status=1)[1]
    source.write_text(source.read_text() + '{"text": "One more."}\n')
    assert "another model" in odrte("extract", saved_model, source, *output, status=1)[1]
    assert "not pipes" in odrte("extract", saved_model, source, "--resume", status=1)[1]
    odrte("extract", saved_model, source, *output[:2])
    assert len(output[1].read_text().splitlines()) == 31


def test_a_mistake_in_resuming_keeps_the_finished_work(
    odrte, stop_after, saved_model, source, monkeypatch
):
    command = "extract", saved_model, source, "-o", source.with_name("out.jsonl"), "--resume"
    stop_after(7, *command)
    monkeypatch.setitem(sys.modules, "ray", None)
    assert "spacy-odrte[ray]" in odrte(*command, "--ray", status=1)[1]
    assert "after 7 texts" in odrte(*command)[1]


def test_a_users_own_partial_file_is_left_alone(odrte, saved_model, source, tmp_path):
    (mine := tmp_path / "out.jsonl.partial").write_text("mine")
    odrte("extract", saved_model, source, "-o", tmp_path / "out.jsonl", status=1)
    assert mine.read_text() == "mine"


def test_bad_records_are_reported_and_the_others_finished(odrte, saved_model, tmp_path):
    (folder := tmp_path / "in").mkdir()
    bad = [b'{"text": ', b"[1]", b'{"text": 5}', b'{"text": "\x81"}', b'{"text": "\\ud83c"}', b"{}"]
    (folder / "a.jsonl").write_bytes(b"\n".join([b'{"text": "one"}', *bad, b'{"text": "two"}']))
    (folder / "b.txt").write_bytes(b"\x81")
    (folder / "c.csv").write_bytes(b"id,text\n1,a,b\n2,\x81\n3,three\n")
    output = tmp_path / "out.jsonl"
    odrte("extract", saved_model, folder, "-o", output, "--strict", status=1)
    assert list(tmp_path.iterdir()) == [folder]
    err = odrte("extract", saved_model, folder, "-o", output, status=1)[1]
    assert [record.text for record in read_texts(output)] == ["one", "two", "three"]
    places = [f"a.jsonl, line {n}" for n in range(2, 8)] + [
        "b.txt",
        "c.csv, line 2",
        "c.csv, line 3",
    ]
    assert all(place in err for place in places) and "9 bad records" in err


def test_new_words_do_not_pile_up(saved_model, monkeypatch):
    monkeypatch.setattr(extraction, "CHARACTERS_BEFORE_ZONES", -1)
    monkeypatch.setattr(extraction, "BATCH_CHARACTERS", 500)
    nlp = spacy.load(saved_model)
    before = len(nlp.vocab.strings)
    records = (Record("", f"{FOUNDED} Word{i} came.") for i in range(200))
    for record in extraction.Extraction(nlp)(records):
        assert (record.facts[0].head.label, *record.facts[0].strings) == (
            "PER",
            *min(FACTS[FOUNDED]),
        )
    assert len(nlp.vocab.strings) < before + 20


def test_sizes_past_the_limits_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MIN_EXPANDED_BYTES", 1000)
    monkeypatch.setattr(limits, "MAX_RECORD_CHARACTERS", 5000)
    blank = b"\n" * 2_000_000
    (tmp_path / "a.jsonl.gz").write_bytes(gzip.compress(blank))
    (tmp_path / "a.spacy").write_bytes(zlib.compress(blank))
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.jsonl", blank)
    (tmp_path / "b.jsonl").write_text(json.dumps({"text": "a" * 6000}))
    (tmp_path / "b.json").write_text(json.dumps([{"text": "a"}] * 600, indent=1))
    (tmp_path / "b.txt").write_text("a\n" * 3000)
    for file in tmp_path.iterdir():
        with pytest.raises(UserError, match="expands to" if file.name[0] == "a" else "5,000 char"):
            list(read_texts(file))


def test_a_strict_run_keeps_what_it_finished(odrte, saved_model, tmp_path):
    spacy.load(saved_model, config={"nlp.batch_size": 2}).to_disk(model := tmp_path / "model")
    source = write_lines(tmp_path / "in.jsonl", [{"text": FOUNDED}] * 4 + [{"text": 5}])
    command = "extract", model, source, "-o", tmp_path / "out.jsonl", "--resume"
    odrte(*command, "--strict", status=1)
    assert "after 4 texts" in odrte(*command, status=1)[1]
