"""DocRED through the formats, the scores and the commands."""

import copy
import json
from itertools import product

import pytest
import spacy
from hypothesis import given
from hypothesis import strategies as st
from spacy.training import Example

from spacy_odrte.data.clusters import linked_rows
from spacy_odrte.formats.corpus import read_examples
from spacy_odrte.formats.json_records import parse_annotated
from spacy_odrte.scoring import documents
from spacy_odrte.scoring.matching import compare
from spacy_odrte.scoring.scorer import count

from . import stories, toys
from .stories import LONGER, STORIES

NLP = spacy.blank("en")


@pytest.fixture
def data(tmp_path):
    path = tmp_path / "dev.json"
    path.write_text(json.dumps(STORIES))
    return path


def odd_story():
    """A whitespace token, a repeated mention, and two entities with the very same mention."""
    record = copy.deepcopy(STORIES[0])
    record["sents"][1].insert(4, "\xa0")
    record["vertexSet"][2][0]["pos"] = [4, 6]
    record["vertexSet"][0] *= 2
    record["vertexSet"].append(record["vertexSet"][2])
    record["labels"].append({"h": 1, "r": "P159", "t": 3, "evidence": []})
    return record


@pytest.mark.parametrize("suffix", [".jsonl", ".spacy"])
def test_clusters_and_evidence_survive_converting(odrte, tmp_path, suffix):
    source = toys.write_lines(tmp_path / "in.jsonl", [odd_story(), *STORIES])
    odrte("convert", source, tmp_path / f"out{suffix}")
    odrte("convert", tmp_path / f"out{suffix}", tmp_path / "again.jsonl")

    def read(path):
        references = (example.reference for example in read_examples(path, NLP))
        return json.loads(
            json.dumps([(linked_rows(d), [s.text for s in d.sents]) for d in references])
        )

    assert read(source) == read(tmp_path / f"out{suffix}") == read(tmp_path / "again.jsonl")
    (clusters, rows), _ = read(source)[0]
    assert [len(each) for each in clusters] == [1, 2, 1, 1]
    assert sorted(row[8:10] for row in rows) == [[0, 2], [1, 0], [1, 2], [1, 3]]


@pytest.mark.parametrize("value", [[3, 7], "news", [[]]])
def test_a_users_own_clusters_key_is_kept(odrte, saved_docre, tmp_path, value):
    record = {"text": LONGER, "clusters": value, "triples": []}
    assert parse_annotated(record, "").notes == [("odd_clusters", value, "")]
    out, _ = odrte("extract", saved_docre, toys.write_lines(tmp_path / "in.jsonl", [record]))
    assert json.loads(out)["other clusters"] == value and len(json.loads(out)["triples"]) == 3


def test_corrected_offsets_overrule_a_stale_cluster_index():
    triple = {
        "head": "Voss",
        "relation": "r",
        "tail": "Norvik",
        "head_cluster": 0,
        "tail_cluster": 9,
    }
    record = {"text": LONGER, "clusters": [[[0, 9], [45, 49]], [[18, 24]]], "triples": [triple]}
    (example,) = stories.examples(NLP, [record])
    (read,) = example.reference._.triples
    assert [each.text for each in (*read.head_mentions, *read.tail_mentions)] == ["Voss", "Norvik"]


def with_labels(record, facts):
    return record | {"labels": [{"h": h, "r": r, "t": t} for h, r, t in facts]}


FACT_SETS = st.sets(st.tuples(st.integers(0, 3), st.sampled_from("ab"), st.integers(0, 3)))


@given(FACT_SETS, FACT_SETS, FACT_SETS)
def test_the_scores_are_docreds(found, gold, train):
    record = odd_story()
    predicted, reference, seen = (
        example.reference
        for example in stories.examples(NLP, [with_labels(record, f) for f in (found, gold, train)])
    )

    def named(facts):
        names = [{mention["name"] for mention in entity} for entity in record["vertexSet"]]
        return {triple for h, r, t in facts for triple in product(names[h], [r], names[t])}

    def f1(right, found, right_of_gold, gold):
        return 2 / (found / right + gold / right_of_gold) if right else 0

    known = {fact for fact in gold if named([fact]) & named(train)}
    c, t = len(found & gold), len(found & known)
    comparisons = list(compare([Example(predicted, reference)], "cluster"))
    assert count(comparisons).fscore == pytest.approx(f1(c, len(found), c, len(gold)))
    assert documents.ign_f1(comparisons, documents.known_facts([seen])) == pytest.approx(
        (
            f1(c - t, len(found) - t, c, len(gold)),
            f1(c - t, len(found) - t, c - t, len(gold - known)),
        )
    )
    across = {(h, r, t) for h, r, t in gold if {h, t} in ({0, 2}, {0, 3})}
    counts = documents.within_and_across_sentences(comparisons, [[0, 27]])["across"]
    assert (counts.tp, counts.fn) == (len(across & found), len(across - found))


