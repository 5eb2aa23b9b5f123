"""Creating and loading pipelines, with errors that say the fix."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import spacy
from spacy.language import Language
from spacy.schemas import ConfigSchemaTraining
from thinc.api import Config, ConfigValidationError

from ..bridge.devices import select_device
from ..data.schema import RelationSchema
from ..errors import UserError
from ..text.tokenizer import use_linear_tokenizer
from .base import Extractor

MAX_TEXT_CHARACTERS = 20_000_000
OUR_FACTORIES = "odrte", "docre", "ontonotes"


@contextmanager
def config_errors() -> Iterator[None]:
    """Report a bad config, or a language that cannot be imported, with spaCy's own message."""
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
    """Return the `[training]` section, checked and resolved."""
    with config_errors():
        section = nlp.config.interpolate()["training"]
        return spacy.registry.resolve(section, schema=ConfigSchemaTraining)


def load_pipeline(
    model: str,
    *,
    gpu_id: int = -1,
    threshold: float | None = None,
    schema: RelationSchema | None = None,
) -> Language:
    """Load a trained pipeline from a folder or an installed package."""
    select_device(gpu_id)
    try:
        nlp = _allow_long_texts(spacy.load(model))
    except (OSError, ValueError) as error:
        raise UserError(
            f"{model}: cannot load a pipeline from this. Give the model-best folder that "
            f"`odrte train` wrote, or the name of an installed pipeline. If a newer spacy-odrte "
            f"saved it, upgrade. ({error})"
        ) from error
    for extractor in extractors_of(nlp):
        extractor.threshold = extractor.threshold if threshold is None else threshold
        if schema is not None:
            extractor.schema = schema
    return nlp


def _allow_long_texts(nlp: Language) -> Language:
    """Raise spaCy's limit on length, unless a component reads a whole text at once."""
    use_linear_tokenizer(nlp)
    if all(nlp.get_pipe_meta(name).factory in OUR_FACTORIES for name in nlp.pipe_names):
        nlp.max_length = MAX_TEXT_CHARACTERS
    return nlp


def extractors_of(nlp: Language) -> list[Extractor]:
    """Return the pipeline's `odrte` and `docre` components, of which it must have one or more."""
    if extractors := [pipe for _, pipe in nlp.pipeline if isinstance(pipe, Extractor)]:
        return extractors
    raise UserError(f"The pipeline has no odrte or docre component, only {nlp.pipe_names}.")


def extractor_of(nlp: Language) -> Extractor:
    """Return the extractor that writes the most fields of a record: `docre`, if there is one."""
    return max(extractors_of(nlp), key=lambda extractor: len(extractor.record_fields))
