"""The exports of annotation tools and the formats of research code."""

import copy
import gzip
import json
import zipfile

import pytest
import spacy
from hypothesis import given
from hypothesis import strategies as st

from spacy_odrte.errors import UserError
from spacy_odrte.formats.findings import Findings
from spacy_odrte.formats.json_records import parse_annotated
from spacy_odrte.formats.options import ReadOptions
from spacy_odrte.formats.reading import read_annotated, read_texts
from spacy_odrte.formats.registry import FORMATS, LAYOUTS, recognise

from .exports import (
    BRAT_ENTITIES,
    CSV,
    ENTITIES,
    JSON,
    LINKS,
    MIRA,
    NORVIK,
    OSLO,
    TEXT,
    TRIPLES,
    as_lines,
    doccano,
    prodigy,
    studio,
    studio_result,
    write_brat,
)

english = spacy.blank("en")
FOUNDED = TRIPLES[0]


def read(path, format=None, **options):
    """Each record's triples, and the counts of what was reported."""
    findings = Findings()
    options = ReadOptions.of(format, **options)
    records = list(read_annotated(path, english.vocab, options, findings=findings))
    return [r.facts and [fact[:3] for fact in r.facts] for r in records], dict(findings.counts)


@pytest.fixture
def load(tmp_path):
    def run(*records, **options):
        (tmp_path / "a.jsonl").write_text(as_lines(*records))
        return read(tmp_path / "a.jsonl", **options)

    return run


@pytest.mark.parametrize("format", JSON)
@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("a.jsonl", lambda record: as_lines(record).encode()),
        ("export", lambda record: f"\ufeff\r\n{json.dumps(record)}\r\n\r\n".encode()),
        ("a.txt", lambda record: json.dumps([record], indent=2).encode()),
        ("a.json.gz", lambda record: gzip.compress(json.dumps([record]).encode())),
    ],
)
def test_every_format_gives_the_same_triples(format, name, save, tmp_path):
    (tmp_path / name).write_bytes(save(JSON[format]))
    assert recognise(JSON[format]) == format
    assert read(tmp_path / name) == read(tmp_path / name, format) == ([TRIPLES], {})


@pytest.mark.parametrize("format", JSON)
def test_what_extract_makes_of_any_format_is_native(format, odrte, saved_model, tmp_path):
    (tmp_path / "a.jsonl").write_text(as_lines(JSON[format]))
    odrte("extract", saved_model, tmp_path / "a.jsonl", "-o", tmp_path / "b.jsonl")
    (record,) = read_annotated(tmp_path / "b.jsonl", english.vocab)
    assert record.text == TEXT
    assert all(fact.score for fact in record.facts)


def test_each_format_can_be_named():
    assert {*FORMATS} == {*LAYOUTS, "brat", "csv", "docbin"}


def test_from_overrides_the_recognised_format(odrte, tmp_path):
    (tmp_path / "a.jsonl").write_text(as_lines(doccano(triples=[])))
    assert read(tmp_path / "a.jsonl")[0] == [[]]
    out, _ = odrte("convert", tmp_path / "a.jsonl", "-", "--from", "Doccano")
    assert len(json.loads(out)["triples"]) == 2
    assert "label-studio" in odrte("convert", tmp_path, "-", "--from", "excel", status=1)[1]


def test_the_corpus_reader_takes_them_and_reports_once(tmp_path, caplog):
    (tmp_path / "a.jsonl").write_text(as_lines(prodigy([*LINKS, (0, "No-rel", 2)])))
    corpus = spacy.registry.readers.get("spacy-odrte.Corpus.v1")(str(tmp_path), "prodigy")
    for _ in range(2):
        (example,) = corpus(english)
        assert [t.relation for t in example.reference._.triples] == ["founded", "based in"]
    assert caplog.text.count("1 relations are labelled as no relation") == 1


EXPORTERS = [prodigy, doccano, lambda links: studio(studio_result(links))]


@pytest.mark.parametrize("export", EXPORTERS)
@pytest.mark.parametrize("label", ["No-rel", "no_relation", "NONE", "N/A"])
def test_a_negative_label_is_no_triple(export, label, load):
    assert load(export([(0, label, 2)])) == ([[]], {"negative": 1})


@pytest.mark.parametrize("export", EXPORTERS)
def test_unlabelled_relations(export, load):
    assert load(export([*LINKS, (0, "", 2)])) == ([TRIPLES], {"unlabelled": 1})
    assert load(export([(0, "", 2)])) == ([[(MIRA, "related", OSLO)]], {"named_related": 1})


