"""The parts of the document network, against sums written out by hand."""

import math
from itertools import combinations, product

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from spacy_odrte.encoders.etc.network import Encoding
from spacy_odrte.networks.documents import pairs
from spacy_odrte.networks.documents.coreference import cluster_mentions, name_features
from spacy_odrte.networks.documents.losses import adaptive_focal_loss, weighted_cross_entropy
from spacy_odrte.pipes.docre.passage import without_stray_quotes

CELLS = st.lists(st.tuples(st.floats(-6, 6), st.booleans()), min_size=1, max_size=5)


def sigmoid(x):
    return 1 / (1 + math.exp(-x))


@given(CELLS, st.floats(-3, 3), st.sampled_from([0.5, 1.0, 1.5]), st.sampled_from([0, 1]))
def test_adaptive_focal_loss_is_the_formula(cells, threshold, gamma, floor):
    probabilities = [sigmoid(logit - threshold) for logit, is_gold in cells if is_gold]
    others = sum(math.exp(logit) for logit, is_gold in cells if not is_gold)
    expected = -sum((floor + (1 - p) ** gamma) * math.log(p) for p in probabilities)
    expected -= math.log(math.exp(threshold) / (math.exp(threshold) + others))
    logits, targets = (torch.tensor([column]) for column in zip(*cells, strict=True))
    loss = adaptive_focal_loss(logits - threshold, targets, gamma=gamma, floor=floor)
    assert loss.item() == pytest.approx(expected, abs=1e-4)


def test_adaptive_focal_loss_has_a_gradient_when_sure():
    margins = torch.tensor([[200.0, -200.0], [200.0, 200.0]], requires_grad=True)
    targets = torch.tensor([[True, False], [True, True]])
    adaptive_focal_loss(margins, targets, gamma=0.5, floor=0).backward()
    assert margins.grad.abs().max() < 1e-6


@given(CELLS)
def test_cross_entropy_weighs_the_negatives(cells):
    expected = -sum(
        math.log(sigmoid(x)) if is_gold else 0.25 * math.log(sigmoid(-x)) for x, is_gold in cells
    )
    logits, targets = map(torch.tensor, zip(*cells, strict=True))
    loss = weighted_cross_entropy(logits, targets, negative_weight=0.25)
    assert loss.item() == pytest.approx(expected, abs=1e-4)


@given(st.integers(1, 40))
def test_every_pair_lies_in_a_bounded_table(count):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pairs, "MAX_TABLE_ENTITIES", 8)
        tables = [table.tolist() for table in pairs.entity_groups(count)]
    assert max(map(len, tables)) <= 8
    assert {pair for members in tables for pair in product(members, members)} == {
        *product(range(count), repeat=2)
    }


def test_a_bridge_is_a_weighted_mean_over_third_entities():
    torch.manual_seed(0)
    bridge, table = pairs.TwoHopAttention(16), torch.randn(4, 4, 16)
    torch.nn.init.normal_(bridge.output.weight)
    sides = bridge.sides(bridge.norm(table)).view(4, 4, 2, 2, pairs.TWO_HOP_HEADS, 3)
    a, c = 1, 3
    left = sides[a, :, 0, 0] + sides[:, a, 1, 0]  # [b, heads, gate and values]
    right = sides[c, :, 0, 1] + sides[:, c, 1, 1]
    weights = (left[..., :1] + right[..., :1]).softmax(0)
    mixed = (weights * left[..., 1:] * right[..., 1:]).sum(0).flatten()
    torch.testing.assert_close(
        bridge(table)[a, c], table[a, c] + bridge.output(mixed), atol=1e-3, rtol=0
    )


