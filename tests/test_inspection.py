"""`odrte inspect`, and the findings that training prints."""

import json

import pytest

from spacy_odrte.evaluation.inspection import _near_duplicates

from .toys import native_records, write_lines

FACTS = {
    "Lund was rainy. Mira moved to Lund.": {("Mira", "moved to", "Lund")},
    "Jon moved to Cancún.": {("Jon", "Moved_To", "Cancun"), ("Jon", "left", "Oslo")},
    "Ada left Bergenfest.": {("Ada", "left", "Bergen")},
    "Eva " + "and " * 400 + "left Voss.": {("Eva", "left", "Voss")},
    "Nobody came.": set(),
}
DEV = {"nobody  came.": set(), "Kim runs Oslo.": {("Kim", "runs", "Oslo"), ("Kim", "left", "Oslo")}}


@pytest.fixture
def files(tmp_path):
    again = native_records({"Ada left Bergenfest.": set()})
    data = write_lines(tmp_path / "a.jsonl", [*native_records(FACTS), *again, {"text": "Later."}])
    return data, "--dev", write_lines(tmp_path / "dev.jsonl", native_records(DEV))


def test_the_report(odrte, files):
    report = json.loads(odrte("inspect", *files, "--json")[0])
    assert report["texts"] == {"with triples": 4, "with no triple": 2, "not annotated": 1}
    assert report["relations"] == {"left": 3, "moved to": 1, "Moved_To": 1}
    assert report["patterns"] == {"Normal": 3, "SEO": 1}
    assert report["lengths"]["triple"] == {"median": 4, "99%": 403, "longest": 403}
    assert (report["best_recall"], report["dev_best_recall"]) == (2 / 5, 1 / 2)
    once = ["ambiguous", "respelled", "missing", "inside_token", "too_far", "near_duplicate"]
    once += ["conflicting", "shared", "unseen"]
    counts = {kind: found["count"] for kind, found in report["findings"].items() if found["count"]}
    assert counts == dict.fromkeys(once, 1) | {"rare": 3}
    out = odrte("inspect", *files)[0]
    assert f"such as 'Lund' in {files[0]}, line 1" in out
    assert "Best possible recall: 40.0%" in out


def test_training_prints_the_findings_first(odrte, files, tmp_path):
    err = odrte("train", *files, "-o", tmp_path / "run", "--preset", "cnn", "--epochs", 1)[1]
    opening = err[: err.index("Step 1")]
    for words in ("too few triples", "in two ways", "also in the training", "share no window"):
        assert words in opening


def test_training_refuses_text_that_its_tokenizer_cannot_split(odrte, tmp_path):
    data = write_lines(
        tmp_path / "a.jsonl", native_records({"林岚住在成都。": {("林岚", "住", "成都")}})
    )
    assert "--lang zh" in odrte("train", data, "--dev", data, "-o", tmp_path / "run", status=1)[1]


@pytest.mark.parametrize(
    ("one", "other", "alike"),
    [
        ("works_for", "Works For", True),
        ("birthPlace", "place of birth", True),
        ("founded", "foudned", True),
        ("ingredient", "ingredients", True),
        ("P1376", "P1366", False),
        ("Pos-Reg", "Neg-Reg", False),
        ("birthPlace", "deathPlace", False),
        ("org:founded", "org:founded_by", False),
        ("part of", "part", False),
        ("<", ">", False),
        ("Cause-Effect(e1,e2)", "Cause-Effect(e2,e1)", False),
    ],
)
def test_near_duplicate_labels(one, other, alike):
    assert list(_near_duplicates([one, other])) == [(one, other)] * alike
