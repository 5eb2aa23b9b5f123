"""Dropping the weaker of two boundaries for one fact."""

import torch
from hypothesis import given
from hypothesis import strategies as st

from spacy_odrte.networks.tables import overlaps
from spacy_odrte.networks.tables.tensors import Boxes

from . import toys

span = st.lists(st.integers(0, 6), min_size=2, max_size=2).map(sorted).map(tuple)
scored = st.dictionaries(st.tuples(span, span, st.integers(0, 1)), st.integers(1, 8), max_size=12)


def overlap(one, other):
    return bool(set(range(one[0], one[1] + 1)) & set(range(other[0], other[1] + 1)))


@given(scored)
def test_a_triple_goes_only_if_an_overlapping_one_is_clearly_better(triples):
    expected = [
        [*head, *tail]
        for (head, tail, relation), score in triples.items()
        if not any(
            r == relation and overlap(h, head) and overlap(t, tail) and score < 0.7 * other
            for (h, t, r), other in triples.items()
        )
    ]
    table = torch.tensor([[*h, *t, r, s] for (h, t, r), s in triples.items()]).view(-1, 6)
    found = Boxes(table[:, :4].long(), table[:, 4].long(), table[:, 5] / 8)
    assert overlaps.suppress(found, 7, 0.7).boxes.tolist() == expected


def test_nothing_is_dropped_when_the_training_data_nests_its_facts():
    def suppression(text):
        nlp = toys.build("cnn")
        nlp.initialize(lambda: [toys.example(nlp, text, toys.FACTS[text])])
        return nlp.get_pipe("odrte").network.suppression

    assert suppression("Bergen Art Museum opened in Voss.") == 0
    assert suppression("Mira and Jon founded and run Norvik.") == overlaps.SUPPRESSION
