"""`odrte optimize`, and inference in bfloat16."""

import json
import pickle
import shutil
from importlib import import_module

import numpy
import pytest
import spacy
import torch
from spacy.cli.package import package
from thinc.api import Adam

from spacy_odrte.encoders.encoder import build_encoder
from spacy_odrte.encoders.export import quantize_encoders
from spacy_odrte.errors import UserError
from spacy_odrte.evaluation.optimization import optimize

from . import toys
from .toys import FACTS, FOUNDED, strings


@pytest.fixture(scope="module")
def folder(trained, tmp_path_factory):
    folder = tmp_path_factory.mktemp("optimize")
    trained("encoder").to_disk(folder / "exact")
    optimize(str(folder / "exact"), folder / "int8")
    return folder


def test_the_copy_is_an_ordinary_pipeline(folder):
    nlp = spacy.load(folder / "int8")
    assert nlp.meta["requirements"] == ["onnxruntime"]
    assert [strings(nlp(text)) for text in ["", *FACTS]] == [set(), *FACTS.values()]
    from_bytes = spacy.util.load_model_from_config(nlp.config).from_bytes(nlp.to_bytes())
    for docs in (
        pickle.loads(pickle.dumps(nlp)).pipe(FACTS),
        from_bytes.pipe(FACTS),
        nlp.pipe(FACTS, n_process=2, batch_size=3),
    ):
        assert list(map(strings, docs)) == list(FACTS.values())
    with pytest.raises(UserError, match="cannot learn"):
        nlp.update([toys.example(nlp, FOUNDED, FACTS[FOUNDED])])


def test_the_copy_can_be_packaged(folder, tmp_path, monkeypatch):
    package(
        folder / "int8",
        tmp_path,
        name="int8",
        version="1.0.0",
        create_sdist=False,
        create_wheel=True,
    )
    shutil.unpack_archive(next(tmp_path.rglob("*.whl")), tmp_path / "installed", "zip")
    monkeypatch.syspath_prepend(tmp_path / "installed")
    nlp = import_module("en_int8").load()
    assert "onnxruntime" in nlp.meta["requirements"] and strings(nlp(FOUNDED)) == FACTS[FOUNDED]


@pytest.mark.parametrize("model_type", ["roberta", "distilbert", "mpnet"])
def test_int8_vectors_are_close_at_any_length(model_type, tmp_path):
    encoder = build_encoder(toys.save_tiny_encoder(tmp_path, model_type), precision="fp32")
    encoder.initialize()
    tokenize = spacy.blank("en").make_doc
    batches = [[tokenize("a")], [tokenize(text) for text in (FOUNDED, "", "word " * 40)]]
    exact = [numpy.concatenate(encoder.predict(docs)) for docs in batches]
    assert (quantize_encoders(encoder), quantize_encoders(encoder)) == (1, 0)
    for docs, expected in zip(batches, exact, strict=True):
        assert 0 < numpy.abs(numpy.concatenate(encoder.predict(docs)) - expected).max() < 0.05


def test_the_command_reports_f1_and_speed(odrte, folder, tmp_path):
    dev = toys.write_lines(tmp_path / "dev.jsonl", toys.native_records())
    out, _ = odrte("optimize", folder / "exact", tmp_path / "a" / "b", "--dev", dev, "--json")
    report = json.loads(out)
    assert report["before"]["f1"] == report["after"]["f1"] == 1
    assert report["after"]["texts_a_second"] > 0


def test_nothing_is_replaced_unasked(odrte, saved_model, tmp_path):
    assert "copying it" in odrte("optimize", saved_model, tmp_path / "copy")[1]
    assert "--overwrite" in odrte("optimize", saved_model, tmp_path / "copy", status=1)[1]
    odrte("optimize", saved_model, tmp_path / "copy", "--overwrite")
    for output, message in ((saved_model, "replace the model"), (tmp_path, "something other")):
        assert message in odrte("optimize", saved_model, output, "--overwrite", status=1)[1]
    assert strings(spacy.load(tmp_path / "copy")(FOUNDED)) == FACTS[FOUNDED]


def test_bf16_inference_follows_training_and_leaves_the_weights_exact(folder, small_bf16):
    names = "components.odrte.model.precision", "components.odrte.model.tok2vec.precision"
    nlp = spacy.load(folder / "exact", config=dict.fromkeys(names, "bf16"))
    assert strings(nlp(FOUNDED)) == FACTS[FOUNDED]
    optimizer = Adam(0.01)
    for _ in range(30):
        nlp.update([toys.example(nlp, FOUNDED, set())], sgd=optimizer)
    assert strings(nlp(FOUNDED)) == set()
    model = nlp.get_pipe("odrte").model
    weights = [p for node in model.walk() for shim in node.shims for p in shim.module.parameters()]
    assert {each.dtype for each in weights} == {torch.float32}


def test_the_int8_copy_runs_in_bf16(folder, small_bf16):
    nlp = spacy.load(folder / "int8", config={"components.odrte.model.tok2vec.precision": "bf16"})
    assert strings(nlp(FOUNDED)) == FACTS[FOUNDED]
