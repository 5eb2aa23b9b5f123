"""Reading and writing annotated data and plain texts."""

import json
import unicodedata

import pytest
import spacy
from hypothesis import given
from hypothesis import strategies as st
from spacy.tokens import DocBin

from spacy_odrte.errors import UserError
from spacy_odrte.extraction.conversion import convert
from spacy_odrte.formats import native
from spacy_odrte.formats.corpus import read_examples
from spacy_odrte.formats.json_records import parse_annotated
from spacy_odrte.formats.reading import read_annotated, read_texts

from .toys import FACTS, FOUNDED, native_records, strings, write_lines

english = spacy.blank("en")


def record(head, tail="Norvik", text=FOUNDED):
    return {"text": text, "triples": [{"head": head, "relation": "r", "tail": tail}]}


def facts_of(path):
    return {eg.text: strings(eg.reference) for eg in read_examples(path, english)}


def nfd(text):
    return unicodedata.normalize("NFD", text)


@pytest.mark.parametrize(
    ("marked", "string"),
    [
        ("[Lund] was rainy. Mira moved to Lund.", "Lund"),
        ("BUSINESS in the [US]", "US"),
        ("B[US]INESS is good", "US"),
        ("Tell us about the [US]", "US"),
        ("Lund was rainy. It is absent from [Lund].", "Lund"),
        ("1.5 million, or [5] each", "5"),
        ("C++ and [C]", "C"),
        ("Jean-Paul met [Paul]", "Paul"),
        ("[Jon O’Neil] left", "Jon O'Neil"),
        ("Mira likes [Cancún].", "Cancun"),
        ("Mira likes [Cancun].", "Cancún"),
        ("Cancun or [Cancún]", nfd("Cancún")),
        (nfd("Zoë likes [Bogotá]."), "Bogotá"),
        (nfd("Zoë likes [Bogotá]."), "Bogota"),
        ("in [NEW\n York] today", "New York"),
        ("林岚住在[成都]市,成都。", "成都"),
        ("[C++] and C", " C++ "),
    ],
)
def test_where_a_string_entity_is_placed(marked, string):
    text = marked.replace("[", "").replace("]", "")
    head = parse_annotated(record(string, "absent", text), "").facts[0].head
    assert (head.start, head.end) == (marked.index("["), marked.index("]") - 1)
    assert head.text == text[head.start : head.end]


@pytest.mark.parametrize(("text", "string"), [("They told us so", "US"), ("because", "Us")])
def test_letter_case_is_not_ignored_for_acronyms_or_inside_words(text, string):
    assert parse_annotated(record(string, text=text), "").facts[0].head.start is None


def test_a_string_prefers_a_mention_of_its_own():
    fact = parse_annotated(record("Oslo Port", "Oslo", "Oslo Port is in Oslo"), "").facts[0]
    assert (fact.head.start, fact.tail.start) == (0, 16)
    fact = parse_annotated(record("Lund", "Lund", "Lund is in Lund"), "").facts[0]
    assert (fact.head.start, fact.tail.start) == (0, 11)


@pytest.mark.parametrize(
    "head", [{"start": 9, "end": 18}, {"text": "founded", "start": 9, "end": 17}]
)
def test_a_space_at_a_spans_edge_is_trimmed(head):
    assert parse_annotated(record(head), "").facts[0].head[:3] == ("founded", 10, 17)


SPERT = {
    "tokens": ["Mira", "Holt", "founded", "Norvik"],
    "entities": [{"type": "PER", "start": 0, "end": 2}, {"type": "ORG", "start": 3, "end": 4}],
    "relations": [{"type": "founded", "head": 0, "tail": 1}],
}


@pytest.mark.parametrize("more", [{}, {"text": FOUNDED}])
def test_spert_token_indices_are_resolved(more):
    (fact,) = parse_annotated(SPERT | more, "").facts
    assert fact[:3] == (("Mira Holt", 0, 9, "PER"), "founded", ("Norvik", 18, 24, "ORG"))


