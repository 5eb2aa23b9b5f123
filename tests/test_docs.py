"""The sample corpus and the manual's own examples."""

import json
import re
import shlex
import sys
from collections import Counter
from pathlib import Path
from unittest.mock import MagicMock

import pytest
import spacy
import typer

import spacy_odrte
from spacy_odrte.cli import app
from spacy_odrte.formats.corpus import read_examples
from spacy_odrte.formats.json_records import parse_annotated
from spacy_odrte.pipes.annotation import Annotation

from . import parses, toys
from .exports import TEXT, as_lines, prodigy

ROOT = Path(__file__).parent.parent


def blocks(page, language):
    return re.findall(f"```{language}\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)


def commands(page):
    """The arguments of each `odrte` command on a page."""
    lines = "".join(blocks(page, "sh")).replace("\\\n", "").splitlines()
    split = (shlex.split(line, comments=True) for line in lines)
    return [words[words.index("odrte") + 1 :] for words in split if "odrte" in words[:2]]


def quickly(arguments):
    return *arguments, *["--preset", "cnn", "--epochs", 60] * (arguments[0] == "train")


def test_every_command_in_the_manual_parses():
    group = typer.main.get_command(app)
    found = [each for page in ("README.md", *ROOT.glob("docs/*.md")) for each in commands(page)]
    for name, *arguments in found:
        group.commands[name].make_context(name, arguments)
    assert len(found) > 20


@pytest.mark.parametrize(
    ("pages", "outputs"),
    [
        (["README.md", "docs/corpora.md"], ["graph.graphml", "triples.jsonl"]),
        (["docs/annotator.md"], ["article.onf", "annotated/a.onf", "train.spacy"]),
    ],
)
def test_the_guides_commands_run(odrte, annotator, tmp_path, monkeypatch, pages, outputs):
    """Those on Ray run in its own tests."""
    monkeypatch.chdir(tmp_path)
    for name in ("train", "test", "articles"):
        toys.write_lines(Path(f"{name}.jsonl"), toys.native_records())
    Path("articles").mkdir()
    for name in ("article.txt", "articles/a.txt"):
        Path(name).write_text(parses.TEXT)
    for arguments in (each for page in pages for each in commands(page) if "--ray" not in each):
        odrte(*quickly(arguments))
    assert all(Path(name).stat().st_size for name in outputs)


def test_the_component_pages_examples_run(saved_model, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    names = {"spacy_odrte": spacy_odrte}
    for code in blocks("docs/component.md", "python") + blocks("docs/training.md", "python"):
        exec(code.replace('"model/model-best"', repr(str(saved_model))), names)
    assert capsys.readouterr().out.endswith(blocks("docs/component.md", "text")[-1])
    assert toys.strings(spacy.load("model")(toys.FOUNDED)) == toys.FACTS[toys.FOUNDED]


def test_every_link_in_the_manual_leads_somewhere():
    def anchors(page):
        headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
        return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}

    for page in (*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")):
        for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
            target = page.parent / name if name else page
            assert target.exists() and (not anchor or anchor in anchors(target)), (page, anchor)


def test_the_readmes_example_runs(saved_model, capsys):
    (code,) = blocks("README.md", "python")
    exec(code.replace('"model/model-best"', repr(str(saved_model))), {})
    assert capsys.readouterr().out.startswith("Mira Holt founded Norvik ")


def test_the_document_and_annotator_examples_run(saved_docre, annotator, capsys):
    for code in blocks("docs/documents.md", "python") + blocks("docs/annotator.md", "python"):
        code = code.replace("the software company Norvik in 2010", "Norvik")  # as the toy knows it
        exec(code.replace('"en_docred"', repr(str(saved_docre))), {})
    out = capsys.readouterr().out
    assert "Norvik | founded by | Mira Holt" in out and "bear.02 [('ARG1', 'Mira Holt')" in out


def test_the_scoring_example_runs(saved_model):
    (code,) = blocks("docs/scoring.md", "python")
    names = {}
    exec(code.replace('"model/model-best"', repr(str(saved_model))), names)
    assert {"OrgBased_In", "Located_In"} <= names["scores"]["triples_per_type"].keys()


def test_the_guide_goes_from_an_export_to_a_graph(odrte, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    texts = [f"{TEXT}{' So.' * i}" for i in range(10)]
    Path("export.jsonl").write_text(as_lines(*(prodigy(text=text) for text in texts)))
    Path("articles").mkdir()
    Path("articles/a.txt").write_text(TEXT)
    for arguments in commands("docs/graphs.md"):
        odrte(*quickly(arguments))

    neo4j = MagicMock()
    monkeypatch.setitem(sys.modules, "neo4j", neo4j)
    names = {}
    for code in blocks("docs/graphs.md", "python"):
        exec(code, names)
    sent = neo4j.GraphDatabase.driver().__enter__().execute_query.call_args.kwargs["edges"]
    assert [(each["head"], each["values"]["source_id"]) for each in sent] == [
        ("Mira Holt", "a.txt"),
        ("Norvik", "a.txt"),
    ]
    assert len(list(tmp_path.glob("*.html"))) == 4


def test_the_formats_guide_shows_its_real_output(odrte, tmp_path, monkeypatch):
    (content,) = blocks("docs/formats.md", "csv")
    monkeypatch.chdir(tmp_path)
    Path("facts.csv").write_text(content)
    assert [odrte(*commands("docs/formats.md")[0])[1]] == blocks("docs/formats.md", "text")
    assert [Path("facts.jsonl").read_text()] == blocks("docs/formats.md", "jsonl")


def test_the_example_records_are_valid():
    for line in blocks("README.md", "json") + blocks("docs/formats.md", "json"):
        assert parse_annotated(json.loads(line), "").facts[0].tail.start == 18


def test_the_sample_corpus_is_learnable_and_its_test_names_are_new():
    nlp = spacy.blank("en")
    train, dev, test = (
        read_examples(ROOT / f"assets/sample/{split}.jsonl", nlp)
        for split in ("train", "dev", "test")
    )

    def names(examples):
        spans = (span for eg in examples for span in eg.reference.spans.get("odrte", ()))
        return {span.text for span in spans if span.label_ != "LOC"}

    relations = Counter(triple.relation for eg in train for triple in eg.reference._.triples)
    assert len(train) >= 600
    assert len(relations) == 10 and min(relations.values()) >= 60
    assert not any(Annotation.of(example).unaligned for example in train + dev + test)
    assert names(dev + test) and not names(train) & names(dev + test)
