"""The paper's network and decoders against the literal oracle."""

from itertools import product
from typing import get_args
from unittest.mock import patch

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from thinc.api import Model

from benchmarks import literal
from spacy_odrte.networks.tables import losses, walks
from spacy_odrte.networks.tables import network as table_network
from spacy_odrte.networks.tables.tensors import Batch, Boxes, Gold
from spacy_odrte.pipes.odrte.model import build_vertex_model

RELATIONS = 5
seeds = st.integers(0, 10_000)


@st.composite
def texts(draw, max_triples=4):
    """A length and some triples, nested and overlapping as chance has it."""
    length = draw(st.integers(1, 7))
    span = st.lists(st.integers(0, length - 1), min_size=2, max_size=2).map(sorted)
    box = st.tuples(span, span).map(lambda spans: (*spans[0], *spans[1]))
    return length, draw(
        st.sets(st.tuples(box, st.integers(0, RELATIONS - 1)), max_size=max_triples)
    )


def make_network(seed, sampled=None):
    torch.manual_seed(seed)
    model = build_vertex_model(Model("", None), pair_width=8, sampled_relations=sampled)
    network = model.shims[0].build(input_width=6, relation_count=RELATIONS, type_count=0)
    torch.nn.init.normal_(network.tables.output.biases, mean=-0.3, std=0.2)
    torch.nn.init.normal_(network.tables.output.relation_weights)
    return network


def weights_of(network):
    pair, output = network.tables.pair, network.tables.output
    return literal.Weights(
        torch.cat([pair.row.weight, pair.column.weight], dim=1),
        pair.row.bias,
        output.vertex_weights,
        output.relation_weights,
        output.biases,
        network.region.weight[0],
        network.region.bias,
    )


def as_set(found):
    return set(zip(map(tuple, found.boxes.tolist()), found.labels.tolist(), strict=True))


def shifted(triples, start):
    return {(tuple(edge + start for edge in box), relation) for box, relation in triples}


def decode(tagged, decoder="bi-dw"):
    row, column, relation, kind = tagged.nonzero().T
    boxes = torch.stack([row, row, column, column], 1)
    return as_set(
        walks.decode(Boxes(boxes, 4 * relation + kind, torch.ones(len(row))), len(tagged), decoder)
    )


@given(st.lists(texts(), min_size=1, max_size=3), seeds, st.sampled_from([None, 2, 20]))
def test_loss_and_gradients_equal_the_equations(batch, seed, sampled):
    network, sample_relations = make_network(seed, sampled), losses.sample_relations
    samples = [torch.arange(RELATIONS)] * len(batch)

    def recording(positive, size):
        mask = sample_relations(positive, size)
        samples[:] = [row.nonzero()[:, 0] for row in mask]
        return mask

    lengths = [length for length, _ in batch]
    tokens = torch.randn(sum(lengths), 6, requires_grad=True)
    triples = [t for i, (_, own) in enumerate(batch) for t in shifted(own, sum(lengths[:i]))]
    table = torch.tensor([[*box, relation] for box, relation in triples]).view(-1, 5).long()
    inputs = Batch(tokens, torch.tensor(lengths), None, None, table[:, :2])
    with patch.object(losses, "sample_relations", recording):
        ours = network.loss(inputs, Gold(table[:, :4], table[:, 4], None))
    expected = sum(
        literal.loss(part, weights_of(network), own, sample.tolist(), 0.01)
        for part, (_, own), sample in zip(tokens.split(lengths), batch, samples, strict=True)
    )
    torch.testing.assert_close(ours, expected)
    inputs = [tokens, *network.parameters()]
    torch.testing.assert_close(
        torch.autograd.grad(ours, inputs), torch.autograd.grad(expected, inputs)
    )


def sample_for(size, positive):
    mask = torch.tensor([[relation in positive for relation in range(RELATIONS)]])
    return losses.sample_relations(mask, size)[0].nonzero()[:, 0].tolist()


@given(st.lists(st.integers(0, RELATIONS - 1)), st.integers(1, 8), seeds)
def test_sampling_keeps_every_positive_relation(positive, size, seed):
    torch.manual_seed(seed)
    sample = sample_for(size, positive)
    assert set(positive) <= set(sample)
    assert len(set(sample)) == len(sample) == min(RELATIONS, max(size, len(set(positive))))


def test_sampling_reaches_every_negative_relation():
    torch.manual_seed(0)
    drawn = {r for _ in range(50) for r in sample_for(2, [0])}
    assert drawn == set(range(RELATIONS))


@pytest.mark.parametrize("decoder", get_args(walks.Decoder))
@given(st.integers(1, 7), st.floats(0, 1), seeds)
def test_decoders_equal_the_literal_walks_on_any_table(decoder, length, density, seed):
    torch.manual_seed(seed)
    tagged = torch.rand(length, length, 2, 4) < density
    assert decode(tagged, decoder) == literal.decode(tagged, decoder)


def test_prediction_equals_the_dense_tables_decoded(monkeypatch):
    monkeypatch.setattr(table_network, "CELLS_AT_ONCE", 7)
    monkeypatch.setattr(table_network, "MAX_TRIPLES_PER_WORD", 1000)
    lengths, total = [4, 1, 6], 0
    for seed in range(20):
        network, tokens, expected = make_network(seed), torch.randn(11, 6), set()
        for part, start in zip(tokens.split(lengths), (0, 4, 5), strict=True):
            scores, _ = literal.tables(part, weights_of(network))
            expected |= shifted(literal.decode(scores > 0.5), start)
        assert as_set(network(Batch(tokens, torch.tensor(lengths), None, None), 0.5)[0]) == expected
        total += len(expected)
    assert total > 20


@given(texts(max_triples=1))
def test_any_single_triple_survives_tagging_and_decoding(text):
    length, triples = text
    assert decode(literal.tag(triples, length, RELATIONS)[0]) == triples


def test_only_the_union_of_both_walks_keeps_nested_triples():
    # "Tom Mike lives in New York City", the paper's Figure 6.
    triples = {((0, 1, 4, 5), 0), ((0, 1, 4, 6), 0)}
    tagged = literal.tag(triples, 7, 1)[0]
    assert decode(tagged) == triples
    assert decode(tagged, "s-dw") == {((0, 1, 4, 5), 0)}


def test_shared_entities_and_shared_pairs_decode():
    triples = {((head, head, 6, 6), relation) for head, relation in product((0, 2), (0, 1))}
    assert decode(literal.tag(triples, 7, 2)[0]) == triples
