"""A schema in training, extraction and inspection, and self-loops."""

import json

import pytest
import spacy
from hypothesis import given
from hypothesis import strategies as st

import spacy_odrte
from spacy_odrte.data.schema import RelationSchema
from spacy_odrte.data.triples import Row
from spacy_odrte.errors import UserError

from . import stories, toys
from .toys import FACTS, FOUNDED, strings

BOTH = "Mira and Jon founded and run Norvik."
YAML = """\
relations:
  works_for:
    says: "{head} works for {tail}."     # one statement, or a list of them
    head: PER
    tail: [ORG, LOC]
  married_to: {says: ["{head} is married to {tail}."], head: PER, tail: PER, symmetric: true}
  no:
"""


@pytest.fixture
def schema_file(tmp_path):
    def write(content, name="schema.yml", encoding="utf-8"):
        (tmp_path / name).write_text(content, encoding=encoding)
        return tmp_path / name

    return write


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_yaml_and_json_give_the_same_schema(schema_file, encoding):
    expected = {
        "works_for": {
            "says": ["{head} works for {tail}."],
            "head": ["PER"],
            "tail": ["ORG", "LOC"],
        },
        "married_to": {"says": ["{head} is married to {tail}."], "symmetric": True}
        | {"head": ["PER"], "tail": ["PER"]},
        "no": {},
    }
    as_json = schema_file(json.dumps({"relations": expected}), "schema.json", encoding)
    for path in (schema_file(YAML.replace("\n", "\r\n"), encoding=encoding), as_json):
        assert spacy_odrte.read_schema(path).to_dict() == {"relations": expected}
    names = spacy_odrte.read_schema(schema_file("relations: [a, b]"))
    assert list(names.relations) == ["a", "b"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", 'under the key "relations"'),
        ("relations: {}", 'field "relations"'),
        ("founded: {head: PER}", 'field "relations": it is missing'),
        ("relations: {a: {haed: PER}}", 'field "relations.a.haed"'),
        ("relations: {a: {says: he works there}}", "{head} and {tail}"),
        ("relations:\n  a:\n    says: {head} works for {tail}", "Put quotes"),
        ("relations:\n  a:\n  a:", "not valid YAML"),
    ],
)
def test_a_mistake_names_the_file_and_the_cause(schema_file, content, message):
    with pytest.raises(UserError, match=r"schema\.yml") as error:
        spacy_odrte.read_schema(schema_file(content))
    assert message in str(error.value)


@pytest.mark.parametrize(
    ("relations", "expected"),
    [
        ("{runs: }", {("Mira", "runs", "Norvik"), ("Jon", "runs", "Norvik")}),
        ("{runs: {head: ORG}, founded: {head: per, tail: [LOC]}}", set()),
        (
            "{runs: {head: ORG, tail: PER, symmetric: true}}",
            {(name, "runs", "Norvik")[::step] for name in ("Mira", "Jon") for step in (1, -1)},
        ),
    ],
)
def test_extraction_obeys_a_schema(relations, expected, odrte, saved_model, schema_file, tmp_path):
    (tmp_path / "a.txt").write_text(BOTH)
    schema = schema_file(f"relations: {relations}")
    record = json.loads(odrte("extract", saved_model, tmp_path / "a.txt", "--schema", schema)[0])
    found = {(t["head"]["text"], t["relation"], t["tail"]["text"]) for t in record["triples"]}
    assert found == expected


@pytest.mark.parametrize(
    ("relations", "message"),
    [("{other: }", "none of the schema's relations"), ("{runs: {head: PERSON}}", "knows only")],
)
def test_names_that_a_model_lacks_are_refused(relations, message, saved_model, schema_file):
    with pytest.raises(UserError, match=message):
        schema = spacy_odrte.read_schema(schema_file(f"relations: {relations}"))
        spacy.load(saved_model).get_pipe("odrte").schema = schema


def test_training_obeys_a_schema_and_saves_it(odrte, schema_file, tmp_path):
    data = toys.write_lines(tmp_path / "data.jsonl", toys.native_records())
    schema = schema_file(
        "relations: {founded: {head: WHO, tail: FIRM}, rel/17 x: {symmetric: true}}"
    )
    options = "--preset", "cnn", "--epochs", 150, "--schema", schema
    out, err = odrte("train", data, "--dev", data, "-o", tmp_path / "run", *options)
    assert "6 triples have a relation that the schema lacks" in err
    nlp = spacy.load(out.strip())
    assert nlp.get_pipe("odrte").labels == ("founded", "rel/17 x")
    assert nlp.get_pipe("odrte").schema == spacy_odrte.read_schema(schema)
    (triple,) = nlp(FOUNDED)._.triples
    assert (triple.head.label_, triple.relation, triple.tail.label_) == ("WHO", "founded", "FIRM")


