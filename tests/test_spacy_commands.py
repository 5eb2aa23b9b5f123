"""spaCy's own commands and project runner, each in a new process with no `--code`."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import spacy
from spacy.training import Example
from spacy.training.initialize import init_nlp
from spacy.training.loop import train

from spacy_odrte.training.presets import load_preset

from .toys import FACTS, FOUNDED, native_records, strings, write_lines

ROOT = Path(__file__).parent.parent


def python(*arguments, **options):
    command = [sys.executable, *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    write_lines(folder / "data.jsonl", native_records())
    python("-m", "spacy_odrte", "convert", folder / "data.jsonl", folder / "data.spacy")
    return folder / "data.spacy"


def test_help_imports_no_heavy_library():
    command = [
        sys.executable,
        "-X",
        "importtime",
        Path(sys.executable).with_name("odrte"),
        "--help",
    ]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "extract" in result.stdout
    assert not {"spacy", "torch", "numpy"} & set(result.stderr.split())


def test_importing_the_package_registers_its_extension_and_little_else():
    code = "import sys, spacy_odrte, spacy; print(spacy.tokens.Doc.has_extension('triples'))"
    code += "; spacy.blank('en'); print(*sys.modules)"
    has_extension, *modules = python("-c", code).split()
    assert has_extension == "True"
    assert not {"rdflib", "onnxruntime", "spacy_odrte.pipes", "spacy_odrte.formats"} & {*modules}


def test_train_evaluate_and_find_threshold(data, tmp_path):
    paths = "--paths.train", data.with_suffix(".jsonl"), "--paths.dev", data
    steps = "--training.optimizer.learn_rate.total_steps", 150, "--training.eval_frequency", 150
    warm_up = "--training.optimizer.learn_rate.warmup_steps", 5
    python(
        "-m", "spacy", "train", ROOT / "configs/cnn.cfg", "-o", tmp_path, *paths, *steps, *warm_up
    )
    model = tmp_path / "model-best"
    python("-m", "spacy", "evaluate", model, data, "--output", tmp_path / "scores.json")
    assert json.loads((tmp_path / "scores.json").read_text())["triples_f"] == 1
    search = model, data, "odrte", "threshold", "triples_f", "--n_trials", 3
    assert "Best threshold: 0.5 " in python("-m", "spacy", "find-threshold", *search)


@pytest.mark.parametrize("preset", ["fast", "accurate", "paper", "cnn", "shared"])
def test_debug_config(preset, data):
    paths = "--paths.train", data, "--paths.dev", data
    assert "Config is valid" in python(
        "-m", "spacy", "debug", "config", ROOT / f"configs/{preset}.cfg", *paths
    )


def test_the_project_trains_evaluates_and_packages_a_users_files(data, tmp_path):
    project = tmp_path / "a project"
    project.mkdir()
    shutil.copy(ROOT / "project.yml", project)
    shutil.copy(data, project / "my data.spacy")
    variables = dict.fromkeys(("train", "dev", "test"), "my data.spacy")
    variables |= {"dataset": "mine", "preset": "cnn", "epochs": 150}
    overrides = [f"--vars.{name}={value}" for name, value in variables.items()]
    assert "100.0" in python("-m", "spacy", "project", "run", "all", project, *overrides)

    (wheel,) = project.glob("packages/*/dist/*.whl")
    shutil.unpack_archive(wheel, tmp_path / "site", "zip")
    (metadata,) = tmp_path.glob("site/*.dist-info/METADATA")
    assert "requires-dist: spacy-odrte" in metadata.read_text().lower().replace("_", "-")
    code = f"import spacy; print(spacy.load('en_triples_mine')({FOUNDED!r})._.triples[0].head)"
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    assert python("-c", code, env=environment, cwd=tmp_path) == "Mira Holt\n"


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_training_never_opens_the_test_file(data, tmp_path):
    shutil.copy(ROOT / "project.yml", tmp_path)
    folder = tmp_path / "assets" / "sample"
    folder.mkdir(parents=True)
    shutil.copy(data.with_suffix(".jsonl"), folder / "train.jsonl")
    os.mkfifo(folder / "test.jsonl")  # opening it, by any means, would block
    overrides = "--vars.dev=", "--vars.preset=cnn", "--vars.epochs=1"
    python("-m", "spacy", "project", "run", "train", tmp_path, *overrides, timeout=200)
    assert spacy.load(tmp_path / "training/sample/cnn/model-best").pipe_names == ["odrte"]


def test_a_frozen_sourced_ner_keeps_its_entities(data, tmp_path):
    source = spacy.blank("en")
    source.add_pipe("ner")
    examples = [Example.from_dict(source.make_doc(FOUNDED), {"entities": [(0, 4, "NAME")]})]
    source.initialize(lambda: examples)
    for _ in range(20):
        source.update(examples)
    source.to_disk(tmp_path)

    settings = {"paths.train": str(data), "paths.dev": str(data), "nlp.pipeline": ["ner", "odrte"]}
    settings |= {"training.max_steps": 200, "training.optimizer.learn_rate.warmup_steps": 5}
    config = load_preset("cnn", settings=settings | {"training.frozen_components": ["ner"]})
    config["components"]["ner"] = {"source": str(tmp_path)}
    nlp, _ = train(init_nlp(config))
    assert source(FOUNDED).ents
    for text, facts in FACTS.items():
        assert strings(nlp(text)) == strings(nlp(text, disable=["ner"])) == facts
        assert nlp(text).to_json()["ents"] == source(text).to_json()["ents"]