def test_the_classifier_is_atlops_for_one_pair():
    torch.manual_seed(0)
    parts = {"mention_pooling": True, "context": True, "block_width": 4, "distances": True}
    parts["nearest_mentions"] = False
    net = pairs.PairClassifier(input_width=6, output_width=3, width=8, layers=3, bridges=0, **parts)
    encoding = Encoding(None, torch.randn(9, 6), torch.randn(9, 2, 3), torch.randn(9, 2, 3))
    mentions = torch.tensor([[0, 1], [7, 7], [2, 2], [4, 5]])
    inputs = pairs.EntityInputs(
        torch.randn(3, 6), mentions, torch.tensor([0, 2, 0, 1]), torch.tensor([0, 0, 1, 2])
    )

    def entity(index):
        members = mentions[inputs.entity_ids == index]
        vectors = torch.stack([(encoding.pieces[a] + encoding.pieces[b]) / 2 for a, b in members])
        logits = (
            torch.einsum("mhd,phd->mhp", encoding.queries[members[:, 0]], encoding.keys) / 3**0.5
        )
        return torch.cat([inputs.nodes[index], vectors.logsumexp(0)]), logits.softmax(2).mean(0)

    (head, of_head), (tail, of_tail) = entity(0), entity(2)
    context_weights = (of_head * of_tail).sum(0) / (of_head * of_tail).sum()
    context = net.context(context_weights @ encoding.pieces)
    head, tail = (net.ends(head) + context)[:8], (net.ends(tail) + context)[8:]
    blocks = torch.cat(
        [torch.outer(head[i : i + 4].tanh(), tail[i : i + 4].tanh()) for i in (0, 4)]
    )
    # The nearest mentions begin at pieces 7 and 4, in sentences 2 and 1.
    gaps = net.distances[0](torch.tensor(-3)) + net.distances[1](torch.tensor(-1))
    hidden = (head + tail + net.bilinear(blocks.flatten()) + gaps).relu()
    expected = net.output(net.dense[0](hidden).relu())
    torch.testing.assert_close(net(encoding, inputs, torch.arange(3)).logits[0, 2], expected)
    torch.testing.assert_close(net(encoding, inputs, torch.tensor([0, 2])).logits[0, 1], expected)


@given(st.lists(st.tuples(st.integers(0, 10), st.integers(0, 1)), min_size=3, max_size=6))
def test_a_pair_sees_its_nearest_mentions_and_what_lies_between(places):
    torch.manual_seed(0)
    net, pieces = pairs.NearestMentions(3, 2), torch.randn(12, 3)
    spans = [(start, start + extra) for start, extra in places]
    owners, sentences = sorted(i % 3 for i in range(len(spans))), [a // 6 for a, _ in spans]
    inputs = pairs.EntityInputs(torch.zeros(3, 3), *map(torch.tensor, (spans, sentences, owners)))
    heads, tails = net(pieces, inputs, pairs._nearest_mentions(inputs))
    for head, tail in product(range(3), repeat=2):
        gap, _, i, j = min(
            (abs(sentences[i] - sentences[j]), abs(spans[i][0] - spans[j][0]), i, j)
            for i, j in product(range(len(spans)), repeat=2)
            if (owners[i], owners[j]) == (head, tail)
        )
        of_head, of_tail = (net.ends(pieces[[*spans[k]]].flatten()) for k in (i, j))
        (_, end), (start, _) = sorted([spans[i], spans[j]])
        if not gap and end + 1 < start:
            between = net.between(pieces[end + 1 : start].mean(0))
            of_head = of_head + (between if spans[i] < spans[j] else between.roll(2))
        torch.testing.assert_close(heads[head, tail], of_head[:2])
        torch.testing.assert_close(tails[head, tail], of_tail[2:])


@pytest.mark.parametrize(
    ("one", "other", "expected"),
    [
        ("Mira Holt", "MIRA HOLT", [1, 1, 1, 1, 0, 1, 1, 1]),
        ("Mira Holt", "Holt", [0, 0, 1, 0, 0, 0, 1, 0.5]),
        ("U.S.A.", "United States of America", [0, 0, 0, 0, 1, 0, 0, 0]),
        ("Norway", "Norwegian", [0, 0, 0, 1, 0, 0, 0, 0]),
        ("?", "Oslo", [0] * 8),
    ],
)
def test_likeness(one, other, expected):
    assert name_features([one.split(), other.split()]).tolist() == [expected]


def test_one_likely_link_does_not_chain_two_entities():
    probabilities = dict.fromkeys(combinations(range(4), 2), 0.1) | {
        (0, 1): 0.9,
        (2, 3): 0.9,
        (1, 2): 0.8,
    }
    assert cluster_mentions(torch.tensor(list(probabilities.values()))) == [[0, 1], [2, 3]]


@pytest.mark.parametrize(
    ("span", "expected"),
    [((1, 2), (1, 1)), ((0, 1), (1, 1)), ((0, 2), (0, 2)), ((1, 3), (1, 3)), ((2, 2), (2, 2))],
)
def test_a_mention_does_not_end_in_half_a_pair_of_quotes(span, expected):
    assert without_stray_quotes(["\u201c", "Frostline", "\u201d", "II"], *span) == expected
