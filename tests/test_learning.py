"""Floors on F1 for texts and names that training never saw. They fail if learning breaks."""

import random
from pathlib import Path

import pytest
import spacy

from benchmarks.styles import STYLES, restyled
from spacy_odrte.evaluation.report import evaluate
from spacy_odrte.formats.corpus import read_examples
from spacy_odrte.training.loop import train
from spacy_odrte.training.presets import load_preset

from . import stories, toys
from .toys import strings

SAMPLE = Path(__file__).parent.parent / "assets/sample"


def trained_on(folder, preset, data, dev, epochs, **choices):
    config = load_preset(preset, **choices)
    return spacy.load(train(config, data, folder, dev_path=dev, epochs=epochs))


@pytest.fixture(scope="module")
def sample_nlp(tmp_path_factory):
    splits = SAMPLE / "train.jsonl", SAMPLE / "dev.jsonl"
    settings = {"preset.evaluations": 1}
    return trained_on(tmp_path_factory.mktemp("sample"), "cnn", *splits, 15, settings=settings)


@pytest.mark.parametrize(("style", "floor"), [("as is", 0.48), ("lower case", 0.35)])
def test_the_cnn_learns_the_sample_corpus(sample_nlp, style, floor):
    test = read_examples(SAMPLE / "test.jsonl", sample_nlp)
    test = [restyled(example, STYLES[style], sample_nlp) for example in test]
    assert evaluate(sample_nlp, test)["f1"] > floor


@pytest.mark.parametrize(
    ("text", "given"),
    [
        ("Tilda Varn founded Quorvex Labs.", ["Varn", "Quorvex", "Labs"]),
        ("Tilda Varn founded Quorvex Labs for $1.65 billion.", ["$1.65 billion"]),
    ],
)
def test_wrong_spans_among_the_given_ones_get_no_triple(sample_nlp, text, given, monkeypatch):
    monkeypatch.setattr(sample_nlp.get_pipe("odrte"), "restrict_to", "given")
    doc, names = sample_nlp.make_doc(text), ["Tilda Varn", "Quorvex Labs", *given]
    doc.spans["given"] = [doc.char_span(text.index(n), text.index(n) + len(n)) for n in names]
    assert strings(sample_nlp(doc)) == {("Tilda Varn", "founded", "Quorvex Labs")}


def invented_stories(count, seed):
    """Each has names of its own. A founder works where the firm opened, which no sentence says."""
    chance = random.Random(seed)
    for _ in range(count):
        names = {"".join(chance.choices("bcdfghklmnp", k=3)).title() for _ in range(9)}
        person, firm, town, other = chance.sample(sorted(names), 4)
        verb, relation = chance.choice([("founded", "founded"), ("runs", "runs"), ("saw", None)])
        sentences = [f"{person} {verb} {firm}.", f"{firm} opened in {town}.", f"{other} saw rain."]
        chance.shuffle(sentences)
        facts = [(1, "opened in", 2, [])] + [(0, relation, 1, [])] * bool(relation)
        facts += [(0, "works in", 2, [])] * (verb == "founded")
        entities = ("PER", person), ("ORG", firm), ("LOC", town), ("PER", other)
        yield stories.story(person, " ".join(sentences), entities, facts)


@pytest.fixture(scope="module")
def invented(tmp_path_factory):
    folder = tmp_path_factory.mktemp("invented")
    return [
        toys.write_lines(folder / f"{seed}.jsonl", invented_stories(count, seed))
        for seed, count in enumerate([200, 40, 60])
    ]


@pytest.mark.parametrize(
    ("preset", "encoder"),
    [("fast", "odrte.model.tok2vec"), ("document-small", "docre.model.encoder")],
)
def test_a_transformer_learns_facts_about_new_names(
    preset, encoder, invented, deeper_encoder, tmp_path
):
    settings = {"preset.evaluations": 1, "training.batcher.size": 100}
    settings |= {f"components.{encoder}.learn_rate_scale": 1.0}
    nlp = trained_on(tmp_path, preset, *invented[:2], 7, encoder=deeper_encoder, settings=settings)
    assert evaluate(nlp, read_examples(invented[2], nlp), find_entities=True)["f1"] > 0.85
