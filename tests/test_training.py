"""Initializing and updating the component from Python."""

import pytest
import spacy
from spacy.tokens import Doc, DocBin
from spacy.training import Example
from thinc.api import Adam

from spacy_odrte import Triple
from spacy_odrte.errors import UserError
from spacy_odrte.pipes.annotation import Annotation
from spacy_odrte.text.words import Words

from . import toys
from .toys import FACTS, FOUNDED, strings


def test_a_bare_add_pipe_learns_chinese_with_one_relation():
    nlp = spacy.blank("zh")
    nlp.add_pipe("odrte")
    facts = {"林岚住在成都。": {("林岚", "住在", "成都")}}
    (triple,) = toys.overfit(nlp, facts)("林岚住在成都。")._.triples
    assert (triple.head.start_char, triple.head.end_char, triple.tail.text) == (0, 2, "成都")
    assert triple.head.label_ == ""


def spans(example):
    return [mention[:2] for mention in Annotation.of(example).entities.mentions]


def with_words(nlp, words, spaces, head, tail):
    reference = Doc(nlp.vocab, words=words, spaces=spaces)
    reference._.triples = [Triple(reference[slice(*head)], "r", reference[slice(*tail)])]
    return reference


@pytest.mark.parametrize("gold_is_split", [True, False])
def test_gold_tokens_are_aligned_by_characters(gold_is_split):
    nlp = spacy.blank("en")
    whole = with_words(nlp, ["Jon", "left", "Saint-Malo"], [1, 1, 0], (0, 1), (2, 3))
    split = with_words(nlp, ["Jon", "left", "Saint", "-", "Malo"], [1, 1, 0, 0, 0], (0, 1), (2, 5))
    example = Example(whole, split) if gold_is_split else Example(split, whole)
    assert spans(example) == [(0, 0), (2, 2 if gold_is_split else 4)]


def test_an_examples_texts_may_differ_in_whitespace():
    nlp = spacy.blank("en")
    reference = with_words(nlp, ["Jon", ",", "of", "Voss"], None, (0, 1), (3, 4))
    assert spans(Example(nlp("Jon,  of Voss"), reference)) == [(0, 0), (3, 3)]


def test_an_unalignable_triple_is_reported_and_counts_against_recall(nlp, caplog):
    words = ["Mira", "Holt", "founded", "Nor", "vik", "."]
    reference = Doc(nlp.vocab, words=words, spaces=[1, 1, 1, 0, 0, 0])
    reference._.triples = [Triple(reference[0:2], "founded", reference[3:end]) for end in (4, 5)]
    examples = [Example(nlp.make_doc(FOUNDED), reference)]
    toys.build("cnn").initialize(lambda: examples)
    assert "1 of 2 training triples" in caplog.text
    assert "'Nor'" in caplog.text
    scores = nlp.evaluate(examples)
    assert (scores["triples_p"], scores["triples_r"]) == (1.0, 0.5)


@pytest.mark.filterwarnings("ignore:.*W101")
@pytest.mark.parametrize(
    "lose",
    [
        lambda doc: next(DocBin(docs=[doc]).get_docs(doc.vocab)),
        lambda doc: Doc.from_docs([doc, doc]),
        lambda doc: doc[:4].as_doc(),
    ],
)
def test_training_on_data_that_lost_its_triples_stops(lose, saved_model):
    nlp = toys.build("cnn")
    reference = lose(toys.example(nlp, FOUNDED, FACTS[FOUNDED]).reference)
    examples = [Example(nlp.make_doc(reference.text), reference)]
    with pytest.raises(UserError, match="store_user_data=True"):
        nlp.initialize(lambda: examples)
    with pytest.raises(UserError, match="store_user_data=True"):
        spacy.load(saved_model).update(examples)


@pytest.mark.parametrize("kind", toys.KINDS)
def test_unannotated_and_empty_texts_add_no_loss(kind, tiny_encoder):
    nlp = toys.build(kind, tiny_encoder)
    annotated = toys.example(nlp, FOUNDED, FACTS[FOUNDED])
    unannotated = Example(nlp.make_doc(FOUNDED), nlp.make_doc(FOUNDED))
    empty, blank = (toys.example(nlp, text, set()) for text in ("", " \n"))
    nlp.initialize(lambda: [annotated, unannotated])
    assert nlp.update([unannotated])["odrte"] == nlp.update([empty, blank])["odrte"] == 0
    assert nlp.update([toys.example(nlp, FOUNDED, set())])["odrte"] > 0
    assert nlp.update([unannotated, blank, annotated, empty])["odrte"] > 0


def test_the_work_budget_changes_no_gradient(tiny_encoder):
    losses = []
    for budget in (1, 1000):
        nlp = toys.build("encoder", tiny_encoder, work_budget=budget, restyle_share=0.0)
        nlp.get_pipe("odrte").model.shims[0].build.keywords["wrong_spans"] = 0.0  # random too
        examples = [toys.example(nlp, *item) for item in FACTS.items()]
        nlp.initialize(lambda examples=examples: examples)
        losses.append([nlp.update(examples)["odrte"] for _ in range(4)])
    assert losses[0] == pytest.approx(losses[1], rel=1e-3)