@pytest.mark.parametrize(
    ("bad", "field"),
    [
        (record({"start": 20, "end": 90}), "triples[0].head"),
        (record({"start": -1, "end": 4}), "triples[0].head"),
        (record({"start": 4, "end": 4}), "triples[0].head"),
        (record({"start": 4, "end": 5}), "triples[0].head"),
        (record({"start": 0}), "triples[0].head"),
        (record({"text": "Mira Holt", "start": 0, "end": 2}), "triples[0].head"),
        (record("Zoë", {"text": "Jon", "start": 7, "end": 10}, "Zoë 🎉 Jon."), "triples[0].tail"),
        (record({"start": "a", "end": 4}), "triples[0].head.start"),
        (record({"text": "Mira", "start_char": 0, "end_char": 4}), "triples[0].head"),
        (SPERT | {"text": FOUNDED, "triples": []}, "entities[0]"),
        (record(""), "triples[0].head"),
        (record(None), "triples[0].head"),
        ({"text": FOUNDED, "triples": [{"head": "Mira", "tail": "Norvik"}]}, "triples[0].relation"),
        ({"text": FOUNDED, "triples": "none"}, "triples"),
        ({"text": FOUNDED, "Triples": []}, "Triples"),
        ({"triples": []}, "text"),
        ({"text": 7, "triples": []}, "text"),
        ({"text": "half \ud83c", "triples": []}, "text"),
        ({"text": FOUNDED, "triple_list": [["Mira", "founded"]]}, "triple_list[0][2]"),
        (SPERT | {"relations": [{"type": "r", "head": 0, "tail": 2}]}, "relations[0].tail"),
        (SPERT | {"relations": [{"type": "r", "head": -1, "tail": 0}]}, "relations[0].head"),
        (SPERT | {"entities": [{"type": "X", "start": 3, "end": 5}]}, "entities[0]"),
    ],
)
def test_a_malformed_record_names_the_file_record_and_field(bad, field, tmp_path):
    path = write_lines(tmp_path / "data.jsonl", [record("Mira"), bad])
    with pytest.raises(UserError) as error:
        read_examples(path, english)
    assert f'{path}, line 2, field "{field}"' in str(error.value)


json_values = st.recursive(
    st.none() | st.booleans() | st.integers(-2, 30) | st.floats() | st.text(max_size=4),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(["text", "start", "end", "head", "tail", "type"]), inner)
    ),
    max_leaves=6,
)


@given(json_values, json_values, st.sampled_from(["triples", "triple_list", "entities", "tokens"]))
def test_any_json_gives_a_record_or_a_clear_error(head, other, key):
    for value in (record(head), {"text": FOUNDED, key: other}, {key: other}):
        try:
            assert parse_annotated(value, "here").annotate(english(FOUNDED)).text == FOUNDED
        except UserError as error:
            assert str(error).startswith('here, field "')


LINES = [json.dumps(each) for each in native_records()]
CASREL = [{"text": text, "triple_list": sorted(triples)} for text, triples in FACTS.items()]


@pytest.mark.parametrize(
    "content",
    [
        "\n".join(LINES),
        "\ufeff\r\n" + "\r\n \r\n".join(LINES) + "\r\n\r\n",
        json.dumps(native_records()),
        json.dumps(CASREL, indent=4, ensure_ascii=False),
    ],
)
def test_files_as_people_save_them_read_alike(content, tmp_path):
    (tmp_path / "data.JSON").write_bytes(content.encode())
    assert facts_of(tmp_path / "data.JSON") == facts_of(tmp_path) == FACTS


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.jsonl", b'{"text": "a", "triples": []}\n{"text": ', "line 2.*not valid JSON"),
        ("a.json", b'[{"text": "a"}, 7]', "record 2"),
        ("a.jsonl", '{"text": "é'.encode() + b'\xe9"}', "UTF-8"),
        ("a.jsonl", b'{"text": "a"}', "none of its 1 texts is annotated"),
        ("a.jsonl", b"", "none of its 0 texts"),
        ("a.spacy", b"not a DocBin", "not a DocBin"),
        ("a.spacy", DocBin(docs=[english("a")]).to_bytes(), "store_user_data=True"),
    ],
)
def test_unreadable_files_say_why(name, content, message, tmp_path):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(UserError, match=message):
        read_examples(tmp_path / name, english)