@pytest.mark.parametrize("answer", ["reject", "ignore"])
def test_a_prodigy_task_that_was_not_accepted_is_not_a_negative(answer, load):
    assert load(prodigy(answer=answer)) == ([None], {"not_accepted": 1, "in_not_accepted": 2})
    assert load(prodigy([], answer=answer), prodigy())[0] == [TRIPLES]


def test_prodigy_relations_may_name_tokens_alone(load):
    task = prodigy([], entities=[MIRA])
    task["spans"][0]["token_end"] = 1
    task["tokens"] = [{"start": a, "end": b} for a, b in ((0, 4), (5, 9), (10, 17), (18, 24))]
    task["relations"] = [{"head": 1, "child": 3, "label": "founded"}]
    assert load(task)[0] == [[(MIRA, "founded", (*NORVIK[:3], ""))]]


VOTES = [LINKS, LINKS[:1], [(0, "founded", 1), (0, "born in", 2), (1, "based in", 2)]]


def test_annotators_vote(load, tmp_path):
    expected = ([TRIPLES], {"merged": 1, "outvoted": 1})
    assert load(*(prodigy(own, _annotator_id=f"u{i}") for i, own in enumerate(VOTES))) == expected
    assert load(studio(*map(studio_result, VOTES))) == expected
    (tmp_path / "users").mkdir()
    for i, own in enumerate(VOTES):
        (tmp_path / "users" / f"{i}.jsonl").write_text(as_lines(doccano(own, id=1)))
    for idle in "ab":
        (tmp_path / "users" / f"{idle}.jsonl").write_text(as_lines(doccano([], TEXT, [], id=1)))
    assert read(tmp_path / "users") == expected
    with zipfile.ZipFile(tmp_path / "export.zip", "w") as archive:
        for file in (tmp_path / "users").iterdir():
            archive.write(file, file.name)
    assert read(tmp_path / "export.zip") == expected


def test_annotators_with_a_folder_or_an_export_each_vote(tmp_path):
    for i, own in enumerate(VOTES):
        (folder := tmp_path / "brat" / str(i)).mkdir(parents=True)
        lines = (f"R{h}{t}\t{r.split()[0]} Arg1:T{h + 1} Arg2:T{t + 1}\n" for h, r, t in own)
        write_brat(folder, BRAT_ENTITIES + "".join(lines))
        (tmp_path / "studio").mkdir(exist_ok=True)
        (tmp_path / "studio" / f"{i}.json").write_text(as_lines(studio(studio_result(own))))
    for tool in ("brat", "studio"):
        (triples,), counts = read(tmp_path / tool)
        assert (len(triples), counts) == (2, {"merged": 1, "outvoted": 1})


def test_prodigys_unnamed_sessions_are_one_annotator(load):
    passes = [
        prodigy([link], _annotator_id=f"2023-07-2{i}_14-50-21") for i, link in enumerate(VOTES[2])
    ]
    assert len(load(*passes)[0][0]) == 3


def test_label_studio_tasks_without_regions_use_the_field_of_the_others(tmp_path):
    note = "A longer note " * 9
    tasks = (
        studio({"result": []}, body="Rain.", note=note),
        studio(studio_result(), body=TEXT, note=note),
    )
    (tmp_path / "a.jsonl").write_text(as_lines(*tasks))
    assert [record.text for record in read_texts(tmp_path / "a.jsonl")] == ["Rain.", TEXT]


def test_label_studio_offsets_may_be_floats_or_strings(load):
    given = [(text, float(start), str(end), label) for text, start, end, label in ENTITIES]
    assert load(studio(studio_result(LINKS, given))) == ([TRIPLES], {})


def test_a_doccano_span_with_a_space_at_its_edge_keeps_its_units(load):
    entities = [("", 0, 4, "PER"), ("", 15, 22, "ORG")]
    (triple,) = load(doccano([(0, "r", 1)], "Mira 😀 founded Norvik.", entities))[0][0]
    assert triple[2].text == "Norvik"


def test_convert_says_when_it_found_no_annotation(odrte, tmp_path):
    (tmp_path / "a.jsonl").write_text(as_lines({"text": TEXT, "label": [], "annotator": 1}))
    assert "JSON-MIN" in odrte("convert", tmp_path / "a.jsonl", "-")[1]


