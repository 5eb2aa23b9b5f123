"""The tuned network against a version that loops over every box and prunes nothing."""

import math
from itertools import combinations_with_replacement, product

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from spacy_odrte.networks.tables import box_network
from spacy_odrte.networks.tables.network import Batch, Gold


def make_network(seed):
    torch.manual_seed(seed)
    widths = {"input_width": 6, "pair_width": 8, "entity_width": 5, "context_width": 4}
    network = box_network.BoxNetwork(**widths, relation_count=3, type_count=0, dropout=0.0)
    for parameter in network.parameters():
        torch.nn.init.normal_(parameter, std=0.5)
    return network.requires_grad_(False)


def cell(layer, tokens, i, j):
    weight = torch.cat([layer.row.weight, layer.column.weight], dim=1)
    return (
        weight @ torch.cat([tokens[i], tokens[j]])
        + layer.row.bias
        + layer.distance.weight[15 + j - i]
    )


def entity_chance(network, tokens, span):
    return network.entity_output(cell(network.entity_pair, tokens, *span).relu()).sigmoid().item()


def relation_chances(network, tokens, head, tail):
    between = [k for k in range(len(tokens)) if head[1] < k < tail[0] or tail[1] < k < head[0]]
    pooled = network.context_input(tokens[between]).amax(0) if between else torch.zeros(4)
    context = network.context_output(pooled)
    vertices = [(cell(network.pair, tokens, i, j) + context).relu() for i, j in product(head, tail)]
    return network.vertex_output(torch.cat(vertices)).sigmoid().tolist()


def spans_of(start, length):
    return list(combinations_with_replacement(range(start, start + length), 2))


@pytest.mark.parametrize("seed", range(6))
def test_pruning_changes_no_result(seed, monkeypatch):
    monkeypatch.setattr(box_network, "BOXES_AT_ONCE", 5)
    monkeypatch.setattr(box_network, "SPARE_ENTITIES", 1000)
    monkeypatch.setattr(box_network, "MAX_TRIPLES_PER_TOKEN", 1000)
    network, tokens, scores = make_network(seed), torch.randn(9, 6), {}
    for start, length in ((0, 5), (5, 1), (6, 3)):
        for head, tail in product(spans_of(start, length), repeat=2):
            prior = math.prod(entity_chance(network, tokens, span) for span in {head, tail})
            for relation, chance in enumerate(relation_chances(network, tokens, head, tail)):
                scores[(*head, *tail, relation)] = prior * chance
    threshold = sum(sorted(scores.values())[-21:-19]) / 2
    search = Batch(tokens, torch.tensor([5, 1, 3]), None), threshold
    found = network.find(*search, network.find_entities(*search))
    keys = map(tuple, torch.column_stack([found.boxes, found.relations]).tolist())
    expected = {key: score for key, score in scores.items() if score > threshold}
    assert dict(zip(keys, found.scores.tolist(), strict=True)) == pytest.approx(expected, abs=1e-5)


@given(st.data(), st.integers(0, 1000))
def test_loss_is_the_cross_entropy_of_spans_and_of_gold_pairs(data, seed):
    def entropy(chance, is_gold):
        return -math.log(chance if is_gold else 1 - chance)

    network, tokens = make_network(seed), torch.randn(7, 6) / 2
    entities, triples, expected = [], [], 0.0
    for spans in (spans_of(0, 4), spans_of(4, 3)):
        own = sorted(data.draw(st.sets(st.sampled_from(spans), max_size=3)))
        entities += own
        expected += sum(entropy(entity_chance(network, tokens, s), s in own) for s in spans)
        for head, tail in product(own, repeat=2):
            related = data.draw(st.sets(st.integers(0, 2), max_size=2))
            triples += [[*head, *tail, relation] for relation in related]
            chances = relation_chances(network, tokens, head, tail)
            expected += sum(entropy(chance, r in related) for r, chance in enumerate(chances))
    table = torch.tensor(triples).view(-1, 5).long()
    gold = Gold(table[:, :4], table[:, 4], torch.tensor(entities).view(-1, 2).long(), None)
    loss = network.loss(Batch(tokens, torch.tensor([4, 3]), None), gold)
    assert loss.item() == pytest.approx(expected, 1e-2)
