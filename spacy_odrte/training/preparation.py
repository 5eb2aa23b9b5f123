"""Running a config's annotating components once, where `spacy train` would in every epoch."""

from typing import Any, cast

import srsly
from spacy.language import Language
from spacy.pipeline import Pipe
from spacy.tokens import Doc
from spacy.training import Example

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


def annotate_examples(
    nlp: Language, examples: list[Example], outputs: Outputs, track: Tracker
) -> None:
    """Run the annotating components that are not trained. `outputs` caches their work."""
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