def test_the_head_has_its_own_learning_rate(tiny_encoder):
    tok2vec = {
        "@architectures": "spacy-odrte.Encoder.v1",
        "name": tiny_encoder,
        "learn_rate_scale": 0.1,
    }
    nlp = spacy.blank("en")
    model = nlp.add_pipe(
        "odrte", config={"model": {"tok2vec": tok2vec, "learn_rate_scale": 2.0}}
    ).model
    examples = [toys.example(nlp, FOUNDED, FACTS[FOUNDED])]
    nlp.initialize(lambda: examples)
    head = model.shims[0].module.entities.output.weight
    encoder = model.get_ref("tok2vec").shims[0].module.network.shapes.weight
    before = head.clone(), encoder.clone()
    nlp.update(examples, sgd=Adam(0.01, L2=0.0))
    # Adam's first step moves a weight by the learning rate.
    moves = [
        (new - old).abs().max().item() for new, old in zip((head, encoder), before, strict=True)
    ]
    assert moves == pytest.approx([0.02, 0.001], rel=0.01)


@pytest.mark.parametrize("between", ["left. It rained. She", "and " * 150])
def test_windows_grow_to_hold_the_training_facts(between):
    text = f"Mira {between} founded Norvik."
    facts = {text: {("Mira", "founded", "Norvik")}}
    assert strings(toys.overfit(toys.build("cnn"), facts)(text)) == facts[text]


def test_facts_that_fit_no_window_are_reported(caplog):
    nlp = toys.build("cnn", window_size=8)
    example = toys.example(nlp, "Mira " + "and " * 10 + "Norvik", {("Mira", "r", "Norvik")})
    nlp.initialize(lambda: [example])
    assert "('Mira', 'r', 'Norvik'): head and tail share no window" in caplog.text


def test_labels():
    nlp = toys.build("cnn")
    with pytest.raises(UserError, match="no relation to learn"):
        nlp.initialize(lambda: [toys.example(nlp, FOUNDED, set())])
    pipe = nlp.get_pipe("odrte")
    assert (pipe.add_label("runs"), pipe.add_label("runs"), pipe.labels) == (1, 0, ("runs",))
    nlp.initialize()
    nlp.update([toys.example(nlp, FOUNDED, FACTS[FOUNDED])])
    assert (pipe.labels, pipe.entity_labels) == (("runs", "founded"), ("ORG", "PER"))


@pytest.mark.parametrize("kind", ["encoder", "vertices"])
def test_a_trained_model_takes_a_new_relation(kind, trained, tmp_path):
    trained(kind).to_disk(tmp_path / "before")
    nlp = spacy.load(tmp_path / "before")
    facts = FACTS | {"Jon saw Voss.": {("Jon", "saw", "Voss")}}
    examples = [toys.example(nlp, *item) for item in facts.items()]
    optimizer = Adam(0.002)
    nlp.update(examples[:-1], sgd=optimizer)
    before = [strings(doc) for doc in nlp.pipe(facts)]
    assert nlp.get_pipe("odrte").add_label("saw") == 1
    assert [strings(doc) for doc in nlp.pipe(facts)] == before
    toys.train_until_sure(nlp, examples, optimizer, facts).to_disk(tmp_path / "after")
    assert {doc.text: strings(doc) for doc in spacy.load(tmp_path / "after").pipe(facts)} == facts


def test_predicting_before_an_update_is_applied_leaves_nothing_stale(tiny_encoder):
    nlp = toys.build("vertices", tiny_encoder, threshold=0.0)
    examples = [toys.example(nlp, FOUNDED, FACTS[FOUNDED])]
    optimizer = nlp.initialize(lambda: examples, sgd=Adam(0.01))
    nlp.update(examples, sgd=False, annotates=["odrte"])
    nlp.get_pipe("odrte").finish_update(optimizer)
    reloaded = spacy.util.load_model_from_config(nlp.config).from_bytes(nlp.to_bytes())
    ours, expected = ([t.score for t in each(FOUNDED)._.triples] for each in (nlp, reloaded))
    assert ours and ours == expected


@pytest.mark.parametrize(
    ("text", "joins"),
    [
        ("Jon , of Voss.", [0, 0, 0, 2, 1]),
        ("Saint-Malo .", [2, 3, 1, 0]),
        ("Jon, of Saint-Malo.", [0] * 7),
        ("Jon , Ada, of Voss.", [0] * 7),
        ("Saint-Malo", [0] * 3),
        ("Saint-Malo . . . and so.", [0] * 9),
        ("", []),
    ],
)
def test_only_text_that_came_tokenized_shows_its_joins(text, joins):
    assert Words(spacy.blank("en")(text)).joins.tolist() == joins


def test_an_encoder_that_sees_no_spaces_still_learns_given_tokens(tiny_encoder):
    facts = {
        "Mira , run Oslo.": {("Mira", "r", "Oslo.")},
        "Mira , run Oslo .": {("Mira", "r", "Oslo")},
    }
    nlp = toys.overfit(toys.build("encoder", tiny_encoder), facts)
    assert strings(nlp("Mira, run Oslo.")) == {("Mira", "r", "Oslo")}
