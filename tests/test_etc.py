"""ETC against BERT, and against its equations written out for each query and key."""

import math

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from transformers import AutoConfig, AutoModel

from spacy_odrte.bridge.adam import FEATURE_GAIN
from spacy_odrte.encoders.etc import attention
from spacy_odrte.encoders.etc.attention import GraphLabels
from spacy_odrte.encoders.etc.lifting import lift, shape_of
from spacy_odrte.encoders.etc.network import ETC, EncoderShape, PieceBatch
from spacy_odrte.errors import UserError

OPENING, CLOSING = [2], [3]
OPTIONS = {"text_layers": 0, "radius": 100, "separate_projections": False, "hard_masking": True}
OPTIONS |= {"unrelated_bias": 0.0, "dropout": 0.0}


def text_of(documents):
    ids = torch.cat(documents)
    return PieceBatch(ids, torch.zeros_like(ids), list(map(len, documents)), OPENING, CLOSING)


def no_graph(length):
    return GraphLabels(torch.zeros(0, 0).long(), torch.zeros(0, length).long())


def random_transformer(model_type, **config):
    sizes = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2}
    sizes |= {"vocab_size": 30, "max_position_embeddings": 40, "initializer_range": 0.3}
    return AutoModel.from_config(AutoConfig.for_model(model_type, **sizes | config)).eval()


@pytest.mark.parametrize("separate", [False, True])
@pytest.mark.parametrize("text_layers", [0, 1])
@pytest.mark.parametrize("family", ["bert", "roberta", "distilbert", "electra"])
def test_a_lifted_encoder_equals_its_source(family, text_layers, separate):
    torch.manual_seed(0)
    inner = "hidden_dim" if family == "distilbert" else "intermediate_size"
    source = random_transformer(family, embedding_size=16, **{inner: 24})
    options = OPTIONS | {"text_layers": text_layers, "separate_projections": separate}
    etc = ETC(shape_of(source), **options)
    lift(source, etc)
    documents = [torch.randint(4, 30, (length,)) for length in (7, 1, 20)]
    nodes, graphs = [torch.zeros(0, 16)] * 3, [no_graph(len(each)) for each in documents]
    encodings = etc.encode_graph(etc.encode_text(text_of(documents)), nodes, graphs)
    for ids, encoding in zip(documents, encodings, strict=True):
        expected = source(torch.tensor([OPENING + ids.tolist() + CLOSING])).last_hidden_state
        torch.testing.assert_close(encoding.pieces, expected[0, 1:-1], atol=1e-4, rtol=1e-4)


def test_an_encoder_of_another_family_is_refused():
    with pytest.raises(UserError, match="albert"):
        shape_of(random_transformer("albert", intermediate_size=8))


def position_label(i, j):
    return min(j - i, 12) if j >= i else 12 + min(i - j, 12)


def dense_layer(layer, rows, label_of, node_count):
    """`label_of(i, j)` is None where the attention is masked."""
    separate, heads = layer.inputs.of_nodes is not None, layer.parts[1]

    def apply(projection, i, vector):
        return (projection.of_nodes if separate and i < node_count else projection.of_pieces)(
            vector
        )

    projected = [apply(layer.inputs, i, row).view(layer.parts) for i, row in enumerate(rows)]
    results = []
    for i, row in enumerate(rows):
        term = layer.node_term if i < node_count else layer.piece_term
        key = 3 if separate and i < node_count else 1
        seen = [j for j in range(len(rows)) if label_of(i, j) is not None]
        keys, values = (torch.stack([projected[j][part] for j in seen]) for part in (key, key + 1))
        labels, mixed = [label_of(i, j) for j in seen], []
        for head in range(heads):
            q = projected[i][0, head]
            logits = keys[:, head] @ q
            if term is not None:
                a = FEATURE_GAIN * term.vectors[head][:, labels]
                b = FEATURE_GAIN * math.sqrt(len(q)) * term.biases[head, 0, labels]
                logits = logits + q @ a + b
            mixed.append((logits / math.sqrt(len(q))).softmax(0) @ values[:, head])
        row = layer.attention_norm(row + apply(layer.output, i, torch.cat(mixed)))
        results.append(layer.output_norm(row + layer.feed_forward(row)))
    return torch.stack(results)


def dense_etc(etc, ids, nodes, graph):
    places = [0, 1 + min(len(ids), 18), *(1 + i % 18 for i in range(len(ids)))]
    ids = torch.tensor(OPENING + CLOSING + ids.tolist())
    rows = etc.norm(etc.words(ids) + etc.positions.weight[places] + etc.shapes.weight[0])
    count = 2

    def label_of(i, j):
        if i >= count and j >= count:
            return position_label(i, j) if abs(i - j) <= etc.radius else None
        if i < count and j < count:
            return 28 if j < 2 else 25 if i < 2 else int(graph.between_nodes[i - 2, j - 2])
        node, piece = min(i, j), max(i, j) - count
        member = 1 if node < 2 else int(graph.memberships[node - 2, piece])
        return None if i < count and member == 0 and etc.hard_masking else 32 + member

    for depth, layer in enumerate(etc.layers):
        if depth == etc.text_layers:
            rows, count = torch.cat([rows[:2], nodes, rows[2:]]), 2 + len(nodes)
        rows = dense_layer(layer, rows, label_of, count)
    return rows[2:count], rows[count:]


@settings(max_examples=12)
@given(
    st.lists(st.tuples(st.integers(1, 24), st.integers(0, 3)), min_size=1, max_size=2),
    st.sampled_from([1, 3, 6, 15]),
    st.integers(0, 1),
    st.booleans(),
    st.booleans(),
)
def test_blocks_equal_dense_attention(sizes, radius, text_layers, separate, hard):
    torch.manual_seed(0)
    options = {"radius": radius, "text_layers": text_layers, "hard_masking": hard}
    etc = ETC(
        EncoderShape(30, 20, 2, 8, 2, 12, 1e-5),
        **OPTIONS | options | {"separate_projections": separate},
    )
    etc.double()
    for name, parameter in etc.named_parameters():
        torch.nn.init.normal_(parameter, std=0.1 if "term" in name else 0.5)
    documents = [torch.randint(4, 30, (length,)) for length, _ in sizes]
    nodes = [torch.randn(n, 8).double() for _, n in sizes]
    graphs = [
        GraphLabels(
            torch.randint(28, (n, n)), torch.randint(2, 32, (n, k)) * torch.randint(2, (n, k))
        )
        for k, n in sizes
    ]
    expected = [dense_etc(etc, *each) for each in zip(documents, nodes, graphs, strict=True)]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(attention, "BLOCK_SIZE", 5)
        for is_training in (False, True):
            with torch.set_grad_enabled(is_training):
                found = etc.encode_graph(etc.encode_text(text_of(documents)), nodes, graphs)
            torch.testing.assert_close([each[:2] for each in found], expected)
    weights = etc.layers[1].piece_term.vectors
    gradients = [
        torch.autograd.grad(sum(each[1][:, 0].sum() for each in side), weights)
        for side in (found, expected)
    ]
    torch.testing.assert_close(*gradients)


def test_the_labels_grow_linearly_with_the_text():
    def label_count(length):
        graph = GraphLabels(torch.zeros(9, 9).long(), torch.zeros(9, length).long())
        attended = attention.AttentionLabels.build(graph, radius=84, hard_masking=True)
        return sum(labels.numel() for labels in (attended.node_rows, *attended.piece_blocks))

    assert label_count(8000) < 4.3 * label_count(2000)
