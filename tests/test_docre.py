"""The `docre` component, as users call it."""

import pickle

import pytest
import spacy
from hypothesis import given
from hypothesis import strategies as st
from spacy.tokens import Doc, DocBin, Span
from spacy.training import Example

from spacy_odrte import Triple, to_graph
from spacy_odrte.data.clusters import linked_rows
from spacy_odrte.encoders.export import quantize_encoders
from spacy_odrte.errors import UserError
from spacy_odrte.formats.corpus import with_gold_entities
from spacy_odrte.networks.documents import pairs
from spacy_odrte.pipes.annotation import Annotation
from spacy_odrte.pipes.docre.graph import Node, graph_labels
from spacy_odrte.pipes.docre.merging import PassageResult, merge_passages
from spacy_odrte.pipes.entities import Mention
from spacy_odrte.text.windows import Window, cut_passages
from spacy_odrte.text.words import Words
from spacy_odrte.training import tuning

from . import stories, toys
from .stories import FACTS, LONGER, RAW
from .toys import strings


def texts(spans):
    return [span.text for span in spans]


def whole(doc):
    def places(spans):
        return [(span.start_char, span.end_char, span.label_) for span in spans]

    return [
        (
            places([t.head, t.tail]),
            t.relation,
            round(t.score, 3),
            *map(places, (t.head_mentions, t.tail_mentions, t.evidence)),
        )
        for t in doc._.triples
    ]


def test_raw_text_gives_triples_with_their_mentions_and_evidence(docre):
    assert [strings(doc) for doc in docre.pipe([RAW, LONGER])] == FACTS[:2]
    founded = next(t for t in docre(LONGER)._.triples if t.head.text == "Bergen Museum")
    assert (founded.head.label_, founded.tail.label_) == ("ORG", "PER")
    assert texts(founded.head_mentions) == ["Bergen Museum"]
    assert texts(founded.tail_mentions) == ["Mira Holt", "Holt"]
    assert texts(founded.evidence) == ["Holt opened Bergen Museum in Voss."]
    across = next(t for t in docre(RAW)._.triples if t.relation == "work location")
    assert " ".join(texts(across.evidence)) == RAW


@pytest.mark.parametrize("text", ["", " \n", "It rained all day. Nobody came.", "Jon saw rain."])
def test_no_entity_or_one(docre, text):
    doc = docre(text)
    assert doc._.has_triple_annotation and doc._.triples == ()


def test_spacing_and_the_batch_change_nothing(docre):
    wrapped, spaced = RAW.replace(" is ", "\n is  "), RAW.replace(".", " .")
    docs = docre.pipe([wrapped, "", LONGER, spaced, RAW])
    scores = [[t.score for t in doc._.triples] for doc in docs]
    assert scores[0] == pytest.approx(scores[4]) == scores[3]
    assert scores[4] == pytest.approx([t.score for t in docre(RAW)._.triples], abs=1e-5)


def test_results_survive_saving(docre, saved_docre):
    doc = docre(LONGER)
    copies = [
        spacy.load(saved_docre)(LONGER),
        spacy.util.load_model_from_config(docre.config).from_bytes(docre.to_bytes())(LONGER),
        pickle.loads(pickle.dumps(docre))(LONGER),
        *docre.pipe([LONGER], n_process=2),
    ]
    stored = DocBin(store_user_data=True).from_bytes(
        DocBin(docs=[doc], store_user_data=True).to_bytes()
    )
    assigned = docre.make_doc(LONGER)
    assigned._.triples = doc._.triples
    for copy in (*copies, *stored.get_docs(doc.vocab), assigned):
        assert whole(copy) == whole(doc)
        assert set(to_graph(copy)) == set(to_graph(doc))
    assert {*doc[:]._.triples} == {*doc._.triples}


def test_doc_ents_are_used_and_keep_their_labels(docre):
    doc = docre.make_doc(RAW)
    doc.ents = [Span(doc, 0, 2, "PERSON"), Span(doc, 3, 4, "FIRM"), Span(doc, 5, 6, "FIRM")]
    (triple,) = docre(doc)._.triples
    assert (triple.head.label_, triple.relation, triple.tail.label_) == (
        "FIRM",
        "founded by",
        "PERSON",
    )
    assert [span.start for span in triple.head_mentions] == [3, 5]