def test_a_dispute_over_a_type_does_not_split_the_vote(load):
    retyped = [(*MIRA[:3], "ORG"), NORVIK, OSLO]
    versions = studio_result(LINKS, retyped), studio_result(), studio_result([])
    assert load(studio(*versions))[0] == [TRIPLES]


def test_one_annotators_passes_add_up(load):
    assert load(prodigy(LINKS[:1]), prodigy(LINKS[1:])) == ([TRIPLES], {"merged": 1})


def test_label_studio_directions_and_several_labels(load):
    def triples(direction):
        return load(studio(studio_result([(0, "a+b", 1)], direction=direction)))[0][0]

    assert triples("left") == [(NORVIK, "a", MIRA), (NORVIK, "b", MIRA)]
    assert set(triples("bi")) == {*triples("left"), *triples("right")}


def test_label_studio_skips_truths_and_predictions(load):
    skipped = studio_result() | {"was_cancelled": True}
    assert load(studio(skipped)) == ([None], {"not_accepted": 1, "in_not_accepted": 2})
    assert load(studio(skipped, {"result": []}))[0] == [[]]
    truth = studio_result(LINKS[:1]) | {"ground_truth": True}
    assert load(studio(studio_result(), studio_result(), truth)) == ([[FOUNDED]], {"overruled": 1})
    assert load(studio() | {"predictions": [studio_result(), 5]}) == ([None], {"unsubmitted": 2})


def test_label_studio_finds_the_labelled_field(load):
    assert load(studio(studio_result(), text="A longer note " * 9, body=TEXT))[0] == [TRIPLES]


def test_label_studio_regions_that_are_not_text(load):
    annotation = studio_result([*LINKS, (0, "shown in", 9)])
    annotation["result"].append({"id": "r9", "type": "rectanglelabels", "value": {"x": 1}})
    assert load(studio(annotation)) == ([TRIPLES], {"attribute": 1, "not_text": 1})


@pytest.mark.parametrize(
    ("opening", "counted"), [("🎉🎉 ", 3), ("🎉🎉 ", 5), ("a\r\nb\r\n", 6), ("a\r\nb\r\n", 4)]
)
def test_offsets_in_characters_in_utf16_or_with_short_line_ends(opening, counted, load, tmp_path):
    def shifted(by):
        return [(text, start + by, end + by, label) for text, start, end, label in ENTITIES]

    text, given, right = opening + TEXT, shifted(counted), shifted(len(opening))
    expected = [[(right[h], r, right[t]) for h, r, t in LINKS]]
    assert load(doccano(LINKS, text, given))[0] == expected
    assert load(prodigy(LINKS, text, given))[0] == expected
    assert load(studio(studio_result(LINKS, given), text=text))[0] == expected
    lines = "".join(f"T{i}\t{k} {a} {b}\t{t}\n" for i, (t, a, b, k) in enumerate(given))
    write_brat(tmp_path, lines + "R1\tfounded Arg1:T0 Arg2:T1\n", text)
    assert read(tmp_path / "a.ann")[0] == [expected[0][:1]]


def test_doccano_texts_that_nobody_has_reached_are_not_negatives(load):
    blanks = [doccano([], f"Text {i}", []) for i in range(12)]
    records, counts = load(blanks[0], doccano(), *blanks[1:])
    assert (records, counts) == ([[], TRIPLES] + [None] * 11, {"blank": 1, "untouched": 11})


def test_brat_line_types(tmp_path):
    others = (
        "R1\tfounded Arg1:T1 Arg2:T2\t\n\nR2\tseat Arg2:T3 Arg1:T2\nR3\twhere From:E1 To:T3\n"
        "T4\tStart 10 17\tfounded\nE1\tStart:T4 Agent:T1\n*\tAlias T2 T3\n"
        "A1\tNegation E1\nM1\tSure E1\nN1\tReference T3 Wiki:1\tOslo\n#1\tAnnotatorNotes T1\thm\n"
    )
    triples = [FOUNDED, (NORVIK, "seat", OSLO), (("founded", 10, 17, "Start"), "where", OSLO)]
    triples += [(NORVIK, "Alias", OSLO), (OSLO, "Alias", NORVIK)]
    expected = [triples], {"event": 1, "attribute": 4}
    assert read(write_brat(tmp_path, BRAT_ENTITIES + others)) == expected
    saved_again = "\ufeff" + (BRAT_ENTITIES + others).replace("\n", "\r\n").replace("\t", "  ")
    assert read(write_brat(tmp_path, saved_again, "\ufeff" + TEXT) / "a.txt") == expected


