"""Inference and training against the baselines."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import spacy
from thinc.api import get_torch_default_device

from spacy_odrte.bridge.precision import has_native_bf16
from spacy_odrte.formats.corpus import read_examples
from spacy_odrte.pipes.loading import create_pipeline, extractor_of, training_settings
from spacy_odrte.training import presets

from .baselines import BATCH_SIZE, ENCODER, ReleasedModel, stock_pipeline
from .timing import Timer, pipeline_rate, race, rate

FP32 = {"components.odrte.model.precision": "fp32", f"{presets.ENCODER}.precision": "fp32"}
# Texts for the ways that take long over each.
FEW = 100


def literal_model(model: str, encoder: str) -> ReleasedModel:
    relation_count = len(extractor_of(spacy.load(model)).labels)
    return ReleasedModel(relation_count, encoder).to(get_torch_default_device())


def inference(
    models: dict[str, str], texts: list[str], rounds: int, encoder: str = ENCODER, batches: int = 2
) -> None:
    """The literal baseline pads every text to one length, so a few `batches` show its rate."""
    literal = literal_model(next(iter(models.values())), encoder)
    literal.run(texts[:1])

    def ours(path: str, texts: Sequence[str], config: dict, *, batched: bool = True) -> float:
        return pipeline_rate(spacy.load(path, config=config), texts, batched=batched)

    timers: dict[str, Timer] = {
        "literal": lambda: rate(literal.run, texts[: batches * BATCH_SIZE]),
        "stock": lambda: pipeline_rate(stock_pipeline(encoder), texts),
    }
    for name, path in models.items():
        timers[f"{name}, `nlp.pipe`"] = partial(ours, path, texts, {})
        if has_native_bf16(get_torch_default_device()) and "int8" not in name:
            timers[f"{name}, `nlp.pipe` without bf16"] = partial(ours, path, texts, FP32)
        few = texts[:: max(1, len(texts) // FEW)]
        timers[f"{name}, `nlp(text)`"] = partial(ours, path, few, {}, batched=False)
    race("inference", timers, ["stock", "literal"], rounds)


def training_timer(data: Path, encoder: str, steps: int) -> Timer:
    nlp = create_pipeline(presets.load_preset("accurate", encoder=encoder))
    examples = read_examples(data, nlp)
    optimizer = nlp.initialize(lambda: examples)
    every = list(training_settings(nlp)["batcher"](examples))
    batches = every[:: max(1, len(every) // steps)][:steps]

    def learn(_: object) -> None:
        for batch in batches:
            nlp.update(batch, sgd=optimizer)

    nlp.update(batches[0], sgd=optimizer)
    return lambda: rate(learn, [example for batch in batches for example in batch])


def training(
    model: str, data: Path, texts: list[str], rounds: int, encoder: str = ENCODER, batches: int = 1
) -> None:
    literal = literal_model(model, encoder)
    literal.learn(texts[:1])
    timers: dict[str, Timer] = {
        "literal": lambda: rate(literal.learn, texts[: batches * BATCH_SIZE]),
        "`accurate`": training_timer(data, encoder, 6 * batches),
    }
    race("training", timers, ["literal"], rounds)