def test_clusters_are_used_and_ents_add_the_rest(docre):
    doc = docre.make_doc(RAW)
    doc.spans["coref_clusters_1"] = [doc[5:6], doc[3:4]]
    doc.ents = [Span(doc, 0, 2, "PER"), Span(doc, 3, 4, "ORG"), Span(doc, 9, 10, "LOC")]
    assert strings(docre(doc)) == FACTS[0]
    assert linked_rows(doc)[0][0] == [(18, 24, "ORG"), (26, 32, "ORG")]


def test_entities_from(saved_docre):
    def load(source):
        return spacy.load(saved_docre, config={"components.docre.entities_from": source})

    nlp = load(None)
    doc = nlp.make_doc(RAW)
    doc.ents = [Span(doc, 0, 2, "PER")]
    doc.spans["mine"] = [doc[0:2], doc[3:4], doc[5:6]]
    assert strings(nlp(doc)) == FACTS[0]
    assert strings(load("mine")(doc)) == {("Norvik", "founded by", "Mira Holt")}
    with pytest.raises(UserError, match="entities_from needs"):
        load("ents")(RAW)


def test_entities_to(saved_docre):
    nlp = spacy.load(saved_docre, config={"components.docre.entities_to": "ents"})
    assert [(e.text, e.label_) for e in nlp("Jon saw rain. The sky was grey.").ents] == [
        ("Jon", "PER")
    ]


def test_the_graph_has_one_node_for_an_entity(docre):
    (gold,) = stories.examples(docre, stories.STORIES[1:2])
    assert "Holt" in [t.tail.text for t in gold.reference._.triples]
    assert set(to_graph(gold.reference)) == {"Mira Holt", "Norvik", "Bergen Museum", "Voss"}


def test_it_learns_from_plain_triples_without_clusters(deeper_encoder):
    nlp = stories.build(deeper_encoder)
    stories.train(nlp, [toys.example(nlp, RAW, FACTS[0])], 60)
    doc = nlp(RAW)
    assert strings(doc) == FACTS[0]
    assert texts(doc._.triples[1].head_mentions) == ["Norvik", "Norvik"]


def test_gold_mentions_come_from_triples_or_span_groups():
    nlp = spacy.blank("en")
    one, other = nlp(LONGER), nlp(LONGER)
    one._.triples = [Triple(one[3:4], "r", one[0:2], tail_mentions=[one[10:11]])]
    other._.triples = [Triple(other[3:4], "r", other[10:11])]
    other.spans["entity_clusters_1"] = [other[0:2], other[10:11]]
    for gold in (one, other):
        annotation = Annotation.of(Example(nlp(LONGER), gold), grouped=True)
        ((head, tail, *_),) = annotation.facts
        assert [(m.first, m.cluster) for m in annotation.entities.mentions] == [
            (0, tail),
            (3, head),
            (10, tail),
        ]


@pytest.mark.parametrize("loss", ["afl", "bce"])
def test_the_thesis_setting_learns_and_needs_entities(deeper_encoder, loss):
    off = "finds_entities node_pooling mention_pooling context distances type_constraints"
    off += " nearest_mentions"
    model = dict.fromkeys(off.split(), False) | {"block_width": 0, "bridges": 0, "loss": loss}
    etc = {"text_share": 0.0, "radius": 4, "separate_projections": True, "unrelated_bias": 0.0}
    nlp = stories.build(deeper_encoder, etc, model)
    examples = stories.examples(nlp)
    stories.train(nlp, examples, 80)
    assert nlp.evaluate(list(map(with_gold_entities, examples)))["triples_f"] == 1
    with pytest.raises(UserError, match="finds_entities"):
        nlp(RAW)


