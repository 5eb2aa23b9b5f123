"""Writing spreadsheets and graphs, read back by other libraries."""

import csv
import io
import re
import unicodedata
from pathlib import Path

import networkx
import pytest
import rdflib
import spacy
from hypothesis import given
from hypothesis import strategies as st

import spacy_odrte
from spacy_odrte.data.records import Fact, Mention, Record
from spacy_odrte.formats.input_file import InputFile
from spacy_odrte.formats.negatives import is_negative
from spacy_odrte.formats.sheets import reader, spreadsheet, writer
from spacy_odrte.graph import building as graph
from spacy_odrte.graph import graphml, turtle

from . import toys
from .exports import CSV

english = spacy.blank("en")
HOSTILE = [
    "=1+1",
    "@SUM(A1)",
    "-2+3",
    "'=x",
    "<b>&",
    'a"b\\',
    "a> . <x",
    "50%",
    "..",
    "林岚",
    "\x07",
]
names = (st.sampled_from(HOSTILE) | st.text(min_size=1, max_size=6)).filter(
    lambda name: name == name.strip() and "\0" not in name
)


def record_of(head, relation, tail, source="s"):
    text = f"{head} and {tail}"
    ends = Mention(head, 0, len(head), tail), Mention(tail, len(head) + 5, len(text))
    return Record("here", text, [Fact(ends[0], relation, ends[1], 0.75)], [], {"id": source})


def read_sheet(content):
    file = InputFile(Path("a.csv"), None, english.vocab)
    file.lines = io.StringIO(content, newline="")
    return reader.read(file)


def written(write, records):
    stream = io.BytesIO()
    write(records, stream)
    return io.BytesIO(stream.getvalue())


def test_mentions_of_a_name_merge_and_edges_keep_their_source(nlp):
    texts = [toys.FOUNDED, "Mira\nHolt founded Norvik. Mira Holt founded Norvik.", "Nobody came."]
    docs = list(nlp.pipe(texts))
    result = spacy_odrte.to_graph(docs, ids=["a", "b", "c"])
    assert dict(result.nodes(data="type")) == {"Mira Holt": "PER", "Norvik": "ORG"}
    assert result.nodes["Norvik"]["mentions"] == 3
    first, second = result["Mira Holt"]["Norvik"].values()
    assert (first["relation"], first["source_id"], second["source_id"]) == ("founded", "a", "b")
    assert (first["score"], first["source_text"]) == (docs[0]._.triples[0].score, toys.FOUNDED)
    assert list(spacy_odrte.to_graph(docs[0]).edges(data="source_id")) == [
        ("Mira Holt", "Norvik", "0")
    ]


def test_unicode_forms_merge_but_letter_cases_do_not():
    spellings = "Zoë", unicodedata.normalize("NFD", "Zoë"), "ZOË"
    assert set(graph.graph_of(record_of(s, "r", "x") for s in spellings)) == {"Zoë", "ZOË", "x"}


@given(names, names, names)
def test_graphml_reads_back(head, relation, tail):
    records = [record_of(head, relation, tail, source) for source in (head, "other")]
    result = networkx.read_graphml(written(graphml.write, records))
    head, relation, tail = map(graph.name_of, (head, relation, tail))
    edges = [(*ends, e["relation"], e["score"], e["source_id"]) for *ends, e in result.edges.data()]
    assert edges == [(head, tail, relation, 0.75, source) for source in (head, "other")]


@given(names, names, names)
def test_turtle_reads_back(head, relation, tail):
    result = rdflib.Graph().parse(
        written(turtle.write, [record_of(head, relation, tail)]), "", "ttl"
    )
    statement = result.value(predicate=rdflib.RDF.type, object=rdflib.RDF.Statement, any=False)
    parts = [result.value(statement, rdflib.RDF[key]) for key in ("subject", "predicate", "object")]
    assert tuple(parts) in result
    labels = [str(result.value(part, rdflib.RDFS.label)) for part in parts]
    assert labels == list(map(graph.name_of, (head, relation, tail)))
    assert result.value(statement, turtle.ODRTE.score).toPython() == 0.75


