"""Entities that the user gives, and entities that the component writes."""

import pickle

import pytest
import spacy
from spacy.tokens import Span
from thinc.api import Adam

from spacy_odrte.errors import UserError
from spacy_odrte.formats.corpus import read_examples

from . import toys
from .toys import FOUNDED, strings

TWO_FOUNDERS = "Mira and Jon founded and run Norvik."


def labelled(spans):
    return [(span.text, span.label_) for span in spans]


@pytest.mark.parametrize("kind", ["cnn", "vertices"])
@pytest.mark.parametrize("source", ["ents", "mine"])
def test_heads_and_tails_can_be_restricted_to_given_entities(kind, source, trained, monkeypatch):
    nlp = trained(kind)
    monkeypatch.setattr(nlp.get_pipe("odrte"), "restrict_to", source)
    doc, bare = nlp.make_doc(f"Nobody came.\n{TWO_FOUNDERS}"), nlp.make_doc(FOUNDED)
    spans = [Span(doc, 6, 7, "PERSON"), Span(doc, 10, 11, "FIRM")]
    if source == "ents":
        doc.ents, bare.ents = spans, []
    else:
        doc.spans[source], bare.spans[source] = spans * 2, []
    bare, doc = nlp.pipe([bare, doc])
    assert strings(bare) == set()
    assert strings(doc) == {("Jon", "founded", "Norvik"), ("Jon", "runs", "Norvik")}
    assert {(t.head.label_, t.tail.label_) for t in doc._.triples} == {("PERSON", "FIRM")}


@pytest.mark.parametrize("source", ["ents", "mine"])
def test_entities_that_were_never_set_are_an_error(source, saved_model):
    with pytest.raises(UserError, match="nothing has set"):
        spacy.load(saved_model, config={"components.odrte.restrict_to": source})(FOUNDED)


@pytest.mark.parametrize("kind", ["cnn", "vertices"])
def test_writing_to_ents_leaves_another_components_alone(kind, trained, monkeypatch):
    nlp = trained(kind)
    monkeypatch.setattr(nlp.get_pipe("odrte"), "entities_to", "ents")
    doc = nlp.make_doc(FOUNDED)
    doc.ents = [Span(doc, 1, 2, "SURNAME")]
    assert labelled(nlp(doc).ents) == [("Holt", "SURNAME"), ("Norvik", "ORG")]
    assert [span.text for span in nlp("Bergen Art Museum opened in Voss.").ents] == [
        "Bergen Art Museum",
        "Voss",
    ]


def test_entities_outside_triples_are_learned_and_written_to_a_span_group(tmp_path):
    entities = [{"text": "Jon", "label": "PER"}, {"text": "Voss", "label": "LOC"}]
    records = [
        *toys.native_records(),
        {"text": "Jon saw Voss.", "triples": [], "entities": entities},
    ]
    nlp = toys.build("cnn", entities_to="found")
    examples = read_examples(toys.write_lines(tmp_path / "data.jsonl", records), nlp)
    optimizer = nlp.initialize(lambda: examples, sgd=Adam(0.004))
    for _ in range(60):
        nlp.update(examples, sgd=optimizer)
    doc = nlp.make_doc("Jon saw Voss.")
    doc.spans["found"] = [Span(doc, 1, 2, "VERB")]
    assert labelled(nlp(nlp(doc)).spans["found"]) == [
        ("saw", "VERB"),
        ("Jon", "PER"),
        ("Voss", "LOC"),
    ]
    assert (doc._.triples, doc.ents) == ((), ())


@pytest.mark.parametrize(
    ("factory", "settings", "required"),
    [
        ("odrte", {}, []),
        ("odrte", {"restrict_to": "ents"}, ["doc.ents"]),
        ("odrte", {"restrict_to": "mine"}, ["doc.spans"]),
        ("docre", {"entities_from": "ents"}, ["doc.ents"]),
    ],
)
def test_analyze_pipes_shows_what_given_entities_require(factory, settings, required):
    nlp = spacy.blank("en")
    nlp.add_pipe(factory, config=settings)
    nlp.add_pipe(factory, name="plain")
    analysis = pickle.loads(pickle.dumps(nlp)).analyze_pipes()
    assert analysis["summary"][factory]["requires"] == required
    assert analysis["problems"] == {factory: required, "plain": []}
    nlp.add_pipe("ner", first=True)
    assert "doc.ents" not in nlp.analyze_pipes()["problems"][factory]
