"""The tuned network against a version that loops over every cell and box, and prunes nothing."""

import math
from itertools import combinations_with_replacement, product
from typing import get_args

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from thinc.api import Model

from spacy_odrte.networks.tables import entities, losses
from spacy_odrte.networks.tables import network as table_network
from spacy_odrte.networks.tables.migration import FORMAT
from spacy_odrte.networks.tables.tensors import Batch, Gold
from spacy_odrte.pipes.odrte.model import build_box_model

from . import toys
from .toys import FACTS, FOUNDED, strings

WINDOWS = (0, 5), (5, 1), (6, 3)


def make_network(seed, **settings):
    torch.manual_seed(seed)
    widths = {"pair_width": 8, "entity_width": 5, "context_width": 4}
    build = build_box_model(Model("", None), **widths, **settings).shims[0].build
    network = build(format=FORMAT, input_width=6, relation_count=3, type_count=0)
    for parameter in network.parameters():
        torch.nn.init.normal_(parameter, std=0.5)
    return network.requires_grad_(False)


def pair_state(layer, words, i, j):
    weight = torch.cat([layer.row.weight, layer.column.weight], dim=1)
    distance = layer.distance.weight[15 + j - i]
    return weight @ torch.cat([words[i], words[j]]) + layer.row.bias + distance


def entity_probability(network, words, span):
    table = network.entities
    return table.output(pair_state(table.ends, words, *span).relu()).sigmoid().item()


def cell(network, words, i, j):
    """[relations, 4] probabilities, from nothing but a row and a column."""
    tables, between = network.tables, words[min(i, j) + 1 : max(i, j)]
    pooled = tables.context_input(between).amax(0) if len(between) else torch.zeros(4)
    state = pair_state(tables.pair, words, i, j) + tables.context_output(pooled)
    return tables.output(state.relu()).sigmoid().view(-1, 4).tolist()


def spans_of(start, length):
    return list(combinations_with_replacement(range(start, start + length), 2))


@pytest.fixture
def unbounded(monkeypatch):
    monkeypatch.setattr(table_network, "CELLS_AT_ONCE", 5)
    monkeypatch.setattr(table_network, "MAX_TRIPLES_PER_WORD", 1000)
    monkeypatch.setattr(entities, "SPARE_CANDIDATES", 1000)


def as_dict(found):
    keys = map(tuple, torch.column_stack([found.boxes, found.labels]).tolist())
    return dict(zip(keys, found.scores.tolist(), strict=True))


@pytest.mark.parametrize("seed", range(6))
def test_triples_come_from_the_tables_and_pruning_changes_none(seed, unbounded):
    network, words, scores = make_network(seed), torch.randn(9, 6), {}
    for window in WINDOWS:
        for head, tail in product(spans_of(*window), repeat=2):
            prior = math.prod(entity_probability(network, words, span) for span in {head, tail})
            cells = [cell(network, words, i, j) for i, j in product(head, tail)]
            for relation in range(3):
                vertices = [each[relation][kind] for kind, each in enumerate(cells)]
                scores[(*head, *tail, relation)] = prior * math.prod(vertices) ** 0.25
    threshold = sum(sorted(scores.values())[-21:-19]) / 2
    found, _ = network(Batch(words, torch.tensor([5, 1, 3]), None, None), threshold)
    expected = {key: score for key, score in scores.items() if score > threshold}
    assert as_dict(found) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("seed", range(3))
def test_a_cell_has_the_same_scores_whatever_the_candidates(seed, unbounded):
    network, words = make_network(seed), torch.randn(9, 6)
    for spans in ([[0, 1], [3, 4]], [[0, 0], [1, 3], [4, 4]]):
        batch = Batch(words, torch.tensor([5, 1, 3]), None, None, torch.tensor(spans))
        found = network.find_vertices(batch, network.find_candidates(batch, 0), 0)
        expected = {
            (i, i, j, j, 4 * relation + kind): cell(network, words, i, j)[relation][kind]
            for i, j, relation, kind in product([0, 1, 3, 4], [0, 1, 3, 4], range(3), range(4))
        }
        assert as_dict(found) == pytest.approx(expected, abs=1e-5)


