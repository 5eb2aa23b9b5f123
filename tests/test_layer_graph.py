"""Annotation layers as ETC's nodes, features and targets."""

import json

import pytest
import spacy
from spacy.tokens import Doc, Span

from spacy_odrte.data.layers import Proposition
from spacy_odrte.errors import UserError
from spacy_odrte.pipes.docre.graph import Node, graph_labels
from spacy_odrte.pipes.docre.layer_nodes import LayerNodes
from spacy_odrte.text.windows import Window
from spacy_odrte.text.words import Words

from . import stories

ANNO = ["coreference", "roles", "noun_phrases", "senses"]
CONSTITFULL = ["coreference", "roles", "constituents"]


def small_window():
    words, tags = "Ted became a doctor . He left", "NNP VBD DT NN . PRP VBD"
    starts = [i in (0, 5) for i in range(7)]
    doc = Doc(spacy.vocab.Vocab(), words.split(), tags=tags.split(), sent_starts=starts)
    doc.spans["coref_clusters_1"] = [doc[0:1], doc[5:6]]
    arguments = [Span(doc, 0, 1, "ARG1"), Span(doc, 2, 4, "ARG2")]
    doc._.onto_propositions = [Proposition(doc[1:2], "become.01", arguments)]
    phrases = (0, 5, "S"), (0, 1, "NP"), (1, 4, "VP"), (2, 4, "NP"), (5, 7, "S")
    doc.spans["constituents"] = [Span(doc, *phrase) for phrase in phrases]
    doc.spans["senses"] = [Span(doc, 3, 4, "doctor-n.1"), Span(doc, 6, 7, "leave-v.1")]
    return Window(Words(doc), 0, 0, 7)


def matrices(layers):
    window = small_window()
    nodes = [Node("sentence", "", [(0, 4, 2)]), Node("sentence", "", [(5, 6, 2)])]
    nodes += LayerNodes(window.words, layers).within(window)
    return [node.name for node in nodes], *(each.tolist() for each in graph_labels(nodes, 7))


def test_the_matrices_of_constitfull():
    names, between, memberships = matrices(CONSTITFULL)
    assert names == ["", "", "", "become.01", "S", "VP", "NP", "S"]
    assert memberships == [
        [2, 2, 2, 2, 2, 0, 0],
        [0, 0, 0, 0, 0, 2, 2],
        [4, 0, 0, 0, 0, 4, 0],
        [7, 5, 8, 8, 0, 0, 0],
        [30, 30, 30, 30, 30, 0, 0],
        [0, 30, 30, 30, 0, 0, 0],
        [0, 0, 30, 30, 0, 0, 0],
        [0, 0, 0, 0, 0, 30, 30],
    ]
    assert between == [
        [0, 1, 27, 27, 27, 27, 27, 25],
        [13, 0, 27, 25, 25, 25, 25, 27],
        [26, 26, 0, 25, 25, 25, 25, 25],
        [26, 25, 25, 0, 25, 25, 25, 25],
        [26, 25, 25, 25, 0, 27, 27, 3],
        [26, 25, 25, 25, 26, 0, 27, 2],
        [26, 25, 25, 25, 26, 26, 0, 1],
        [25, 26, 25, 25, 15, 14, 13, 0],
    ]


def test_anno_has_noun_phrases_and_senses():
    names, between, memberships = matrices(ANNO)
    assert names[4:] == ["NP", "doctor-n.1", "leave-v.1"]
    assert memberships[5:] == [[0, 0, 0, 31, 0, 0, 0], [0, 0, 0, 0, 0, 0, 31]]
    assert between[5:] == [[26, 25, 25, 25, 25, 0, 1], [25, 26, 25, 25, 25, 13, 0]]


def test_the_auxiliary_targets():
    window = small_window()
    targets = LayerNodes(window.words, ["tags", *CONSTITFULL]).targets(window)
    assert targets["constituent"] == ["S", "VP", "NP", "NP", "S", "S", "S"]
    assert targets["frame"] == ["7", "become.01", "8", "8", "", "", ""]
    assert targets["tag"][:2] == ["NNP", "VBD"] and targets["chain"].count("") == 5


@pytest.mark.parametrize(
    ("model", "part"),
    [
        ({"input_layers": ANNO}, "layer_nodes"),
        ({"input_layers": ["tags"]}, "tags"),
        ({"target_layers": ["tags", *ANNO]}, "predictor"),
    ],
)
def test_each_use_of_the_layers_learns(annotator, deeper_encoder, model, part):
    nlp = stories.build(deeper_encoder, model=model)
    examples = stories.examples(nlp)
    stories.train(nlp, examples, 0)
    with pytest.raises(UserError, match="ontonotes"):
        nlp.update(examples)
    for example in examples:
        annotator(example.predicted)
    weights = next(getattr(nlp.get_pipe("docre").network, part).parameters())
    before = weights.clone()
    first, *_, last = (nlp.update(examples)["docre"] for _ in range(5))
    assert last < first and (weights - before).abs().max() > 1e-3


@pytest.mark.parametrize("preset", ["etc-anno", "etc-constitfull"])
def test_the_annotated_presets_train(odrte, annotator, deeper_encoder, tmp_path, preset):
    (data := tmp_path / "data.json").write_text(json.dumps(stories.STORIES))
    arguments = "--preset", preset, "--encoder", deeper_encoder, "--epochs", 1
    width = "--set", "components.docre.model.pair_width=16"
    odrte("train", data, "--dev", data, "-o", tmp_path / "out", *arguments, *width)
    assert (
        json.loads(odrte("evaluate", tmp_path / "out/model-best", data, "--json")[0])["gold"] == 6
    )
