"""Storing triples on a Doc."""

import copy
import pickle

import pytest
import spacy
from hypothesis import given
from hypothesis import strategies as st
from spacy.tokens import Doc, DocBin, Span

from spacy_odrte import Triple

from .toys import offsets, strings

english = spacy.blank("en")


@pytest.fixture
def doc():
    doc = english("Jon left. Bergen Art Museum opened in Voss.")
    museum, voss = Span(doc, 3, 6, "ORG"), doc[8:9]
    doc._.triples = [
        Triple(museum, "in", voss, 0.5),
        Triple(doc[3:4], "near", voss),
        Triple(doc[0:1], "left", museum),
    ]
    return doc


def details(doc):
    return [(t.head.text, t.head.label_, t.relation, t.tail.text, t.score) for t in doc._.triples]


def test_triples_are_a_tuple_in_text_order(doc):
    assert isinstance(doc._.triples, tuple)
    assert details(doc) == [
        ("Jon", "", "left", "Bergen Art Museum", None),
        ("Bergen", "", "near", "Voss", None),
        ("Bergen Art Museum", "ORG", "in", "Voss", 0.5),
    ]


def test_no_triples_differs_from_never_annotated():
    doc = english("Mira saw rain.")
    assert (doc._.triples, doc._.has_triple_annotation) == ((), False)
    doc._.triples = []
    assert (doc._.triples, doc._.has_triple_annotation) == ((), True)
    doc._.triples = None
    assert not doc._.has_triple_annotation


@given(st.data())
def test_a_span_gives_exactly_the_triples_inside_it(data):
    doc = english("a b c d e f g")
    spans = st.lists(st.integers(0, 7), min_size=2, max_size=2, unique=True).map(
        lambda edges: doc[min(edges) : max(edges)]
    )
    doc._.triples = data.draw(st.lists(st.builds(Triple, spans, st.just("r"), spans), max_size=6))
    span = data.draw(spans)
    inside = [t for t in doc._.triples if {*t.head, *t.tail} <= set(span)]
    assert list(span._.triples) == inside


def through_docbin(doc, **options):
    data = DocBin(docs=[doc], **options).to_bytes()
    return next(DocBin().from_bytes(data).get_docs(spacy.vocab.Vocab()))


@pytest.mark.parametrize(
    "trip",
    [
        lambda doc: Doc(spacy.vocab.Vocab()).from_bytes(doc.to_bytes()),
        lambda doc: through_docbin(doc, store_user_data=True),
        lambda doc: pickle.loads(pickle.dumps(doc)),
        copy.deepcopy,
        Doc.copy,
    ],
)
def test_copies_keep_the_triples_and_their_order(doc, trip):
    assert details(trip(doc)) == details(doc)


@pytest.mark.filterwarnings("ignore:.*W101")
@pytest.mark.parametrize(
    "trip",
    [
        through_docbin,
        lambda doc: Doc.from_docs([english("Well then."), doc]),
        lambda doc: doc[3:].as_doc(),
        lambda doc: doc[3:].as_doc(copy_user_data=True),
    ],
)
def test_a_copy_that_loses_the_triples_is_unannotated_not_wrong(doc, trip):
    assert (trip(doc)._.triples, trip(doc)._.has_triple_annotation) == ((), False)


@pytest.mark.parametrize("merged", [(3, 6), (0, 2), (4, 9), (0, 10)])
def test_merging_tokens_keeps_each_triples_text(doc, merged):
    before = details(doc), offsets(doc)
    with doc.retokenize() as retokenizer:
        retokenizer.merge(doc[slice(*merged)])
    assert (details(doc), offsets(doc)) == before
    doc._.triples = doc._.triples
    assert (details(doc), offsets(doc)) == before


def test_splitting_a_token_keeps_each_triples_text(doc):
    before = details(doc)
    with doc.retokenize() as retokenizer:
        retokenizer.split(doc[3], ["Ber", "gen"], heads=[doc[4], doc[4]])
    assert details(doc) == before


def test_whitespace_at_a_spans_edge_is_trimmed():
    doc = english("Mira \n joined Norvik")
    doc._.triples = [Triple(doc[0:2], "joined", doc[3:4])]
    assert strings(doc) == {("Mira", "joined", "Norvik")}


def test_bad_triples_are_refused_and_change_nothing(doc):
    before = details(doc)
    for bad, message in [
        (Triple(english("Other text")[0:1], "r", doc[0:1]), "another text"),
        (Triple(doc[0:0], "r", doc[0:1]), "empty"),
        (Triple(doc[0], "r", doc[0:1]), "Spans"),
        (Triple(doc[0:1], "", doc[0:1]), "relation"),
        ((doc[0:1], "r", doc[0:1]), "Triple objects"),
    ]:
        with pytest.raises((TypeError, ValueError), match=message):
            doc._.triples = [bad]
    assert details(doc) == before
