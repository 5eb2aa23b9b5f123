"""The packed encoder and the fused optimizer against Hugging Face's and torch's own."""

import copy

import numpy
import pytest
import spacy
import torch
from thinc.api import Adam
from transformers import AutoModel, AutoTokenizer

from spacy_odrte.bridge.adam import step_module
from spacy_odrte.bridge.precision import RoundedLinears, has_native_bf16
from spacy_odrte.encoders.encoder import build_encoder
from spacy_odrte.encoders.transformer import PACKABLE
from spacy_odrte.errors import UserError

from . import toys

TEXTS = ["Mira Holt founded Norvik.", "Hello", "", "Unknown words take many pieces, in 1984."]
UNPACKED = ["mpnet", "deberta-v2", "albert", "modernbert"]
tokenize = spacy.blank("en").make_doc


def initialized(path, **settings):
    return build_encoder(path, **{"precision": "fp32"} | settings).initialize()


@pytest.mark.parametrize("model_type", sorted(PACKABLE) + UNPACKED)
def test_vectors_equal_hugging_faces_for_each_text_alone(model_type, tmp_path):
    path = toys.save_tiny_encoder(tmp_path, model_type)
    docs = list(map(tokenize, TEXTS))
    reloaded = build_encoder("absent", precision="fp32").from_bytes(initialized(path).to_bytes())
    tokenizer, reference = AutoTokenizer.from_pretrained(path), AutoModel.from_pretrained(path)
    for doc, vectors in zip(docs, reloaded.predict(docs), strict=True):
        assert vectors.shape == (len(doc), 32)
        if len(doc):
            pieces = tokenizer([t.text for t in doc], is_split_into_words=True, return_tensors="pt")
            hidden = reference(pieces["input_ids"]).last_hidden_state[0].detach()
            means = [hidden[slice(*pieces.word_to_tokens(t.i))].mean(0) for t in doc]
            numpy.testing.assert_allclose(vectors, torch.stack(means), atol=1e-4)


def test_no_token_is_cut_past_the_encoders_length(tiny_encoder):
    doc = tokenize(" ".join(["x1y2z3" * 4, "9" * 90, "word"] * 20))
    (vectors,) = initialized(tiny_encoder).predict([doc])
    assert len(vectors) == len(doc)
    assert numpy.abs(vectors).sum(1).min() > 0


def test_special_tokens_in_a_text_stay_text(tiny_encoder):
    speller = initialized(tiny_encoder).shims[0].module.speller
    doc = spacy.tokens.Doc(spacy.vocab.Vocab(), words=["[SEP]"])
    ids = speller([doc], device="cpu").ids.tolist()
    assert ids.count(speller.tokenizer.token_to_id("[SEP]")) == 1


def test_bf16_is_close_to_fp32(tiny_encoder, either_bf16):
    docs = list(map(tokenize, TEXTS))
    exact, rough = (
        numpy.concatenate(initialized(tiny_encoder, precision=precision).predict(docs))
        for precision in ("fp32", "bf16")
    )
    assert 0 < numpy.abs(exact - rough).max() < 0.1


@pytest.mark.parametrize("shape", [(0,), (1,), (3, 11), (1025,)])
def test_padded_rows_change_no_output_or_gradient(shape):
    torch.manual_seed(0)
    layer = torch.nn.Linear(256, 256)
    # Small whole numbers, whose sums bfloat16 holds exactly.
    for weights in layer.parameters():
        weights.data = torch.randint_like(weights, -1, 2)
    rows = torch.randint(-1, 2, (*shape, 256)).float().requires_grad_()

    def results():
        outputs = layer(rows)
        return outputs, *torch.autograd.grad(outputs.sum(), (rows, layer.weight))

    with RoundedLinears(layer, is_train=True).running():
        rounded = results()
    assert all(map(torch.equal, rounded, results()))


@pytest.mark.parametrize(
    ("flags", "expected"), [({"avx2": True}, False), ({"avx512_bf16": True}, True)]
)
def test_bf16_is_chosen_only_with_native_instructions(flags, expected, monkeypatch):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: flags)
    assert has_native_bf16.__wrapped__(torch.device("cpu")) is expected


def test_layers_keeps_the_lowest(tmp_path):
    path = toys.save_tiny_encoder(tmp_path, num_hidden_layers=3)
    (vectors,) = initialized(path, layers=2).predict([tokenize("rain")])
    ids = AutoTokenizer.from_pretrained(path)("rain", return_tensors="pt")["input_ids"]
    states = AutoModel.from_pretrained(path)(ids, output_hidden_states=True).hidden_states
    numpy.testing.assert_allclose(vectors[0], states[2][0, 1].detach(), atol=1e-4)


def test_a_missing_encoder_names_the_fix(tmp_path):
    with pytest.raises(UserError, match="cnn preset"):
        initialized(str(tmp_path))


def test_a_step_equals_torchs_adamw_with_clipping():
    torch.manual_seed(0)
    ours = torch.nn.Sequential(torch.nn.Embedding(3, 4, sparse=True), torch.nn.Linear(4, 2))
    theirs = copy.deepcopy(ours)
    theirs[0].sparse = False
    optimizer = Adam(0.01, L2=0.1, grad_clip=0.5, use_averages=False)
    reference = torch.optim.AdamW(theirs.parameters(), lr=0.03, weight_decay=0.1)
    for step in range(5):
        for module in (ours, theirs):
            (module(torch.tensor([0, 1, 2, 1])) - step).square().sum().backward()
        step_module(ours, optimizer, owner=1, rate_scale=3.0)
        torch.nn.utils.clip_grad_norm_(theirs.parameters(), 0.5)
        reference.step()
        reference.zero_grad()
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())


def test_rounding_lasts_until_the_last_caller_is_done():
    layer, rows = torch.nn.Linear(256, 256), torch.ones(1, 256)
    runner, exact = RoundedLinears(layer, is_train=False), layer(rows)
    with runner.running():
        with runner.running():
            rounded = layer(rows)
        assert layer(rows).equal(rounded) and not rounded.equal(exact)
    assert layer(rows).equal(exact)


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="needs oneDNN")
def test_a_new_length_compiles_no_kernel(tiny_encoder, docre, capfd):
    encoder, onednn = initialized(tiny_encoder, precision="fp32"), torch.backends.mkldnn
    with onednn.verbose(onednn.VERBOSE_ON):
        encoder.predict(list(map(tokenize, TEXTS)))
        docre(TEXTS[0])
        assert "eltwise" not in capfd.readouterr().out
        torch.nn.functional.gelu(torch.ones(3, 5))
        assert "eltwise" in capfd.readouterr().out