@given(names, names.filter(lambda name: not is_negative(name)), names)
def test_a_spreadsheet_runs_no_formula_and_reads_back_exactly(head, relation, tail):
    record = record_of(head, relation, tail, head)
    record.fields["=note"] = tail
    content = written(writer.write_csv, [record]).read().decode("utf-8-sig")
    for cell in (cell for row in csv.reader(io.StringIO(content, newline="")) for cell in row):
        assert not cell.startswith(("=", "+", "-", "@", "\t", "\r")) or float(cell) is not None
    (again,) = read_sheet(content)
    assert (again.text, again.facts, again.fields) == (record.text, record.facts, record.fields)


@pytest.mark.parametrize("cell", ["3M", "1902", "-5", "'90s", "<b>", "a=b", ".5", "?"])
def test_a_harmless_cell_is_written_as_it_is(cell):
    assert spreadsheet.guard(cell) == spreadsheet.unguard(cell) == cell


@pytest.mark.parametrize("cell", ["=1", " =1", "\uff1d1", "+1+1", "-A1", "@A1", "\t1", "'=1"])
def test_a_formula_is_guarded(cell):
    assert spreadsheet.guard(cell) == f"'{cell}"


@pytest.mark.parametrize("relation", ["住在", "%", "a~ b", "émigré of"])
def test_turtle_has_no_broken_percent_escape(relation):
    content = written(turtle.write, [record_of("a", relation, "b")]).read().decode()
    iris = re.findall("<(urn:[^>]*)>", content)
    assert iris and not re.search("%(?![0-9A-F]{2})", " ".join(iris))


def test_a_sentence_becomes_a_graph(nlp):
    sentence = nlp(f"Nobody came. {toys.FOUNDED}")[3:]
    ((_, _, edge),) = spacy_odrte.to_graph(sentence, "a1").edges(data=True)
    assert (edge["source_id"], edge["source_text"]) == ("a1", toys.FOUNDED)


def test_a_long_text_is_written_once():
    text = "word " * 5000
    facts = [Fact(Mention("word", 0, 4), "r", Mention("word", i, i + 4)) for i in range(0, 500, 5)]
    stream = written(writer.write_csv, [Record("", text, facts), Record("", "No fact.", [])])
    assert len(stream.getvalue()) < 1.5 * len(text)
    again = read_sheet(stream.read().decode("utf-8-sig"))
    assert [(each.text, each.facts) for each in again] == [(text, facts), ("No fact.", [])]


def test_what_a_spreadsheet_cannot_hold_is_reported(caplog):
    records = [Record("a", "x"), Record("b", "y", [], [Mention("y", 0, 1)], {"late": 1})]
    written(writer.write_csv, records)
    assert [record.getMessage()[:12] for record in caplog.records] == [
        "1 texts are ",
        "1 entities a",
        "1 values hav",
    ]


OUTPUTS = ["jsonl", "jsonl.gz", "spacy", "csv", "tsv", "ttl", "graphml", "html"]


@pytest.mark.parametrize("suffix", OUTPUTS)
def test_both_commands_write_each_format_and_a_failure_keeps_the_old_file(
    suffix, odrte, saved_model, tmp_path
):
    source, output = tmp_path / "in.csv", tmp_path / f"out.{suffix}"
    source.write_text(CSV)
    odrte("extract", saved_model, source, "--from", "csv", "-o", output)
    assert "1 texts with 2 triples" in odrte("convert", source, output)[1]
    before = output.read_bytes()
    if suffix in OUTPUTS[:5]:
        assert "1 texts with 2 triples" in odrte("convert", output, "-")[1]
    else:
        assert b"based in" in before
    bad = toys.write_lines(tmp_path / "bad.jsonl", [{"text": "a", "triples": []}, {"text": 1}])
    odrte("convert", bad, output, status=1)
    odrte("extract", saved_model, bad, "-o", output, status=1)
    assert output.read_bytes() == before
    assert {file.name for file in tmp_path.iterdir()} == {
        *("in.csv", "bad.jsonl", output.name, f"incomplete-{output.name}")
    }