def test_brat_counts_a_byte_order_mark(tmp_path):
    write_brat(tmp_path, "T1\tPER 1 10\tMira Holt\nR1\tis Arg1:T1 Arg2:T1", "\ufeff" + TEXT)
    assert read(tmp_path)[0] == [[(MIRA, "is", MIRA)]]


def test_brat_discontinuous_entities(tmp_path):
    lines = "T1\tPER 0 4;5 9\tMira Holt\nT2\tORG 18 24;28 32\tNorvik Oslo\nR1\tr Arg1:T1 Arg2:T2"
    widened = "Norvik in Oslo", 18, 32, "ORG"
    assert read(write_brat(tmp_path, lines)) == ([[(MIRA, "r", widened)]], {"discontinuous": 1})


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("R1\tr Arg1:T1 Arg2:T9", "line 4.*no entity 'T9'"),
        ("T4\tPER 2 6\tOslo", "line 4.*not 'Oslo'"),
        ("T4\tPER 0 4;28 32\tMira Voss", "line 4.*not 'Mira Voss'"),
        ("T4\tPER 0 400\tOslo", "line 4.*not a stretch"),
        ("T1\tLOC 28 32\tOslo", "two entities have this id"),
        ("X1\twhat", "line 4.*not a brat annotation"),
    ],
)
def test_bad_brat_names_the_line(line, message, tmp_path):
    with pytest.raises(UserError, match=message):
        read(write_brat(tmp_path, BRAT_ENTITIES + line))


def test_docred_joins_the_nearest_mentions_and_keeps_its_clusters():
    record = copy.deepcopy(JSON["docred"])
    record["sents"].append(["\xa0", "Holt", "left", "Oslo"])
    record["vertexSet"][0] += [{"sent_id": 2, "pos": [0, 2], "type": "PER"}] * 2
    record["vertexSet"][2].append({"sent_id": 2, "pos": [3, 4], "type": "LOC"})
    record["labels"] = [{"h": 0, "t": 2, "r": "P551", "evidence": [2]}]
    parsed = parse_annotated(record, "")
    assert parsed.facts[0][:3] == (("Holt", 37, 41, "PER"), "residence", ("Oslo", 47, 51, "LOC"))
    assert parsed.facts[0][4:] == (0, 2, ((37, 51),))
    assert parsed.fields["clusters"] == [
        [[0, 9, "PER"], [37, 41, "PER"]],
        [[18, 24, "ORG"]],
        [[28, 32, "LOC"], [47, 51, "LOC"]],
    ]
    assert parsed.fields["sentence_starts"] == [0, 18, 35]
    del record["labels"]
    assert parse_annotated(record, "").facts is None


def test_duie_version_1_and_qualifiers(load):
    plain = {"subject": "mira holt", "predicate": "founded", "object": "Norvik"}
    plain |= {"subject_type": "PER", "object_type": "ORG"}
    assert load({"text": TEXT, "spo_list": [plain]}) == ([[FOUNDED]], {})
    slots = plain | {"object": {"@value": "Norvik", "inArea": "Oslo"}}
    assert load({"text": TEXT, "spo_list": [slots]}) == ([[FOUNDED]], {"qualifier": 1})


def test_tplinker_spans_that_cut_words_are_kept(load):
    relation = {"subject": "Nor", "subj_char_span": [18, 21], "predicate": "r", "object": "Oslo"}
    entity = {"text": "Oslo", "type": "DEFAULT"}
    record = {"text": TEXT, "relation_list": [relation], "entity_list": [entity]}
    assert load(record)[0] == [[(("Nor", 18, 21, ""), "r", ("Oslo", 28, 32, ""))]]


def test_a_tplinker_entity_with_wrong_offsets_is_placed_by_its_string(load):
    record = copy.deepcopy(JSON["tplinker"])
    record["entity_list"][1]["char_span"] = [0, 9]
    assert load(record) == ([TRIPLES], {"misplaced": 1})


