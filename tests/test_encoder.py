"""The packed encoder and the fused optimizer against Hugging Face's and torch's own."""

import copy
from pickle import dumps, loads
from unittest.mock import Mock, patch

import numpy
import pytest
import spacy
import tokenizers
import torch
from thinc.api import Adam
from transformers import AutoConfig, AutoModel, AutoTokenizer, PreTrainedModel
from transformers.integrations import hub_kernels

from spacy_odrte.bridge.adam import step_module
from spacy_odrte.bridge.precision import has_native_bf16, use_bf16
from spacy_odrte.encoders import pretrained
from spacy_odrte.encoders.encoder import build_encoder
from spacy_odrte.encoders.transformer import PACKABLE
from spacy_odrte.encoders.wordpieces import WordpieceTokenizer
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


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy, lambda x: loads(dumps(x))])
def test_special_tokens_in_a_text_stay_text(tiny_encoder, duplicate):
    tokenizer = duplicate(initialized(tiny_encoder).shims[0].module).tokenizer
    assert "[SEP]" not in pieces_of(tokenizer, "[SEP]", True)


def pieces_of(tokenizer, text, is_spaced):
    strings = spacy.strings.StringStore([text])
    ((ids, _),) = tokenizer.split([(strings[text], is_spaced)], strings)
    return [tokenizer.tokenizer.id_to_token(i) for i in ids]


def sentencepiece(**settings):
    pieces = ["<unk>", "▁", "▁Holt", "▁'", "'", "s", "▁s", '"', "-", "林", "▁林"]
    model = tokenizers.Tokenizer(tokenizers.models.Unigram([(p, -1.0) for p in pieces], unk_id=0))
    splitters = tokenizers.pre_tokenizers
    model.pre_tokenizer = splitters.Sequence([splitters.WhitespaceSplit(), splitters.Metaspace()])
    return WordpieceTokenizer(tokenizer=model.to_str(), max_length=64, filler_id=0, **settings)


@pytest.mark.parametrize(
    ("text", "is_spaced", "expected"),
    [
        ("Holt", True, ["▁Holt"]),
        ("'s", False, ["'", "s"]),
        ("’s", False, ["'", "s"]),
        ("”", False, ['"']),
        ("–", True, ["▁", "-"]),
        ("林", False, ["林"]),
    ],
)
def test_only_a_space_starts_a_word_and_punctuation_is_plain(text, is_spaced, expected):
    assert pieces_of(sentencepiece(normalizes=True), text, is_spaced) == expected


def test_an_encoder_saved_earlier_keeps_its_own_pieces():
    assert pieces_of(sentencepiece(), "'s", False) == ["▁'", "s"]


def test_a_revision_reaches_every_download_and_hub_kernels_stay_off(tiny_encoder, monkeypatch):
    calls = []
    for loader in (AutoTokenizer, AutoConfig, AutoModel):

        def recording(name, load=loader.from_pretrained, **options):
            calls.append(options.get("revision"))
            return load(name, **options)

        monkeypatch.setattr(pretrained, loader.__name__, Mock(from_pretrained=recording))
    monkeypatch.delenv("USE_HUB_KERNELS", raising=False)
    with patch.object(PreTrainedModel, "set_use_kernels") as set_use_kernels:
        initialized(tiny_encoder, revision="abc123")
    assert calls == ["abc123"] * 3
    assert set_use_kernels.call_args.args[0] is False
    toys.build("listener", tiny_encoder)
    assert not hub_kernels._kernels_enabled()


def test_bf16_is_close_to_fp32(tiny_encoder, small_bf16):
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

    exact = results()
    use_bf16(layer)
    assert all(map(torch.equal, exact, results()))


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


def test_inference_in_bf16_follows_an_update(tiny_encoder, small_bf16):
    model, docs = initialized(tiny_encoder, precision="bf16", dropout=0.0), [tokenize("rain")]
    (vectors,), backprop = model.begin_update(docs)
    backprop([vectors])
    (before,) = model.predict(docs)
    model.finish_update(Adam(0.1))
    (after,) = model.predict(docs)
    (expected,) = build_encoder("", precision="bf16").from_bytes(model.to_bytes()).predict(docs)
    assert (after == expected).all() and (after != before).any()


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="needs oneDNN")
def test_a_new_length_compiles_no_kernel(tiny_encoder, docre, capfd):
    encoder, onednn = initialized(tiny_encoder, precision="fp32"), torch.backends.mkldnn
    with onednn.verbose(onednn.VERBOSE_ON):
        encoder.predict(list(map(tokenize, TEXTS)))
        docre(TEXTS[0])
        assert "eltwise" not in capfd.readouterr().out
        torch.nn.functional.gelu(torch.ones(3, 5))
        assert "eltwise" in capfd.readouterr().out