def test_a_missed_mention_is_wrong_under_the_strict_rule_only():
    partial = copy.deepcopy(STORIES[1])
    del partial["vertexSet"][1][1]
    predicted, gold = (eg.reference for eg in stories.examples(NLP, [partial, STORIES[1]]))
    scores = [count(compare([Example(predicted, gold)], m)).tp for m in ("cluster", "any-mention")]
    assert scores == [1, 3]


def test_evaluate_uses_the_gold_entities_unless_told(odrte, saved_docre, data, tmp_path):
    train = toys.write_lines(tmp_path / "train.jsonl", STORIES[:1])
    report = json.loads(odrte("evaluate", saved_docre, data, "--json", "--train", train)[0])
    assert (report["f1"], report["ign_f1"], report["match"]) == (1, 1, "cluster")
    assert report["gold_entities"] and report["per_reach"]["across"]["gold"] == 1
    assert "work location" in report["per_relation"]

    record = copy.deepcopy(STORIES[0])
    del record["vertexSet"][1][1]  # which the model still finds
    other = toys.write_lines(tmp_path / "other.jsonl", [record])
    report = json.loads(odrte("evaluate", saved_docre, other, "--json", "--find-entities")[0])
    assert (report["correct"], report["any_mention"]["correct"]) == (1, 3)
    page = tmp_path / "page.html"
    arguments = "--find-entities", "--analyses", "--errors", "--html", page, "--train", train
    out, _ = odrte("evaluate", saved_docre, other, *arguments)
    assert "Any mention" in out and "Ign F1" in out and "Norvik" in page.read_text()


def test_a_submission_has_docreds_ids_and_indices(odrte, saved_docre, data, tmp_path):
    unlabelled = [{k: v for k, v in each.items() if k != "labels"} for each in STORIES]
    data.write_text(json.dumps(unlabelled))
    odrte("extract", saved_docre, data, "--submission", "-o", tmp_path / "result.json")
    expected = [
        {
            "title": s["title"],
            "h_idx": f["h"],
            "t_idx": f["t"],
            "r": f["r"],
            "evidence": f["evidence"],
        }
        for s in STORIES
        for f in s["labels"]
    ]
    assert sorted(json.loads((tmp_path / "result.json").read_text()), key=str) == sorted(
        expected, key=str
    )
    (tmp_path / "a.txt").write_text(LONGER)
    assert (
        "DocRED's own"
        in odrte("extract", saved_docre, tmp_path / "a.txt", "--submission", status=1)[1]
    )


@pytest.mark.parametrize("suffix", [".jsonl", ".spacy", ".csv"])
def test_what_extract_writes_reads_back_as_gold(odrte, saved_docre, tmp_path, suffix):
    (tmp_path / "a.txt").write_text(LONGER)
    odrte("extract", saved_docre, tmp_path / "a.txt", "-o", output := tmp_path / f"out{suffix}")
    report = json.loads(odrte("evaluate", saved_docre, output, "--json", "--find-entities")[0])
    assert (report["correct"], report["f1"], report["match"]) == (3, 1, "cluster")


@pytest.mark.parametrize("preset", ["document", "document-small", "etc-base"])
def test_each_preset_trains(odrte, deeper_encoder, data, tmp_path, preset):
    arguments = "--preset", preset, "--encoder", deeper_encoder, "--epochs", 1
    width = "--set", "components.docre.model.pair_width=16"
    odrte("train", data, "--dev", data, "-o", tmp_path / "out", *arguments, *width)
    report = json.loads(odrte("evaluate", tmp_path / "out/model-best", data, "--json")[0])
    assert report["gold"] == 6


def test_a_records_clusters_are_trimmed_completed_or_refused(odrte, saved_docre, tmp_path):
    records = [
        {"text": LONGER, "clusters": []},
        {"text": LONGER, "clusters": [[[0, 10]]], "entities": [{"text": "Norvik", "label": "ORG"}]},
        {"text": LONGER, "clusters": [[[0, 400]]]},
    ]
    out, err = odrte(
        "extract", saved_docre, toys.write_lines(tmp_path / "a.jsonl", records), status=1
    )
    found, given = map(json.loads, out.splitlines())
    assert len(found["triples"]) == 3
    assert given["clusters"] == [[[0, 9, "PER"]], [[18, 24, "ORG"]]]
    assert 'line 3, field "clusters"' in err


def test_training_that_could_not_be_scored_does_not_begin(odrte, deeper_encoder, tmp_path):
    data = toys.write_lines(tmp_path / "a.jsonl", toys.native_records())
    arguments = "--preset", "etc-base", "--encoder", deeper_encoder, "-o", tmp_path / "out"
    assert "finds_entities" in odrte("train", data, "--dev", data, *arguments, status=1)[1]
    assert not (tmp_path / "out").exists()
