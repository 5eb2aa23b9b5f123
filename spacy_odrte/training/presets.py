"""The shipped configs, adjusted to a language, an encoder and the data's size."""

import math
from importlib.resources import as_file, files
from importlib.resources.abc import Traversable
from pathlib import Path
from typing import Any

from spacy.util import load_config
from thinc.api import Config

from ..choices import preset_names
from ..errors import UserError
from ..pipes.loading import config_errors, load_pipeline

ENCODER = "components.odrte.model.tok2vec"
DOCUMENT_ENCODER = "components.docre.model.encoder"
# Where a config names its encoder, by the first of these components that it has.
ENCODERS = {
    "transformer": "components.transformer.model",
    "docre": DOCUMENT_ENCODER,
    "odrte": ENCODER,
}
# A preset's `epochs` is for this many tokens, about 5,000 sentences, unless it names its own.
REFERENCE_TOKENS = 125_000
# Even a handful of sentences needs a few hundred updates.
MIN_TOKENS_SEEN = 120_000
MAX_DEFAULT_EPOCHS = 300


def load_preset(
    name: str,
    *,
    lang: str = "en",
    encoder: str | None = None,
    settings: dict[str, Any] | None = None,
) -> Config:
    """Return a preset's config, or that of a .cfg file. `settings` override it by dotted name."""
    source: Traversable = files("spacy_odrte.configs") / f"{name}.cfg"
    if name.endswith(".cfg"):
        source = Path(name)
    elif name not in preset_names():
        raise UserError(f"There is no preset {name!r}. Choose from {', '.join(preset_names())}.")
    settings = settings or {}
    with as_file(source) as path, config_errors():
        plain = load_config(path)
        if "epochs" not in (preset := plain.get("preset", {})):
            raise UserError(f"{name} has no epochs under [preset]. Start from a copy of a preset.")
        section = next((ENCODERS[name] for name in ENCODERS if name in plain["components"]), "")
        overrides: dict[str, Any] = {"nlp.lang": lang}
        if "multilingual_encoder" not in preset:
            if encoder is not None:
                raise UserError(
                    f"The {name} preset has no encoder. Drop --encoder, or use another."
                )
        elif encoder is not None or lang != "en":
            overrides[f"{section}.name"] = encoder or preset["multilingual_encoder"]
            if section != ENCODERS["transformer"]:  # which always keeps all its layers
                layers = None if encoder else preset.get("multilingual_layers")
                overrides[f"{section}.layers"] = layers
        config = load_config(path, overrides=overrides | settings)
    if not any(key.startswith("nlp.tokenizer") for key in settings):
        config["nlp"].pop("tokenizer", None)  # so that the language's own is filled in
    return config


def continue_from(model: str, preset: str | None, settings: dict[str, Any]) -> Config:
    """Return a config that trains a pipeline further, by default as it was trained before."""
    if key := next((key for key in settings if key.startswith(("components.", "nlp."))), None):
        raise UserError(f"With --init-from, the model decides {key}. Leave that setting out.")
    nlp = load_pipeline(model)
    if preset is None and "epochs" in nlp.config.get("preset", {}):
        with config_errors():
            config = Config().from_str(nlp.config.to_str(), interpolate=False, overrides=settings)
    else:
        config = load_preset(preset or "fast", settings=settings)
    config["nlp"] = nlp.config["nlp"]
    config["components"] = {name: {"source": model} for name in nlp.component_names}
    return config


def default_epochs(config: Config, token_count: int) -> int:
    """Return the epochs that suit the data's size. Ten times the text gets half the epochs."""
    preset = config["preset"]
    epochs = preset["epochs"] * (preset.get("tokens", REFERENCE_TOKENS) / token_count) ** 0.3
    return min(MAX_DEFAULT_EPOCHS, max(round(epochs), math.ceil(MIN_TOKENS_SEEN / token_count)))


def set_step_count(config: Config, steps: int) -> None:
    """Stretch the learning rate's schedule over `steps`."""
    schedule = config["training"]["optimizer"]["learn_rate"]
    if isinstance(schedule, dict) and "total_steps" in schedule:
        if "warmup_steps" in schedule:
            schedule["warmup_steps"] = schedule["warmup_steps"] * steps // schedule["total_steps"]
        schedule["total_steps"] = steps
    config["training"]["max_steps"] = steps