def test_a_symmetric_relation_is_learned_and_scored_both_ways(odrte, schema_file, tmp_path):
    facts = {"Mira wed Jon.": {("Mira", "wed", "Jon")}, "Mira saw Jon.": set()}
    data = toys.write_lines(tmp_path / "data.jsonl", toys.native_records(facts))
    options = (
        "--preset",
        "cnn",
        "--epochs",
        80,
        "--schema",
        schema_file("relations: {wed: {symmetric: true}}"),
    )
    model = odrte("train", data, "--dev", data, "-o", tmp_path / "run", *options)[0].strip()
    assert strings(spacy.load(model)("Mira wed Jon.")) == {
        ("Mira", "wed", "Jon"),
        ("Jon", "wed", "Mira"),
    }
    report = json.loads(odrte("evaluate", model, data, "--json")[0])
    assert (report["gold"], report["f1"]) == (2, 1)


def test_a_schema_with_other_type_names_does_not_train(odrte, schema_file, tmp_path):
    data = toys.write_lines(tmp_path / "data.jsonl", toys.typed_records())
    options = "--preset", "cnn", "--schema", schema_file("relations: {founded: {head: PERSON}}")
    assert "'PER'" in odrte("train", data, "-o", tmp_path / "run", *options, status=1)[1]


def test_docre_obeys_a_schema_and_keeps_mentions(saved_docre):
    nlp = spacy.load(saved_docre)
    nlp.get_pipe("docre").schema = RelationSchema(relations={"founded by": {"symmetric": True}})
    counts = [(t.head.text, len(t.head_mentions)) for t in nlp(stories.RAW)._.triples]
    assert counts == [("Mira Holt", 1), ("Norvik", 2)]


def test_inspect_drafts_a_schema_that_its_data_obeys(odrte, schema_file, tmp_path):
    pairs = {f"Mira met Jon {i}": {("Mira", "met", "Jon"), ("Jon", "met", "Mira")} for i in "ab"}
    data = toys.write_lines(tmp_path / "data.jsonl", toys.typed_records(FACTS | pairs))
    draft = tmp_path / "draft.yml"
    odrte("inspect", data, "--draft-schema", draft)
    relations = spacy_odrte.read_schema(draft).to_dict()["relations"]
    assert relations["founded"] == {
        "says": ["{head} founded {tail}."],
        "head": ["PER"],
        "tail": ["ORG"],
    }
    assert [name for name in relations if relations[name].get("symmetric")] == ["met"]
    assert "exists" in odrte("inspect", data, "--draft-schema", draft, status=1)[1]
    for schema, counts in (
        (draft, [0, 0]),
        (schema_file("relations: {met: {head: ORG}}"), [10, 4]),
    ):
        findings = json.loads(odrte("inspect", data, "--schema", schema, "--json")[0])["findings"]
        assert [findings[kind]["count"] for kind in ("not_in_schema", "wrong_types")] == counts


@given(
    st.dictionaries(
        st.tuples(st.integers(0, 2), st.sampled_from("ab"), st.integers(0, 2)), st.floats(0.1, 1)
    )
)
def test_both_directions_get_the_higher_score(scores):
    schema = RelationSchema(relations={"a": {"symmetric": True}, "b": {}})
    rows = [Row.between((h, h + 1, ""), r, (t, t + 1, ""), s) for (h, r, t), s in scores.items()]
    expected = dict(scores)
    for (head, relation, tail), score in scores.items():
        if relation == "a":
            expected[tail, "a", head] = max(score, scores.get((tail, "a", head), 0))
    found = schema.with_reverses(rows)
    assert {(r.head_start, r.relation, r.tail_start): r.score for r in found} == expected
    assert len(found) == len(expected)


def test_only_a_relation_that_had_self_loops_gives_them(nlp, monkeypatch):
    monkeypatch.setattr(nlp.get_pipe("odrte"), "threshold", 0.0)
    triples = nlp("Oslo and OSLO")._.triples
    loops = {t.relation for t in triples if t.head.text.lower() == t.tail.text.lower()}
    assert triples and loops <= {"rel/17 x"}
    assert ("Oslo Port", "rel/17 x", "Oslo Port") in strings(nlp("Oslo Port praised itself."))