def crowded(nlp):
    """60 sentences, over 1,500 wordpieces and 150 entities. One fact joins its two ends."""
    names = iter(f"n{i}xx" for i in range(150))
    text = " ".join(
        f"The sky was grey all day and {' and '.join(next(names) for _ in range(2 + i % 2))} came."
        for i in range(60)
    )
    gold = nlp.make_doc(text)
    entities = [gold[t.i : t.i + 1] for t in gold if t.text.endswith("xx")]
    gold.spans["odrte"] = entities
    gold._.triples = [Triple(entities[0], "before", entities[-1])]
    doc = nlp.make_doc(text)
    for i, entity in enumerate(entities):
        doc.spans[f"entity_clusters_{i + 1}"] = [doc[entity.start : entity.end]]
    return Example(doc, gold)


def test_a_crowded_document_is_read_whole(deeper_encoder, monkeypatch, caplog):
    nlp = stories.build(deeper_encoder, model={"pair_width": 8, "bridges": 0})
    example = crowded(nlp)
    stories.train(nlp, [example], 1)
    assert "cannot be learned" not in caplog.text
    monkeypatch.setattr("spacy_odrte.networks.documents.network.MAX_FACTS_PER_ENTITY", 200)
    nlp.get_pipe("docre").threshold = 0.0
    for table_size in (pairs.MAX_TABLE_ENTITIES, 100):
        monkeypatch.setattr(pairs, "MAX_TABLE_ENTITIES", table_size)
        _, rows = linked_rows(nlp(example.predicted.copy()))
        assert len({(row.head_cluster, row.tail_cluster) for row in rows}) == 150 * 149


def test_a_long_text_is_read_in_passages_whose_entities_are_joined(saved_docre):
    nlp = spacy.load(saved_docre, config={"components.docre.window_size": 22})
    doc = nlp.make_doc(" ".join([RAW] * 40))
    doc.ents = [
        Span(doc, 11 * i + start, 11 * i + end, label)
        for i in range(40)
        for start, end, label in ((0, 2, "PER"), (3, 4, "ORG"), (5, 6, "ORG"), (9, 10, "LOC"))
    ]
    clusters, _ = linked_rows(nlp(doc))
    assert [len(cluster) for cluster in clusters] == [40, 80, 40]
    assert len(doc._.triples) == len(strings(doc)) and strings(doc) & FACTS[0]


@given(st.lists(st.integers(1, 30), min_size=1, max_size=20), st.integers(1, 40))
def test_passages_are_bounded_and_leave_no_word_out(lengths, size):
    starts = [i == 0 for length in lengths for i in range(length)]
    words = Words(Doc(spacy.vocab.Vocab(), words=["a"] * len(starts), sent_starts=starts))
    windows = cut_passages(words, 0, size=size)
    assert max(window.cost for window in windows) <= size
    assert sum(map(len, windows)) <= 5 * len(words)
    for word in range(len(words)):
        assert any(w.start <= word < w.end and w.has_max_context(word, word) for w in windows)
    if max(lengths) <= size // 4:
        assert {edge for w in windows for edge in (w.start, w.end)} <= set(words.sentence_edges)


def test_types_rule_out_what_training_never_showed(deeper_encoder):
    nlp = stories.build(deeper_encoder, threshold=0.0)
    stories.train(nlp, stories.examples(nlp, stories.STORIES[:1] * 50 + stories.STORIES[1:2]), 0)
    (example,) = stories.examples(nlp, stories.STORIES[:1])
    assert strings(nlp(with_gold_entities(example).predicted)) == FACTS[0]


def test_int8_and_bf16_keep_the_triples(saved_docre, tmp_path, small_bf16):
    nlp = spacy.load(saved_docre)
    assert quantize_encoders(nlp.get_pipe("docre").model) == 1
    nlp.to_disk(tmp_path)
    bf16 = {f"components.docre.model{part}.precision": "bf16" for part in ("", ".encoder")}
    for copy in (spacy.load(tmp_path), rounded := spacy.load(saved_docre, config=bf16)):
        assert [strings(doc) for doc in copy.pipe([RAW, LONGER])] == FACTS[:2]
    assert rounded.update(stories.examples(rounded))["docre"] < 1


