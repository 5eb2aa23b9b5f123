"""The lexicon against counts made with tuples and loops."""

from itertools import accumulate, combinations_with_replacement

import spacy
import torch
from hypothesis import given
from hypothesis import strategies as st
from spacy.strings import hash_string

from spacy_odrte.networks.tables.lexicon import Lexicon

from . import toys


def hashes(texts):
    unsigned = [hash_string(word) for text in texts for word in text]
    return torch.tensor(unsigned, dtype=torch.uint64).view(torch.int64)


def spans_of(text):
    return list(combinations_with_replacement(range(len(text)), 2))


def through_batch(texts, spans):
    starts = accumulate(map(len, texts), initial=0)
    rows = [
        [a + start, b + start] for own, start in zip(spans, starts, strict=False) for a, b in own
    ]
    return torch.tensor(rows).view(-1, 2)


def expected_class(string, corpus):
    occurring = sum(string in text for text, _ in corpus)
    annotated = sum(string in {text[a : b + 1] for a, b in own} for text, own in corpus)
    if not annotated:
        return None
    return 2 * min(3, int(4 * annotated / (occurring + 0.5))) + (annotated > 2)


@st.composite
def annotated_texts(draw):
    text = draw(st.text("abc", min_size=1, max_size=4))
    return text, sorted(draw(st.sets(st.sampled_from(spans_of(text)), min_size=1, max_size=3)))


@given(st.lists(annotated_texts(), min_size=1, max_size=8), st.booleans())
def test_classes_are_those_of_plain_counting(corpus, is_training_text):
    texts, entities = zip(*corpus, strict=True)
    words, lengths = hashes(texts), torch.tensor(list(map(len, texts)))
    gold = through_batch(texts, entities)
    lexicon = Lexicon.count(words, lengths, gold).eval()
    spans = through_batch(texts, map(spans_of, texts))
    known, classes = lexicon(words, lengths, spans, gold if is_training_text else None)
    ours = dict(zip(known.tolist(), classes.tolist(), strict=True))
    expected = [
        expected_class(
            text[a : b + 1], corpus[:i] + corpus[i + 1 :] if is_training_text else corpus
        )
        for i, text in enumerate(texts)
        for a, b in spans_of(text)
    ]
    assert [ours.get(i) for i in range(len(spans))] == expected


def test_a_repeated_text_is_counted_once():
    nlp = toys.build("cnn")
    example = toys.example(nlp, toys.FOUNDED, toys.FACTS[toys.FOUNDED])
    nlp.initialize(lambda: [example] * 3)
    assert nlp.get_pipe("odrte").network.entities.lexicon.annotated.tolist() == [1, 1]


def test_the_lexicon_can_be_left_out():
    nlp = spacy.blank("en")
    pipe = nlp.add_pipe("odrte", config={"model": {"lexicon": False}})
    nlp.initialize(lambda: [toys.example(nlp, toys.FOUNDED, toys.FACTS[toys.FOUNDED])])
    assert pipe.network.entities.lexicon is None
