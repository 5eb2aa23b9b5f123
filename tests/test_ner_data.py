"""`doc.ents` in training data, from which a `ner` beside `odrte` learns."""

import pytest
import spacy
from spacy.tokens import DocBin

from spacy_odrte.errors import UserError
from spacy_odrte.extraction.conversion import convert

from .exports import JSON, TEXT
from .toys import write_lines


def corpus_of(path):
    return spacy.registry.readers.get("spacy-odrte.Corpus.v1")(path)


def tags(doc):
    return " ".join(f"{t.ent_iob_}{t.ent_type_[:1]}" or "?" for t in doc)


def triple(head, tail):
    return {"triples": [{"head": head, "relation": "r", "tail": tail}]}


@pytest.mark.parametrize(
    ("record", "expected"),
    [
        *((record, "BP IP O BO O BL O") for record in JSON.values()),
        ({"entities": [[0, 4, "X"], [0, 9, "PER"]]}, "BP IP O O O O O"),
        ({"entities": [[0, 9, "X"], [5, 24, "ORG"]]}, "? BO IO IO O O O"),
        ({"entities": [[18, 21, "ORG"], [28, 32, "LOC"]]}, "O O O ? O BL O"),
        (triple([0, 9, "PER"], "Norvik"), "BP IP O ? O O O"),
        (triple("Mira Holt", "Norvik"), "? ? ? ? ? ? ?"),
        (triple({"text": "a", "label": "X"}, [2, 3, "Y"]) | {"text": "a b a"}, "BX BY ?"),
        ({"clusters": [[[0, 9, "PER"]], [[28, 32]]]}, "BP IP O O O ? O"),
        ({}, "? ? ? ? ? ? ?"),
        ({"entities": []}, "O O O O O O O"),
    ],
)
def test_references_and_docbins_have_ents(record, expected, tmp_path):
    nlp = spacy.blank("en")
    record = record if record in JSON.values() else {"text": TEXT, "triples": []} | record
    source = write_lines(tmp_path / "a.jsonl", [record])
    (example,) = corpus_of(source)(nlp)
    convert(source, tmp_path / "a.spacy", nlp)
    (written,) = DocBin().from_disk(tmp_path / "a.spacy").get_docs(nlp.vocab)
    assert tags(example.reference) == tags(written) == expected
    assert not example.predicted.has_annotation("ENT_IOB")


def test_a_ner_learns_from_the_corpus_reader(tmp_path):
    spacy.util.fix_random_seed(0)
    nlp = spacy.blank("en")
    nlp.add_pipe("ner")
    corpus = corpus_of(write_lines(tmp_path / "a.jsonl", [JSON["spert"]]))
    optimizer = nlp.initialize(lambda: corpus(nlp))
    for _ in range(30):
        nlp.update(list(corpus(nlp)), sgd=optimizer)
    assert tags(nlp(TEXT)) == "BP IP O BO O BL O"


def test_an_untrained_ner_refuses_data_without_types(tmp_path):
    nlp = spacy.blank("en")
    ner = nlp.add_pipe("ner")
    corpus = corpus_of(write_lines(tmp_path / "a.jsonl", [{"text": TEXT} | triple("Mira", "Oslo")]))
    with pytest.raises(UserError, match="no entity has a type, so the component 'ner'"):
        nlp.initialize(lambda: corpus(nlp))
    ner.add_label("PER")
    assert len(list(corpus(nlp))) == 1
