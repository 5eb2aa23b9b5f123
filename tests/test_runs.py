"""What a training run keeps, leaves out and refuses."""

import errno
import json
import os
import shutil
import sys
from pathlib import Path

import pytest
import safetensors.torch
import spacy
import torch
from spacy.training.initialize import init_nlp
from spacy.training.loop import train as spacy_train

from spacy_odrte.bridge import devices
from spacy_odrte.errors import UserError
from spacy_odrte.training.loop import train
from spacy_odrte.training.presets import load_preset

from . import toys
from .toys import FACTS, FOUNDED, strings

SECRETS = ["4111111111111111", "tilda.varn@quorvex.example", "Zyxwort"]
PRIVATE = f"{SECRETS[2]} paid Norvik with {SECRETS[0]} from {SECRETS[1]}."
QUICK = "--preset", "cnn", "--epochs"


@pytest.fixture
def data(tmp_path):
    facts = FACTS | {PRIVATE: {(SECRETS[2], "paid", "Norvik")}}
    return toys.write_lines(tmp_path / "data.jsonl", toys.typed_records(facts))


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def assert_no_secret(folder):
    assert (folder / "vocab/strings.json").exists()
    for path, content in contents(folder).items():
        assert not [word for word in SECRETS if word.lower().encode() in content.lower()], path


@pytest.mark.parametrize("preset", ["cnn", "fast", "shared", "document-small"])
def test_a_trained_model_holds_no_word_of_its_data(preset, odrte, data, deeper_encoder, tmp_path):
    encoder = () if preset == "cnn" else ("--encoder", deeper_encoder)
    odrte("train", data, "--dev", data, "-o", tmp_path, "--preset", preset, "--epochs", 2, *encoder)
    assert_no_secret(tmp_path / "model-best")


@pytest.mark.parametrize("is_sourced", [False, True])
def test_nor_does_one_from_spacy_train(is_sourced, saved_model, data, tmp_path):
    settings = {"paths.train": str(data), "paths.dev": str(data), "training.max_steps": 2}
    config = load_preset("cnn", settings=settings)
    if is_sourced:
        config["components"]["odrte"] = {"source": str(saved_model)}
        toys.write_lines(data, toys.native_records(FACTS | {PRIVATE: set()}))
    else:
        config["training"]["before_to_disk"] = None
    spacy_train(init_nlp(config), tmp_path)
    assert_no_secret(tmp_path / "model-best")
    assert_no_secret(tmp_path / "model-last")


def test_nor_does_an_optimized_copy(odrte, data, saved_model, tmp_path):
    odrte("optimize", saved_model, tmp_path / "int8", "--dev", data)
    assert_no_secret(tmp_path / "int8")


def test_leaving_the_words_out_changes_no_prediction(saved_model, tmp_path):
    nlp = spacy.load(saved_model)
    nlp.vocab.set_vector("rain", nlp.get_pipe("odrte").model.ops.asarray1f([1.0, 2.0]))
    tagger = nlp.add_pipe("tagger")
    tagger.add_label("MY-TAG")
    tagger.initialize(lambda: [toys.example(nlp, FOUNDED, set())])
    nlp(PRIVATE)
    nlp.to_disk(tmp_path)
    assert not [word for word in SECRETS if word.encode() in nlp.to_bytes()]
    assert_no_secret(tmp_path)
    loaded = spacy.load(tmp_path)
    for text in FACTS:
        assert loaded(text).to_json() == nlp(text).to_json()
        assert loaded(text)._.triple_data == nlp(text)._.triple_data
    assert loaded("rain").vector.tolist() == [1, 2]


def stopping_after(steps, action=None):
    def track(items, name, total):
        yield from items[:steps]
        if action:
            action()
        raise KeyboardInterrupt

    return track


def test_the_old_model_stays_until_the_new_run_has_finished(odrte, data, tmp_path, monkeypatch):
    arguments = "train", data, "-o", tmp_path / "run", *QUICK
    odrte(*arguments, 1)
    old = contents(tmp_path / "run/model-best")
    with monkeypatch.context() as patch:
        patch.setattr(sys.modules["spacy_odrte.cli.train"], "track", stopping_after(7))
        odrte(*arguments, 8, "--overwrite", status=130)
    assert contents(tmp_path / "run/model-best") == old
    assert "already finished" in odrte(*arguments, 1, "--resume")[1]
    assert "after step 7" in odrte(*arguments, 8, "--resume")[1]
    assert contents(tmp_path / "run/model-best") != old
    assert [path.name for path in (tmp_path / "run").iterdir()] == ["model-best"]


def test_a_second_run_on_one_output_is_refused(data, tmp_path):
    def second():
        with pytest.raises(UserError, match="another run"):
            train(load_preset("cnn"), data, tmp_path / "run", overwrite=True)

    with pytest.raises(KeyboardInterrupt):
        train(load_preset("cnn"), data, tmp_path / "run", track=stopping_after(1, second))


