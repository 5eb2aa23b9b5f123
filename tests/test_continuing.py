"""Continuing from a trained model, and data that is annotated for only some relations."""

import json

import pytest
import spacy
from spacy.training.initialize import init_nlp
from spacy.training.loop import train as spacy_train
from thinc.api import Adam

from spacy_odrte.formats.corpus import read_examples
from spacy_odrte.training.presets import load_preset

from . import stories, toys
from .toys import FACTS, FOUNDED, strings

# Annotated for `saw` alone, although one text also says who founded Norvik.
SEEN = "Mira saw rain."
NEW = [
    {
        "text": SEEN,
        "triples": [{"head": "Mira", "relation": "saw", "tail": {"text": "rain", "label": "SKY"}}],
    },
    *({"text": text, "triples": []} for text in FACTS if text != SEEN),
]
EXPECTED = FACTS | {SEEN: {("Mira", "saw", "rain")}}


def assert_old_and_new_relations(nlp):
    assert {doc.text: strings(doc) for doc in nlp.pipe(FACTS)} == EXPECTED
    assert nlp(SEEN)._.triples[0].tail.label_ == "SKY"
    assert nlp(FOUNDED)._.triples[0].tail.label_ == "ORG"


@pytest.fixture
def data(tmp_path):
    return toys.write_lines(tmp_path / "new.jsonl", NEW)


def test_init_from_keeps_the_old_relations(odrte, saved_model, data, tmp_path):
    options = "--init-from", saved_model, "--epochs", 80
    out, err = odrte("train", data, "--dev", data, "-o", tmp_path / "run", *options)
    assert "no triple of 4 of the model's relations" in err and "dev F1 100.0" in err
    assert_old_and_new_relations(spacy.load(out.strip()))


def test_spacy_train_with_a_source_does_too(saved_model, data):
    settings = {"paths.train": str(data), "paths.dev": str(data), "training.max_steps": 80}
    config = load_preset(
        "cnn", settings=settings | {"training.optimizer.learn_rate.warmup_steps": 5}
    )
    config["components"]["odrte"] = {"source": str(saved_model)}
    assert_old_and_new_relations(spacy_train(init_nlp(config))[0])


def test_without_a_new_relation_updates_can_unlearn_an_old_one(saved_model):
    nlp, optimizer = spacy.load(saved_model), Adam(0.004)
    for _ in range(30):
        nlp.update([toys.example(nlp, FOUNDED, set())], sgd=optimizer)
    assert strings(nlp(FOUNDED)) == set()


def test_init_from_reuses_the_models_own_settings(odrte, data, tmp_path):
    first = "train", data, "--dev", data, "--epochs", 1, "-o"
    odrte(
        *first, tmp_path / "a", "--preset", "cnn", "--lang", "de", "--set", "training.dropout=0.3"
    )
    options = "--init-from", tmp_path / "a/model-best", "--set", "system.seed=4"
    nlp = spacy.load(odrte(*first, tmp_path / "b", *options)[0].strip())
    settings = nlp.config.interpolate()["training"]
    assert (nlp.lang, settings["dropout"], settings["seed"]) == ("de", 0.3, 4)
    for mistake in (("--encoder", "other"), ("--set", "components.odrte.threshold=0.1")):
        assert "--init-from" in odrte(*first, tmp_path / "c", *options, *mistake, status=1)[1]


def test_docre_takes_a_new_relation_and_type(saved_docre):
    nlp, optimizer = spacy.load(saved_docre), Adam(0.002)
    rain = stories.story(
        "", "Jon saw rain.", [("PER", "Jon"), ("SKY", "rain")], [(0, "saw", 1, [])]
    )
    silent = [story | {"labels": []} for story in stories.STORIES[:3]]
    examples = stories.examples(nlp, [rain, *silent])
    for _ in range(80):
        nlp.update(examples, sgd=optimizer)
    nlp = spacy.util.load_model_from_config(nlp.config).from_bytes(nlp.to_bytes())
    assert [(t.relation, t.tail.label_) for t in nlp("Jon saw rain.")._.triples] == [("saw", "SKY")]
    assert strings(nlp(stories.RAW)) == stories.FACTS[0]


@pytest.mark.parametrize("kind", ["encoder", "vertices", "docre"])
def test_a_relation_that_a_text_is_not_annotated_for_gets_no_gradient(kind, deeper_encoder):
    nlp = stories.build(deeper_encoder) if kind == "docre" else toys.build(kind, deeper_encoder)
    text = "Mira and Jon founded and run Norvik."
    nlp.initialize(lambda: [toys.example(nlp, text, FACTS[text])])
    example = toys.example(nlp, text, {("Mira", "runs", "Norvik")})
    example.reference._.annotated_for = ["runs"]
    nlp.update([example], sgd=False)
    network = nlp.pipeline[-1][1].network
    output = network.classifier.output if kind == "docre" else network.tables.output
    bias = output.biases if kind == "vertices" else output.bias
    founded, runs = bias.grad.view(2, -1).abs().sum(1).tolist()
    assert founded == 0 < runs


@pytest.mark.parametrize("name", ["a.jsonl", "a.spacy", "a.csv", "a.parquet"])
def test_annotated_for_is_kept_by_convert_and_obeyed_in_scoring(name, odrte, saved_model, tmp_path):
    facts = {text: {f for f in triples if f[1] == "runs"} for text, triples in FACTS.items()}
    source = toys.write_lines(tmp_path / "runs.jsonl", toys.native_records(facts))
    odrte("convert", source, tmp_path / name, "--annotated-for", "runs", "--annotated-for", "x")
    examples = read_examples(tmp_path / name, spacy.blank("en"))
    assert {tuple(example.reference._.annotated_for) for example in examples} == {("runs", "x")}
    whole, partial = (
        json.loads(odrte("evaluate", saved_model, path, "--json")[0])["precision"]
        for path in (source, tmp_path / name)
    )
    assert (whole, partial) == (0.3, 1)


@pytest.mark.parametrize("layout", ["two files", "appended", "declared", "shuffled"])
def test_a_part_of_the_data_that_lacks_a_relation_is_noticed(layout, odrte, tmp_path):
    def records(relations, **fields):
        triples = ([{"head": "Jon", "relation": r, "tail": "Voss"}] for r in relations)
        return [{"text": f"Jon, Voss {i}", "triples": t, **fields} for i, t in enumerate(triples)]

    whole = records(["left", "saw"] * 20)
    partial = records(["saw"] * 40, **({"annotated_for": ["saw"]} if layout == "declared" else {}))
    if layout == "two files":
        for name, part in (("a", whole), ("b", partial), ("c", whole)):
            toys.write_lines(tmp_path / f"{name}.jsonl", part)
    else:
        mixed = [record for pair in zip(whole, partial, strict=True) for record in pair]
        toys.write_lines(tmp_path / "a.jsonl", mixed if layout == "shuffled" else whole + partial)
    finding = json.loads(odrte("inspect", tmp_path, "--json")[0])["findings"]["partial"]
    assert finding["count"] == (layout in ("two files", "appended"))
    assert not finding["count"] or "'left'" in finding["example"]