@pytest.mark.parametrize(
    ("bad", "field"),
    [
        (doccano([(0, "r", 5)]), "relations[0].to_id"),
        (studio(studio_result([(5, "r", 0)])), "annotations[0].result[0].from_id"),
        (studio(studio_result([], [("Oslo", 2, 6, "X")])), "annotations[0].result[0]"),
        (studio(text="/data/upload/1/a.txt"), "data.text"),
        (prodigy([], entities=[("Oslo", 2, 6, "X")]), "spans[0]"),
        (prodigy(relations=[{"head": 9, "child": 1}]), "relations[0].head"),
        (JSON["docred"] | {"labels": [{"h": 0, "t": -1, "r": "P1"}]}, "labels[0].t"),
        (JSON["docred"] | {"vertexSet": [[{"sent_id": 0, "pos": [2, 4]}]]}, "vertexSet[0][0]"),
        (JSON["dygie"] | {"relations": [[[0, 1, 7, 7, "r"]]]}, "relations[0][0]"),
    ],
)
def test_a_broken_reference_names_the_record_and_field(bad, field, load):
    with pytest.raises(UserError) as error:
        load(bad)
    assert f'a.jsonl, line 1, field "{field}"' in str(error.value)


def slots(value):
    for key in list(value) if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from slots(value[key])


JUNK = [None, True, -1, 0, 3, 10**20, 1.5, "", " ", "x", "\ud83c", [], [[]], [1], {}, {"a": 1}]


@pytest.mark.parametrize("format", JSON)
@given(st.randoms(use_true_random=True))
def test_a_damaged_export_gives_a_record_or_a_clear_error(format, rng):
    for _ in range(10):
        value = json.loads(json.dumps(JSON[format]))
        parent, key = rng.choice(list(slots(value)))
        if rng.random() < 0.2:
            del parent[key]
        else:
            parent[key] = rng.choice(JUNK)
        try:
            record = parse_annotated(value, "here")
            record.annotate(record.tokenize(english))
        except UserError as error:
            assert str(error).startswith('here, field "')
        else:
            placed = [each for each in record.mentions if each.start is not None]
            assert all(record.text[each.start : each.end] == each.text for each in placed)


@pytest.mark.parametrize(
    "content",
    [
        CSV,
        "\ufeffMy facts;;\r\n\r\n" + CSV.replace(",", ";").replace("\n", ";\r\n;;\r\n"),
        CSV.replace("text,head,head_type", "Sentence, Subject ,Subject Type").replace(",", "\t"),
        CSV.replace(f"\n{TEXT},Norvik", "\n,Norvik"),
        CSV.replace(f"{TEXT},Norvik", f"{TEXT} , Norvik") + "\ufeff" + CSV.upper().split("\n")[0],
        CSV.replace("head,head_type,relation", "head_name,head_type,Relation Name"),
    ],
)
def test_a_spreadsheet_as_people_type_it(content, tmp_path):
    (tmp_path / "a.csv").write_bytes(content.encode())
    assert read(tmp_path / "a.csv") == ([TRIPLES], {})


def test_spreadsheet_row_numbers_negatives_and_scores(tmp_path):
    rows = (
        "id;text;head;relation;tail;score\n1;a b;a;r;b;0,5\n2;a b;b;r;a;\n3;c;-;-;-;\n4;a c;a;NA;c;"
    )
    (tmp_path / "a.csv").write_text(rows)
    records = list(read_annotated(tmp_path / "a.csv", english.vocab))
    assert [[fact.score for fact in each.facts] for each in records] == [[0.5, None], [], []]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("head,relation,tail\na,r,b\n", "headings text, head, relation and tail"),
        ("text,head,relation,tail,Head\na b,a,r,b,b\n", "two columns are headed 'Head'"),
        ("text,head,relation,tail\na b,a,r,\n", 'line 2, field "tail"'),
        ("text,head,relation,tail\n,a,r,b\n", "line 2: the row has no text"),
        ("text,head,relation,tail,head_start,head_end\na b,a,r,b,2,3\n", 'line 2, field "head"'),
    ],
)
def test_a_bad_spreadsheet_says_why(content, message, tmp_path):
    (tmp_path / "a.csv").write_text(content)
    with pytest.raises(UserError, match=message):
        read(tmp_path / "a.csv")


def test_a_stray_spreadsheet_in_a_folder_is_skipped_with_a_notice(tmp_path, caplog):
    (tmp_path / "a.csv").write_text(CSV)
    (tmp_path / "notes.csv").write_text("who,when\n")
    assert read(tmp_path)[0] == [TRIPLES]
    assert "notes.csv" in caplog.text


@pytest.mark.parametrize("content", [b"plain", gzip.compress(b'{"text": "a"}\n' * 99)[:-12]])
def test_a_damaged_gzip_file_says_so(content, tmp_path):
    (tmp_path / "a.jsonl.gz").write_bytes(content)
    with pytest.raises(UserError, match="not a whole gzip file"):
        list(read_texts(tmp_path / "a.jsonl.gz"))