def test_a_full_disk_at_a_checkpoint_is_named_and_loses_nothing(odrte, data, tmp_path, monkeypatch):
    save_file, calls = safetensors.torch.save_file, []

    def filling(tensors, path, *arguments, **options):
        calls.extend([path] * ("checkpoint" in str(path)))
        if len(calls) == 3:
            Path(path).write_bytes(b"cut")
            raise safetensors.SafetensorError(f"I/O error: {os.strerror(errno.ENOSPC)}")
        save_file(tensors, path, *arguments, **options)

    arguments = "train", data, "-o", tmp_path / "run", *QUICK, 8
    with monkeypatch.context() as patch:
        patch.setattr(safetensors.torch, "save_file", filling)
        assert "checkpoint.safetensors: the disk is full" in odrte(*arguments, status=1)[1]
    assert "after step 2" in odrte(*arguments, "--resume")[1]


def test_a_model_with_a_file_missing_is_refused_or_unchanged(saved_model, tmp_path):
    from spacy_odrte.pipes.loading import load_pipeline

    refused = set()
    for number, path in enumerate(contents(saved_model)):
        name = path.relative_to(saved_model)
        (shutil.copytree(saved_model, tmp_path / str(number)) / name).unlink()
        try:
            nlp = load_pipeline(str(tmp_path / str(number)))
        except UserError as error:
            assert name.name in str(error)
            refused.add(name.name)
        else:
            assert strings(nlp(FOUNDED)) == FACTS[FOUNDED]
    assert {"cfg", "model", "weights-0.safetensors", "config.cfg", "tokenizer"} <= refused


@pytest.mark.parametrize("kind", ["cnn", "encoder", "listener"])
def test_sourced_components_keep_their_weights(kind, trained, odrte, data, tmp_path):
    trained(kind).to_disk(tmp_path / "source")
    names = trained(kind).pipe_names
    config = load_preset("cnn", settings={"training.optimizer.learn_rate.initial_rate": 1e-6})
    config["nlp"]["pipeline"] = names
    config["components"] = {name: {"source": str(tmp_path / "source")} for name in names}
    config.to_disk(tmp_path / "mine.cfg")
    options = "--preset", tmp_path / "mine.cfg", "--epochs", 2
    nlp = spacy.load(odrte("train", data, "--dev", data, "-o", tmp_path, *options)[0].strip())
    assert {doc.text: strings(doc) for doc in nlp.pipe(FACTS)} == FACTS
    assert nlp.get_pipe("odrte").labels[-1] == "paid"


@pytest.mark.parametrize(
    ("frozen", "new", "message"),
    [
        (["odrte"], [], "would go on changing"),
        (["tok2vec"], [], "annotating_components"),
        ([], ["tok2vec"], "start again"),
    ],
)
def test_a_listener_and_its_encoder_cannot_drift_apart(
    frozen, new, message, trained, data, tmp_path
):
    trained("tok2vec").to_disk(tmp_path / "source")
    config = load_preset("cnn", settings={"training.frozen_components": frozen})
    config["nlp"]["pipeline"] = names = ["tok2vec", "odrte"]
    source = {"source": str(tmp_path / "source")}
    config["components"] = {name: {"factory": name} if name in new else source for name in names}
    with pytest.raises(UserError, match=message):
        train(config, data, tmp_path / "run")


def test_both_listeners_of_the_shared_preset_learn(data, tiny_encoder, tmp_path):
    settings = {"paths.train": str(data), "paths.dev": str(data), "training.max_steps": 150}
    settings |= {"training.optimizer.learn_rate.initial_rate": 0.002}
    settings |= {"components.odrte.model.learn_rate_scale": 2.0}
    spacy_train(init_nlp(load_preset("shared", encoder=tiny_encoder, settings=settings)), tmp_path)
    scores = json.loads((tmp_path / "model-best/meta.json").read_text())["performance"]
    assert scores["ents_f"] > 0.9 and scores["triples_f"] > 0.8


@pytest.mark.parametrize("problem", [AssertionError("Torch not compiled with CUDA"), ValueError()])
def test_a_gpu_that_cannot_be_used_gives_the_install_commands(
    problem, odrte, data, tmp_path, monkeypatch
):
    def fail():
        raise problem

    monkeypatch.setattr(spacy, "require_gpu", lambda gpu_id: True)
    monkeypatch.setattr(devices, "get_torch_default_device", fail)
    message = odrte("train", data, "-o", tmp_path / "run", "--gpu-id", 0, status=1)[1]
    commands = [line.strip() for line in message.splitlines() if "pip install" in line]
    manual = (Path(__file__).parent.parent / "docs/gpu.md").read_text()
    assert len(commands) == 4 and all(command in manual for command in commands)
    if isinstance(problem, AssertionError):
        with pytest.raises(UserError, match="cupy-cuda13x"):
            spacy.blank("en").add_pipe("odrte")


def test_attention_on_a_gpu_leaves_out_cudnn(nlp):
    with devices.on_device(nlp.get_pipe("odrte").model.ops, torch.device("meta")):
        assert not torch.backends.cuda.cudnn_sdp_enabled()
    assert torch.backends.cuda.cudnn_sdp_enabled()
