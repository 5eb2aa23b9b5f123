"""Training and inference on a GPU. These need CUDA and cupy, and download nothing."""

import warnings

import pytest
import spacy
import torch
from thinc.util import has_cupy_gpu

from spacy_odrte.bridge.devices import select_device

from . import stories, toys
from .toys import FACTS, strings

pytestmark = pytest.mark.skipif(
    not (torch.cuda.is_available() and has_cupy_gpu), reason="needs a GPU and cupy"
)


@pytest.fixture(autouse=True)
def on_gpu():
    select_device(0)
    yield
    spacy.require_cpu()


def waits_during(work):
    """How often torch makes the host wait for the device."""
    with warnings.catch_warnings(record=True, action="always") as caught:
        torch.cuda.set_sync_debug_mode("warn")
        try:
            work()
        finally:
            torch.cuda.set_sync_debug_mode("default")
    return sum("synchroniz" in str(each.message) for each in caught)


@pytest.mark.parametrize("kind", toys.KINDS)
def test_what_a_gpu_learns_a_cpu_repeats(kind, tiny_encoder, tmp_path):
    toys.overfit(toys.build(kind, tiny_encoder), FACTS).to_disk(tmp_path)
    spacy.require_cpu()
    assert list(map(strings, spacy.load(tmp_path).pipe(FACTS))) == list(FACTS.values())


@pytest.mark.parametrize("precision", ["fp32", "auto"])
def test_docre_learns_on_a_gpu(deeper_encoder, precision, tmp_path):
    nlp = stories.build(deeper_encoder, {"precision": precision}, {"precision": precision})
    stories.train(nlp, stories.examples(nlp), 150).to_disk(tmp_path)
    assert strings(nlp(stories.LONGER)) == stories.FACTS[1]
    spacy.require_cpu()
    assert strings(spacy.load(tmp_path)(stories.LONGER)) == stories.FACTS[1]


def test_the_command_trains_in_mixed_precision(odrte, tiny_encoder, tmp_path):
    data = toys.write_lines(tmp_path / "data.jsonl", toys.native_records())
    options = "--encoder", tiny_encoder, "--epochs", 400, "--gpu-id", 0
    model = odrte("train", data, "--dev", data, "-o", tmp_path, *options)[0].strip()
    assert '"f1": 1.0' in odrte("evaluate", model, data, "--gpu-id", 0, "--json")[0]


@pytest.mark.parametrize("kind", ["encoder", "vertices"])
def test_waits_do_not_grow_with_the_number_of_texts(kind, tiny_encoder):
    nlp = toys.overfit(toys.build(kind, tiny_encoder, run_on_share=0.0), FACTS)
    examples = [toys.example(nlp, *item) for item in FACTS.items()]
    for work in (
        lambda times: list(nlp.pipe([*FACTS] * times)),
        lambda times: nlp.update(examples * times, sgd=False),
    ):
        few, many = (waits_during(lambda n=n, work=work: work(n)) for n in (1, 4))
        assert 0 < many < few + len(FACTS)
