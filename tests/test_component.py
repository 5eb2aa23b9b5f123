"""Predicting with the component, over each kind of tok2vec layer and both table networks."""

import math
import pickle
import subprocess
import sys
from importlib.metadata import distribution

import pytest
import spacy
from spacy.tokens import Doc

from spacy_odrte.errors import UserError

from . import toys
from .toys import FACTS, FOUNDED, offsets, strings


def scores(doc):
    return pytest.approx([triple.score for triple in doc._.triples], abs=1e-4)


def test_nested_shared_and_reflexive_triples_are_learned_and_negatives_too(any_nlp):
    assert {text: strings(any_nlp(text)) for text in FACTS} == FACTS


def test_entities_carry_their_types(any_nlp):
    (triple,) = any_nlp(FOUNDED)._.triples
    assert (triple.head.label_, triple.tail.label_, type(triple.score)) == ("PER", "ORG", float)


def test_empty_texts_have_no_triples_and_change_no_others(any_nlp):
    for texts in ([""], [" \n"], ["", " \n"], ["", FOUNDED, " \n", FOUNDED]):
        docs = list(any_nlp.pipe(texts))
        assert [strings(doc) for doc in docs] == [FACTS.get(text, set()) for text in texts]
        assert all(doc._.has_triple_annotation for doc in docs)
    assert any_nlp("")._.triples == ()


def test_odd_characters_give_finite_scores_and_true_offsets(any_nlp, monkeypatch):
    monkeypatch.setattr(any_nlp.get_pipe("odrte"), "threshold", 0.0)
    texts = ["Mira\n\nHolt joined Norvik", "Mira \u200b Holt\u200b 🎉 C++ Zoë", "\u200b", "\x00 a"]
    for text, doc in zip(texts, any_nlp.pipe(texts), strict=True):
        assert doc._.triples
        for triple in doc._.triples:
            assert math.isfinite(triple.score)
            for span in (triple.head, triple.tail):
                assert text[span.start_char : span.end_char] == span.text == span.text.strip()


@pytest.mark.parametrize("kind", ["cnn", "encoder", "inline", "vertices"])
def test_a_line_break_inside_a_name_changes_nothing(kind, trained):
    doc = trained(kind)("  Mira\nHolt  founded Norvik.\n")
    assert strings(doc) == {("Mira\nHolt", "founded", "Norvik")}
    assert [t.score for t in doc._.triples] == scores(trained(kind)(FOUNDED))


def test_alone_batched_evaluated_and_reloaded_agree(any_nlp, tmp_path):
    texts = [*FACTS, "Jon founded Oslo Port in Voss and runs Bergen Art Museum."]
    alone = [any_nlp(text) for text in texts]
    any_nlp.to_disk(tmp_path)
    rebuilt = spacy.util.load_model_from_config(any_nlp.config).from_bytes(any_nlp.to_bytes())
    loaded = spacy.load(tmp_path)
    for other in (any_nlp, loaded, rebuilt, pickle.loads(pickle.dumps(loaded))):
        for doc, expected in zip(other.pipe(texts), alone, strict=True):
            assert offsets(doc) == offsets(expected)
            assert [triple.score for triple in doc._.triples] == scores(expected)
    examples = [toys.example(any_nlp, *item) for item in FACTS.items()]
    assert any_nlp.evaluate(examples)["triples_f"] == 1.0


@pytest.mark.parametrize("kind", ["encoder", "vertices"])
def test_bf16_trains_and_finds_the_same_confident_triples(kind, trained, tmp_path, small_bf16):
    trained(kind).to_disk(tmp_path)
    keys = ("components.odrte.model.precision", "components.odrte.model.tok2vec.precision")
    nlp = spacy.load(tmp_path, config=dict.fromkeys(keys, "bf16"))
    nlp.get_pipe("odrte").run_on_share = 0
    assert {doc.text: strings(doc) for doc in nlp.pipe(FACTS)} == FACTS
    assert 0 < nlp.update([toys.example(nlp, *item) for item in FACTS.items()])["odrte"] < 1


def test_the_threshold_can_be_set_when_loading(saved_model):
    nlp = spacy.load(saved_model, config={"components.odrte.threshold": 1.0})
    assert nlp(FOUNDED)._.triples == ()


PROCESSES = """
import multiprocessing, sys, spacy, torch

if __name__ == "__main__":
    multiprocessing.set_start_method(sys.argv[2])
    torch.set_num_threads(2)
    nlp = spacy.load(sys.argv[1])
    texts = sys.argv[3:] * 20
    rows = lambda ds: [[(t.head.text, t.relation, t.tail.text) for t in d._.triples] for d in ds]
    first = rows(nlp.pipe(texts))
    assert any(first) and rows(nlp.pipe(texts, n_process=2, batch_size=80)) == first
"""


@pytest.mark.parametrize("method", ["fork", "spawn"])
@pytest.mark.parametrize("kind", ["encoder", "listener"])
def test_a_new_process_loads_and_runs_workers_after_a_first_call(kind, method, trained, tmp_path):
    trained(kind).to_disk(tmp_path / "model")
    (tmp_path / "run.py").write_text(PROCESSES)
    command = [sys.executable, tmp_path / "run.py", tmp_path / "model", method, *FACTS]
    assert subprocess.run(command, timeout=300).returncode == 0


def test_merge_entities_afterwards_keeps_the_text(saved_model):
    nlp = spacy.load(saved_model)
    nlp.add_pipe("entity_ruler").add_patterns([{"label": "ORG", "pattern": "Bergen Art Museum"}])
    nlp.add_pipe("merge_entities")
    doc = nlp("Bergen Art Museum opened in Voss.")
    assert doc[0].text == "Bergen Art Museum"
    assert strings(doc) == FACTS[doc.text]


@pytest.mark.parametrize(
    ("kind", "upstream"), [("listener", "transformer"), ("tok2vec", "tok2vec")]
)
def test_a_listener_needs_its_upstream_until_it_is_replaced(kind, upstream, trained, tmp_path):
    trained(kind).to_disk(tmp_path / "listening")
    nlp = spacy.load(tmp_path / "listening")
    with pytest.raises(UserError, match="has not run"):
        nlp(FOUNDED, disable=[upstream])
    nlp.replace_listeners(upstream, "odrte", ["model.tok2vec"])
    nlp.remove_pipe(upstream)
    nlp.to_disk(tmp_path / "alone")
    for pipeline in (nlp, spacy.load(tmp_path / "alone")):
        assert {doc.text: strings(doc) for doc in pipeline.pipe(FACTS)} == FACTS


def test_the_same_doc_twice_in_a_batch(trained):
    doc = trained("encoder").make_doc(FOUNDED)
    assert [strings(d) for d in trained("encoder").pipe([doc, doc])] == [FACTS[FOUNDED]] * 2


def test_an_uninitialized_component_says_so():
    nlp = spacy.blank("en")
    nlp.add_pipe("odrte")
    with pytest.raises(UserError, match="no weights"):
        nlp.get_pipe("odrte")(Doc(nlp.vocab, words=["Hello"]))


def test_every_entry_point_resolves():
    entry_points = distribution("spacy-odrte").entry_points
    assert len(entry_points) > 5
    assert all(callable(entry_point.load()) for entry_point in entry_points)


def test_a_blank_pipeline_imports_only_the_factory():
    code = "import spacy, sys; spacy.blank('en'); print(*(m for m in sys.modules if 'odrte.' in m))"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert {name.partition(".")[2] for name in modules} == {
        "factory",
        "data",
        "data.triples",
        "data.clusters",
        "data.layers",
    }
