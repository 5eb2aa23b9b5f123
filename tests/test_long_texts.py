"""Windows, the work budget, and bounds when every cell fires."""

import random
from itertools import accumulate, combinations_with_replacement

import pytest
import spacy
from hypothesis import given
from hypothesis import strategies as st
from spacy.tokens import Doc
from torch.utils._python_dispatch import TorchDispatchMode

from spacy_odrte.networks.tables.network import MAX_TRIPLES_PER_WORD
from spacy_odrte.pipes.annotation import Annotation
from spacy_odrte.pipes.odrte.augmentation import restyle, run_together
from spacy_odrte.text.windows import cut_windows, group_windows
from spacy_odrte.text.words import Words

from . import toys
from .toys import FACTS, FOUNDED, offsets

english = spacy.blank("en")
texts = st.lists(st.sampled_from(["Word", "word", ".", "\n", "1234567890"]), max_size=40).map(
    " ".join
)


@given(texts, st.integers(6, 16), st.integers(1, 4))
def test_each_short_stretch_belongs_to_exactly_one_window(text, size, sentences):
    words = Words(english(text))
    windows = cut_windows(words, 0, size=size, sentences=sentences)
    assert all(0 < window.cost <= size for window in windows)
    for first, last in combinations_with_replacement(range(len(words)), 2):
        cost = words.cost_before[last + 1] - words.cost_before[first]
        crossed = words.sentence_of(last) - words.sentence_of(first)
        if cost <= size // 2 and crossed <= sentences // 2:
            owners = [
                w
                for w in windows
                if w.start <= first and last < w.end and w.has_max_context(first, last)
            ]
            assert len(owners) == 1


@given(texts, st.integers(1, 30))
def test_groups_hold_each_window_once_within_the_budget(text, budget):
    windows = cut_windows(Words(english(text)), 0, size=8, sentences=1)
    groups = list(group_windows(windows, budget))
    assert sorted(w.start for group in groups for w in group) == [w.start for w in windows]
    assert all(len(group) == 1 or sum(w.cost for w in group) <= budget for group in groups)


@pytest.mark.parametrize(
    "marked",
    [
        "One came. |Two left! |Why? |Three stayed",
        "By Jon Berg\n\n|Mira came",
        "Founders\n|- Mira\n|2) Jon\n|* Ada",
        "A line that is\nWrapped. |Sgt. Holt and Capt. Berg saw Ft. Worth. |all left. |so did we",
        "Yahoo! bought it",
        "林岚来了。|他走了。",
    ],
)
def test_where_sentences_begin(marked):
    words = Words(spacy.blank("en" if marked.isascii() else "zh")(marked.replace("|", "")))
    starts = [words.start_chars[edge] for edge in words.sentence_edges[:-1]]
    assert starts == list(accumulate(map(len, marked.split("|")[:-1]), initial=0))


def test_a_documents_own_sentence_starts_are_used():
    doc = Doc(english.vocab, words=["A", "b", ".", "C"], sent_starts=[True, True, False, False])
    assert Words(doc).sentence_edges == [0, 1, 4]


def facts_on_words(annotation):
    names = {
        m.cluster: annotation.words.text(m.first, m.last) for m in annotation.entities.mentions
    }
    return [(names[fact.head], fact.relation, names[fact.tail]) for fact in annotation.facts]


@given(st.random_module())
def test_restyling_changes_case_and_spacing_and_keeps_each_fact_on_its_words(_):
    example = toys.example(english, "Mira Holt ( 41 ) founded Norvik .", FACTS[FOUNDED])
    annotation = restyle(Annotation.of(example), 1.0)
    case = str.lower if annotation.words.doc.text.islower() else str.upper
    assert annotation.words.doc.text == case("Mira Holt (41) founded Norvik.")
    assert facts_on_words(annotation) == [(case("Mira Holt"), "founded", case("Norvik"))]


@given(st.permutations(list(FACTS)), st.integers(4, 40), st.random_module())
def test_running_texts_together_keeps_each_fact_on_its_words(order, size, _):
    apart = [Annotation.of(toys.example(english, text, FACTS[text])) for text in order]
    joined = run_together(apart, size)
    facts = [fact for annotation in joined for fact in facts_on_words(annotation)]
    assert sorted(facts) == sorted(fact for text in order for fact in FACTS[text])
    assert size < 20 or len(joined) < len(apart)


