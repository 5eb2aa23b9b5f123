"""The script behind `spacy project run ablate`."""

import sys

import spacy
import torch
from transformers import AutoModel

from benchmarks import ablations

from .toys import native_records, save_tiny_encoder, write_lines


def test_each_switch_reaches_its_model(tmp_path, monkeypatch, capsys):
    tiny_encoder = save_tiny_encoder(tmp_path / "encoder")
    marked = AutoModel.from_pretrained(tiny_encoder)
    torch.nn.init.ones_(marked.get_input_embeddings().weight)
    marked.save_pretrained(tiny_encoder)
    data = str(write_lines(tmp_path / "data.jsonl", native_records()))
    options = "--dev", data, "--encoder", tiny_encoder, "--epochs", "1"
    monkeypatch.setattr(sys, "argv", ["", data, data, str(tmp_path), *options])
    ablations.main()
    rows = [line.split(" | ")[0][2:] for line in capsys.readouterr().out.splitlines()[2:]]
    assert rows == [*ablations.TRAINED, *ablations.OTHER_DECODERS]

    switches = []
    for name in ablations.TRAINED:
        model = spacy.load(tmp_path / name / "model-best").get_pipe("odrte").model
        encoder = model.get_ref("tok2vec").shims[0].module.network.transformer
        is_pretrained = encoder.get_input_embeddings().weight.mean().item() > 0.9
        tables = model.shims[0].module
        switches.append((tables.region_weight, tables.sampled_relations, is_pretrained))
    assert switches == [
        (0.01, 20, True),
        (0.0, 20, True),
        (0.01, 10, True),
        (0.01, 60, True),
        (0.01, None, True),
        (0.01, 20, False),
    ]
