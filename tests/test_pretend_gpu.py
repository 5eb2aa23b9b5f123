"""Every preset on a pretend GPU. Each test runs this file as a program, in a process of its own."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from spacy_odrte.choices import preset_names

from . import stories, toys

ROOT = Path(__file__).parent.parent
# Between them, these have every kind of layer and optimizer state that the presets have.
ON_COPIES = ["cnn", "fast", "shared", "document-small"]


@pytest.mark.parametrize("memory", ["shared", "copies"])
def test_presets_train_resume_and_extract(memory, annotator, deeper_encoder, tmp_path):
    presets = ON_COPIES if memory == "copies" else preset_names()
    command = [sys.executable, "-m", __name__, memory, deeper_encoder, tmp_path, *presets]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr[-4000:]
    report = json.loads(result.stdout)
    assert report.pop("float64") == []
    assert list(report) == presets
    for preset, scores in report.items():
        expected = scores.pop("whole")
        assert expected, preset
        assert scores.pop("on the CPU") == pytest.approx(expected, abs=0.02), preset
        assert scores == dict.fromkeys(scores, pytest.approx(expected, abs=1e-5)), preset


def run_preset(preset, encoder, folder):
    """Return the best scores of a text under each way of getting them."""
    import spacy

    from spacy_odrte.data.clusters import write_clusters
    from spacy_odrte.pipes.loading import extractor_of, load_pipeline
    from spacy_odrte.training.loop import train
    from spacy_odrte.training.presets import load_preset

    from . import pretend_gpu

    name = "docre" if "docre" in load_preset(preset)["components"] else "odrte"
    records = stories.STORIES if name == "docre" else toys.typed_records()
    data = toys.write_lines(folder / "data.jsonl", records)
    settings = {f"components.{name}.model.pair_width": 16, "preset.evaluations": 2}
    settings |= {"training.batcher.size": 1000}
    config = load_preset(preset, encoder=None if preset == "cnn" else encoder, settings=settings)

    def interrupting(items, name, total):
        yield from items[:3] if name == "Training" else items
        if name == "Training":
            raise KeyboardInterrupt

    def scores(nlp):
        doc = nlp.make_doc(stories.RAW)
        if name == "docre":  # after so few steps it finds no mentions
            write_clusters(doc, [[(0, 9, "PER")], [(18, 24, "ORG")]])
        found = list(nlp(doc)._.triples)
        if preset == "paper":  # nor do its walks find a whole box
            found += nlp.get_pipe(name).vertices(doc, 0.0)
        return sorted((each.score for each in found), reverse=True)[:3]

    def load(model, gpu_id=0):
        nlp = load_pipeline(str(model), gpu_id=gpu_id, threshold=0.0)
        device = next(extractor_of(nlp).network.parameters()).device
        assert device.type == ("gpu" if gpu_id == 0 else "cpu")
        return nlp

    options = {"dev_path": data, "epochs": 4, "gpu_id": 0}
    whole = load(train(config, data, folder / preset / "whole", **options))
    with pytest.raises(KeyboardInterrupt):
        train(config, data, folder / preset / "parts", track=interrupting, **options)
    resumed = train(config, data, folder / preset / "parts", resume=True, **options)
    with ThreadPoolExecutor(1, initializer=pretend_gpu.enter_thread) as thread:
        results = {"in a second thread": thread.submit(scores, whole).result()}
    results |= {"whole": scores(whole), "resumed": scores(load(resumed))}
    spacy.require_cpu()
    return results | {"on the CPU": scores(load(resumed, -1))}


if __name__ == "__main__":
    from . import pretend_gpu

    memory, encoder, folder, *presets = sys.argv[1:]
    pretend_gpu.install(copies=memory == "copies")
    report = {preset: run_preset(preset, encoder, Path(folder)) for preset in presets}
    print(json.dumps(report | {"float64": list(pretend_gpu.doubles)}))