@given(st.data(), st.integers(0, 1000))
def test_loss_is_the_cross_entropy_of_spans_boxes_and_vertices(data, seed):
    def entropy(probability, is_gold):
        return -math.log(probability if is_gold else 1 - probability)

    network, words = make_network(seed), torch.randn(7, 6) / 2
    gold_spans, wrong_spans, triples, expected = [], [], [], 0.0
    for spans in (spans_of(0, 4), spans_of(4, 3)):
        gold, wrong = (sorted(data.draw(st.sets(st.sampled_from(spans), max_size=2))) for _ in "ab")
        gold_spans, wrong_spans, vertices = gold_spans + gold, wrong_spans + wrong, set()
        expected += sum(entropy(entity_probability(network, words, s), s in gold) for s in spans)
        for head, tail in product(gold, repeat=2):
            related = data.draw(st.sets(st.integers(0, 2), max_size=2))
            cells = torch.tensor([cell(network, words, *at) for at in product(head, tail)]).logit()
            boxes = sum(cells[kind, :, kind] / 4 for kind in range(4)).sigmoid().tolist()
            expected += sum(entropy(box, r in related) for r, box in enumerate(boxes))
            for relation in related:
                triples.append([*head, *tail, relation])
                vertices |= {(*at, relation, kind) for kind, at in enumerate(product(head, tail))}
        for i, j in product({word for span in gold + wrong for word in span}, repeat=2):
            scores = cell(network, words, i, j)
            expected += table_network.VERTEX_WEIGHT * sum(
                entropy(scores[r][kind], (i, j, r, kind) in vertices)
                for r, kind in product(range(3), range(4))
            )
    table, gold, wrong = (
        torch.tensor(rows).view(-1, width).long()
        for rows, width in ((triples, 5), (gold_spans, 2), (wrong_spans, 2))
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(losses, "sample_spans", lambda *_: wrong)
        batch = Batch(words, torch.tensor([4, 3]), None, None, gold)
        loss = network.loss(batch, Gold(table[:, :4], table[:, 4], None))
    assert loss.item() == pytest.approx(expected, 1e-2)


def test_wrong_spans_are_drawn_by_their_odds():
    torch.manual_seed(0)
    spans, odds = torch.tensor([[0, 0], [0, 1], [1, 1]]), torch.tensor([1.0, 3.0, 0.0])
    drawn = [losses.sample_spans(spans, odds.log(), torch.tensor([2]), 0.5) for _ in range(1000)]
    counts = torch.cat(drawn).sum(1).bincount(minlength=3) / 1000
    assert counts.tolist() == pytest.approx([0.25, 0.75, 0], abs=0.04)


@pytest.mark.parametrize("decoder", get_args(table_network.Decoder))
def test_each_decoder_reads_the_tuned_tables(decoder, trained, monkeypatch):
    nlp = trained("encoder")
    monkeypatch.setattr(nlp.get_pipe("odrte").network, "decoder", decoder)
    for text in (FOUNDED, "Mira and Jon founded and run Norvik.", "Nobody came."):
        assert strings(nlp(text)) == FACTS[text]


@pytest.mark.parametrize("switch", [{"sampled_relations": 2}, {"region_weight": 0.1}])
def test_the_papers_switches_train_the_tuned_network(switch):
    nlp = toys.build("cnn")
    nlp.replace_pipe("odrte", "odrte", config={"model": switch})
    assert strings(toys.overfit(nlp, FACTS)(FOUNDED)) == FACTS[FOUNDED]


@pytest.mark.parametrize("kind", ["cnn", "encoder", "vertices"])
def test_vertices_are_the_corners_of_the_triple_each_with_its_own_score(kind, trained):
    nlp = trained(kind)
    doc = nlp(f"Nobody came.\n{FOUNDED}")
    vertices = nlp.get_pipe("odrte").vertices(doc, 0.5)
    cells = [(4, 7), (4, 7), (5, 7), (5, 7)]
    assert sorted(v[:4] for v in vertices) == [("founded", k, *at) for k, at in enumerate(cells)]
    assert len({vertex.score for vertex in vertices}) > 1
    weaker = nlp.get_pipe("odrte").vertices(doc, 1e-4)
    assert {vertex for vertex in weaker if vertex.score > 0.5} == set(vertices)