@pytest.mark.parametrize("kind", ["cnn", "encoder", "inline", "vertices"])
def test_a_fact_at_the_end_of_5000_words_is_found_once(kind, trained):
    text = "It rained all day. " * 1250 + FOUNDED
    start = len(text) - len(FOUNDED)
    assert offsets(trained(kind)(text)) == [(start, start + 9, "founded", start + 18, start + 24)]


@pytest.fixture(scope="module")
def run_on_nlp():
    """Knows one fact amid filler, with no full stop for a window to end at."""
    fact = "Mira Holt founded Norvik"
    sizes = [(before, after) for before in (0, 1, 2, 3, 4, 9) for after in (0, 1, 2, 3, 4, 9)]
    facts = {("and " * a + fact + " and" * b): FACTS[FOUNDED] for a, b in sizes}
    return toys.overfit(toys.build("cnn", window_size=24), facts | {"and " * 23 + "and": set()})


def test_a_fact_slid_across_every_window_edge_is_found_once(run_on_nlp):
    texts = ["and " * i + "Mira Holt founded Norvik" + " and" * (70 - i) for i in range(71)]
    for i, doc in enumerate(run_on_nlp.pipe(texts)):
        assert offsets(doc) == [(4 * i, 4 * i + 9, "founded", 4 * i + 18, 4 * i + 24)]


def test_a_fact_at_the_end_of_5000_words_with_no_stop_is_found_once(run_on_nlp):
    doc = run_on_nlp("and " * 5000 + "Mira Holt founded Norvik")
    assert offsets(doc) == [(20000, 20009, "founded", 20018, 20024)]


def dense_text(count):
    digits = random.Random(0)
    return " ".join(f"http://example.org/{digits.getrandbits(64)}" for _ in range(count))


def test_a_fact_after_text_dense_with_wordpieces_is_found_once(trained):
    doc = trained("encoder")(f"{dense_text(200)} . {FOUNDED}")
    assert [t for t in offsets(doc) if t[0] >= len(doc.text) - len(FOUNDED)] == [
        (len(doc.text) - 25, len(doc.text) - 16, "founded", len(doc.text) - 7, len(doc.text) - 1)
    ]


@pytest.mark.parametrize("kind", ["listener", "inline"])
def test_spacy_transformers_gives_no_token_a_zero_vector(kind, trained):
    nlp = trained(kind)
    doc = nlp(dense_text(40))
    (vectors,) = nlp.get_pipe("odrte").model.get_ref("tok2vec").predict([doc])
    assert abs(vectors).sum(1).min() > 0


class Work(TorchDispatchMode):
    """The size of the largest tensor that torch makes, and of all of them."""

    largest = total = 0

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        result = function(*args, **(kwargs or {}))
        size = result.numel() if hasattr(result, "numel") else 0
        self.largest, self.total = max(self.largest, size), self.total + size
        return result


def measure(nlp, texts):
    with Work() as work:
        docs = list(nlp.pipe(texts))
    return work, docs


@pytest.fixture(params=["encoder", "vertices"])
def untrained(request, tiny_encoder):
    nlp = toys.build(request.param, tiny_encoder, work_budget=256)
    for number in range(200):
        nlp.get_pipe("odrte").add_label(f"relation {number}")
    nlp.initialize()
    return nlp


def test_short_texts_are_not_padded_to_a_long_one(untrained):
    short, long = [FOUNDED] * 100, ["rain " * 400]
    apart = measure(untrained, short)[0].total + measure(untrained, long)[0].total
    assert measure(untrained, short + long)[0].total < 1.2 * apart


def test_when_every_cell_fires_memory_is_flat_and_work_is_linear(untrained):
    untrained.get_pipe("odrte").threshold = 0.0
    (small, _), (large, (doc,)) = (measure(untrained, ["rain " * n]) for n in (256, 768))
    assert len(doc._.triples) <= 2 * MAX_TRIPLES_PER_WORD * len(doc)
    assert large.largest == small.largest < 10_000_000
    assert large.total < 4 * small.total
