"""Making an int8 copy of a pipeline, and measuring what that changes."""

import time
from pathlib import Path
from typing import Any

from spacy.language import Language
from spacy.training import Example

from ..encoders.export import quantize_encoders
from ..errors import UserError, logger
from ..files.writing import replacing_folder
from ..formats.corpus import read_examples
from ..formats.options import DEFAULT_OPTIONS, ReadOptions
from ..pipes.loading import extractors_of, load_pipeline
from ..pipes.privacy import without_texts
from .report import evaluate

REQUIREMENT = "onnxruntime"


def optimize(
    model: str,
    output: Path,
    *,
    dev_path: Path | None = None,
    options: ReadOptions = DEFAULT_OPTIONS,
    overwrite: bool = False,
) -> dict[str, dict[str, Any]]:
    """Write an int8 copy. With `dev_path`, return the F1 and speed "before" and "after"."""
    _check_output(output, Path(model), overwrite)
    nlp = load_pipeline(model)
    dev = None if dev_path is None else read_examples(dev_path, nlp, options)
    if sum(quantize_encoders(extractor.model) for extractor in extractors_of(nlp)):
        nlp.meta["requirements"] = [*nlp.meta.get("requirements", ()), REQUIREMENT]
        nlp.meta["performance"] = {}  # those scores were another network's
    else:
        logger.warning("The component has no encoder of ours left to quantize: copying it.")
    with replacing_folder(output) as partial:
        without_texts(nlp).to_disk(partial)
    if dev is None:
        return {}
    paths = {"before": model, "after": str(output)}
    return {name: _measure(load_pipeline(path), dev) for name, path in paths.items()}


def _check_output(output: Path, model: Path, overwrite: bool) -> None:
    if model.resolve().is_relative_to(output.resolve()):
        raise UserError(f"{output}: the output would replace the model. Write it somewhere else.")
    if output.exists() and (not output.is_dir() or any(output.iterdir())):
        if not (output / "config.cfg").exists() or not (output / "meta.json").exists():
            raise UserError(f"{output} holds something other than a pipeline. Choose a new folder.")
        if not overwrite:
            raise UserError(f"{output} holds a pipeline. Pass --overwrite to replace it.")


def _measure(nlp: Language, dev: list[Example]) -> dict[str, Any]:
    nlp("The first call sets things up.")
    start = time.perf_counter()
    f1 = evaluate(nlp, dev)["f1"]
    return {"f1": f1, "texts_a_second": len(dev) / (time.perf_counter() - start)}