def test_sentence_and_entity_labels_are_those_of_the_thesis():
    nodes = [
        Node("sentence", "", [(0, 1, 2)]),
        Node("sentence", "", [(2, 4, 2)]),
        Node("entity", "PER", [(0, 0, 3), (3, 4, 3)]),
        Node("entity", "LOC", [(2, 2, 3)]),
    ]
    between, memberships = graph_labels(nodes, 5)
    assert between.tolist() == [[0, 1, 27, 25], [13, 0, 27, 27], [26, 26, 0, 1], [25, 26, 13, 0]]
    assert memberships.tolist() == [
        [2, 2, 0, 0, 0],
        [0, 0, 2, 2, 2],
        [3, 0, 0, 3, 3],
        [0, 0, 3, 0, 0],
    ]


def test_passages_that_share_a_mention_share_its_entity():
    words = Words(spacy.blank("en")("Rain fell and Jon Berg met Jon Arne Berg today"))
    short, full = Mention(3, 4, (14, 22, "")), Mention(6, 8, (27, 40, ""))
    first, second = Window(words, 0, 0, 6, after=(3, 10)), Window(words, 0, 3, 10, before=(0, 6))
    readings = [
        PassageResult(first, [[short]], ["PER"], [], []),
        PassageResult(second, [[short, full]], ["PER"], [], []),
    ]
    assert merge_passages(readings, None, [])[1] == [[(14, 22, "PER"), (27, 40, "PER")]]


@pytest.mark.parametrize("order", [("odrte", "docre"), ("docre", "odrte")])
def test_both_components_keep_each_others_triples(order, docre, trained):
    sources = {"odrte": trained("cnn"), "docre": docre}
    nlp = spacy.blank("en", vocab=docre.vocab)
    for name in order:
        nlp.add_pipe(name, source=sources[name])
    alone = [sources[name](RAW)._.triples for name in ("odrte", "docre")]
    assert all(alone)
    doc = nlp(RAW)
    restored = Doc(nlp.vocab).from_bytes(doc.to_bytes())
    for result in (doc, nlp(restored)):  # a second pass replaces, and does not add
        assert strings(result) == strings(sources["odrte"](RAW)) | FACTS[0]
        assert len(result._.triples) == sum(map(len, alone))
        linked = [texts(triple.head_mentions) for triple in result._.triples]
        assert [each for each in linked if each] == [texts(t.head_mentions) for t in alone[1]]


@pytest.mark.parametrize("loss", ["afl", "bce"])
def test_a_new_relation_changes_no_score(deeper_encoder, loss):
    nlp = stories.build(deeper_encoder, model={"loss": loss}, threshold=0.05)
    stories.train(nlp, stories.examples(nlp), 40)
    before = {(t.head.text, t.relation, t.tail.text): t.score for t in nlp(RAW)._.triples}
    nlp.get_pipe("docre").add_label("new")
    nlp = spacy.util.load_model_from_config(nlp.config).from_bytes(nlp.to_bytes())
    after = {(t.head.text, t.relation, t.tail.text): t.score for t in nlp(RAW)._.triples}
    assert before and {key: after[key] for key in before} == pytest.approx(before, abs=1e-5)
    assert "new" not in {relation for _, relation, _ in after}


def test_raw_text_and_given_entities_are_each_calibrated(saved_docre, monkeypatch):
    nlp = spacy.load(saved_docre)
    nlp.config["preset"] = {}
    docre, dev = nlp.get_pipe("docre"), stories.examples(nlp)
    # Found mentions become much less sure than given ones, as they are on real text.
    find = docre.network.finder.find
    docre.network.finder.find = lambda *arguments: dict.fromkeys(find(*arguments), 0.31)
    assert strings(nlp(RAW)) == set()
    monkeypatch.setattr(tuning, "MIN_TRIPLES_TO_TUNE", 1)
    assert "from raw text" in tuning.tune(nlp, dev * 10)[1]
    assert strings(nlp(RAW)) == FACTS[0]
    assert nlp.evaluate(docre.with_gold_entities(dev))["triples_f"] == 1
