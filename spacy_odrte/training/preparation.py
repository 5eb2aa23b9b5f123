"""Preparing a pipeline's components for training: which are trained, and which only annotate."""

from collections.abc import Container
from typing import Any, cast

import srsly
from spacy.language import Language
from spacy.pipeline import Pipe
from spacy.tokens import Doc
from spacy.training import Example

from ..bridge.features import listeners_in
from ..errors import UserError
from ..pipes.loading import extractors_of
from ..progress import Tracker

# A component's output, by its settings and its input. Runs on the same data can share one.
Outputs = dict[tuple[str, bytes], bytes]


def trained_components(nlp: Language) -> dict[str, Any]:
    """Return the components whose weights training changes, by name."""
    frozen = nlp.config["training"]["frozen_components"]
    return {
        name: component
        for name, component in nlp.pipeline
        if getattr(component, "is_trainable", False) and name not in frozen
    }


def check_listeners(nlp: Language, sourced: Container[str]) -> None:
    """Refuse a config in which an encoder and a component that listens to it would drift apart."""
    settings = nlp.config["training"]
    frozen, listening = settings["frozen_components"], set()
    for name, component in nlp.pipeline:
        for listener in getattr(component, "listening_components", ()):
            listening.add(listener)
            if listener in frozen and name not in frozen:
                problem = f"is frozen, but {name!r} would go on changing under it"
            elif listener in sourced and name not in sourced:
                problem = f"is sourced, but {name!r} would start again from nothing"
            elif name in frozen and name not in settings["annotating_components"]:
                if listener in frozen:
                    continue
                raise UserError(f"Add the frozen {name!r} to training.annotating_components.")
            else:
                continue
            raise UserError(
                f"The component {listener!r} {problem}. Treat both alike, or give {listener!r} its "
                'own encoder with replace_listeners = ["model.tok2vec"] beside its source.'
            )
    for extractor in extractors_of(nlp):
        if listeners_in(extractor.model) and extractor.name not in listening:
            raise UserError(f"{extractor.name!r} listens to a component that the pipeline lacks.")


def annotate_examples(
    nlp: Language, examples: list[Example], outputs: Outputs, track: Tracker
) -> None:
    """Run the annotating components that are not trained, once. `outputs` caches their work."""
    for name in nlp.config["training"]["annotating_components"]:
        if name in trained_components(nlp):
            continue
        settings = srsly.json_dumps(nlp.get_pipe_config(name))
        keys = [(settings, example.predicted.to_bytes()) for example in examples]
        new = {k: eg.predicted for k, eg in zip(keys, examples, strict=True) if k not in outputs}
        if new:
            docs = track(cast(Pipe, nlp.get_pipe(name)).pipe(new.values()), "Annotating", len(new))
            outputs.update(zip(new, map(Doc.to_bytes, docs), strict=True))
        for key, example in zip(keys, examples, strict=True):
            example.predicted = Doc(nlp.vocab).from_bytes(outputs[key])