@pytest.mark.parametrize("suffix", [".jsonl", ".json", ".spacy"])
def test_converting_loses_nothing(suffix, tmp_path):
    inside_a_token = {"text": "Nor", "start": 18, "end": 21, "label": "X"}
    originals = [
        record({"text": "absent"}, {"text": "also absent"}) | {"id": 7, "meta": {"a": [1]}},
        record(inside_a_token, inside_a_token) | {"entities": [inside_a_token]},
        {"text": "never annotated"},
        {"text": "line\u2028breaks\r\n", "triples": []},
    ]
    source, target = write_lines(tmp_path / "in.jsonl", originals), tmp_path / f"out{suffix}"
    convert(source, target, english)
    assert [native.to_json(r) for r in read_annotated(target, english.vocab)] == originals


def test_a_docbin_converts_with_its_other_annotation(tmp_path):
    doc = english(FOUNDED)
    doc.cats, doc._.triples = {"news": 1.0}, []
    DocBin(docs=[doc], store_user_data=True).to_disk(tmp_path / "a.spacy")
    convert(tmp_path / "a.spacy", tmp_path / "b.spacy", english)
    assert read_examples(tmp_path / "b.spacy", english)[0].reference.cats == doc.cats


def test_keys_that_cannot_be_kept_are_reported(caplog, tmp_path):
    facts_of(write_lines(tmp_path / "a.jsonl", [record({"text": "Mira", "wikidata": "Q1"})] * 2))
    assert "2 keys" in caplog.text
    assert "'wikidata'" in caplog.text


def test_spert_offsets_do_not_pass_through_as_characters(tmp_path):
    (text,) = read_texts(write_lines(tmp_path / "a.jsonl", [SPERT | {"orig_id": 3}]))
    assert (text.text, text.fields) == ("Mira Holt founded Norvik", {"orig_id": 3})


def test_a_failed_write_leaves_the_old_file(tmp_path):
    source = write_lines(tmp_path / "in.jsonl", [record("Mira"), record(None)])
    target = tmp_path / "out.jsonl"
    target.write_text("old")
    with pytest.raises(UserError):
        convert(source, target, english)
    assert target.read_text() == "old"
    assert sorted(tmp_path.iterdir()) == [source, target]


@pytest.mark.parametrize(
    "content",
    [
        'id,text\n1,"One, ""two""\nthree"\n2,Four; five\n',
        '\ufeffID;Text\r\n1;"One, ""two""\nthree"\r\n;\r\n\r\n2;"Four; five"\r\n',
        'My texts\t\n\n id \t TEXT \t\n1\t"One, ""two""\nthree"\t\n2\tFour; five\n',
    ],
)
def test_spreadsheets_as_people_save_them_read_alike(content, tmp_path):
    (tmp_path / "a.csv").write_bytes(content.encode())
    assert [r.fields for r in read_texts(tmp_path / "a.csv")] == [
        {"id": "1", "text": 'One, "two"\nthree'},
        {"id": "2", "text": "Four; five"},
    ]


def test_a_one_column_spreadsheet_keeps_its_commas(tmp_path):
    (tmp_path / "a.csv").write_text('text\nOne, two\n"Three, four"\n')
    assert [r.text for r in read_texts(tmp_path / "a.csv")] == ["One, two", "Three, four"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("id,body\n1,a\n", 'headed "text"'),
        ("id,text\n1,a, b\n", "line 2"),
        ('id,text\n1,"a\n', "CSV"),
    ],
)
def test_ambiguous_spreadsheets_are_refused(content, message, tmp_path):
    (tmp_path / "a.csv").write_text(content)
    with pytest.raises(UserError, match=message):
        list(read_texts(tmp_path / "a.csv"))
