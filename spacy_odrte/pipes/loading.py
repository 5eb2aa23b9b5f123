"""Creating and loading pipelines, with errors that say the fix."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import spacy
from spacy.language import Language
from spacy.schemas import ConfigSchemaTraining
from thinc.api import Config, ConfigValidationError, set_gpu_allocator

from ..errors import UserError
from ..text.tokenizer import use_linear_tokenizer
from .base import Extractor

MAX_TEXT_CHARACTERS = 20_000_000
OUR_FACTORIES = "odrte", "docre", "ontonotes"


def select_device(gpu_id: int) -> None:
    """A negative id is the CPU."""
    if gpu_id >= 0:
        try:
            spacy.require_gpu(gpu_id)
        except (ValueError, RuntimeError) as error:
            raise UserError(
                f"Cannot use GPU {gpu_id}: {error}. It needs a CUDA build of torch and the cupy "
                "package for your CUDA version. Use --gpu-id -1 for the CPU."
            ) from error
        set_gpu_allocator("pytorch")


@contextmanager
def config_errors() -> Iterator[None]:
    """spaCy's messages for a bad config, or for a language it cannot import, name the cause."""
    try:
        yield
    except (ImportError, ConfigValidationError) as error:
        raise UserError(str(error).strip()) from error


def create_pipeline(config: Config | dict[str, Any]) -> Language:
    with config_errors():
        return _allow_long_texts(spacy.util.load_model_from_config(Config(config), auto_fill=True))


def blank_pipeline(lang: str) -> Language:
    return create_pipeline({"nlp": {"lang": lang, "pipeline": []}, "components": {}})


def training_settings(nlp: Language) -> dict[str, Any]:
    """The `[training]` section, checked and resolved."""
    with config_errors():
        section = nlp.config.interpolate()["training"]
        return spacy.registry.resolve(section, schema=ConfigSchemaTraining)


def load_pipeline(model: str, *, gpu_id: int = -1, threshold: float | None = None) -> Language:
    """`model` is a folder or an installed package."""
    select_device(gpu_id)
    try:
        nlp = _allow_long_texts(spacy.load(model))
    except (OSError, ValueError) as error:
        raise UserError(
            f"{model}: cannot load a pipeline from this. Give the model-best folder that "
            f"`odrte train` wrote, or the name of an installed pipeline. If a newer spacy-odrte "
            f"saved it, upgrade. ({error})"
        ) from error
    extractor = extractor_of(nlp)
    if threshold is not None:
        extractor.threshold = threshold
    return nlp


def _allow_long_texts(nlp: Language) -> Language:
    """spaCy's own limit is there for components that, unlike ours, read a whole text at once."""
    use_linear_tokenizer(nlp)
    if all(nlp.get_pipe_meta(name).factory in OUR_FACTORIES for name in nlp.pipe_names):
        nlp.max_length = MAX_TEXT_CHARACTERS
    return nlp


def extractor_of(nlp: Language) -> Extractor:
    for _, component in nlp.pipeline:
        if isinstance(component, Extractor):
            return component
    raise UserError(f"The pipeline has no odrte or docre component, only {nlp.pipe_names}.")
