"""The sample corpus and the manual's own examples."""

import json
import re
from collections import Counter
from pathlib import Path

import spacy

from spacy_odrte.formats.corpus import read_examples
from spacy_odrte.formats.json_records import parse_annotated
from spacy_odrte.table.examples import Annotation

ROOT = Path(__file__).parent.parent


def blocks(page, language):
    return re.findall(f"```{language}\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)


def test_the_component_pages_example_runs():
    (code,) = blocks("docs/component.md", "python")
    names = {}
    exec(code, names)
    assert names["triple"].score > 0.5


def test_the_readmes_example_runs(saved_model, capsys):
    (code,) = blocks("README.md", "python")
    exec(code.replace('"model/model-best"', repr(str(saved_model))), {})
    assert capsys.readouterr().out.startswith("Mira Holt founded Norvik ")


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
