"""The thesis's experiments: do OntoNotes-style annotations help ETC on DocRED?

    spacy project run thesis . --vars.experiment annotations

A stopped run continues where it was.
"""

import argparse
from pathlib import Path
from typing import Any

from spacy_odrte.cli.compare import print_summary
from spacy_odrte.cli.console import track
from spacy_odrte.errors import UserError
from spacy_odrte.formats.sheets.score_table import write_scores
from spacy_odrte.pictures.score_plot import plot_scores
from spacy_odrte.scoring.significance import summarize
from spacy_odrte.training.comparison import Experiment
from spacy_odrte.training.presets import DOCUMENT_ENCODER as ENCODER
from spacy_odrte.training.presets import load_preset

from .launch import launch

MODEL = "components.docre.model"
RATE, BATCH, DECAY = (
    "training.optimizer.learn_rate.initial_rate",
    "training.batcher.size",
    "training.optimizer.L2",
)
# A preset, and what changes in it.
Variant = tuple[str, dict[str, Any]]
SETTINGS: dict[str, Variant] = {
    name: (f"etc-{name}", {}) for name in ("base", "anno", "constitfull")
}
IDEAS: dict[str, Variant] = {
    "tags": ("etc-anno", {f"{MODEL}.input_layers": ["tags"]}),
    "auxiliary": (
        "etc-anno",
        {
            f"{MODEL}.input_layers": [],
            f"{MODEL}.target_layers": ["tags", "coreference", "roles", "constituents", "senses"],
        },
    ),
}
# The rows of Table 1, each a change to Adam at 5e-5 in batches of 5.
TABLE_1_START = {RATE: 5e-5, BATCH: 5, DECAY: 0.0}
BCE = {f"{MODEL}.loss": "bce", "preset.tune_threshold": True}
TABLE_1: dict[str, dict[str, Any]] = {
    **{f"bce-{weight}": BCE | {f"{MODEL}.negative_weight": weight} for weight in (0.25, 1.0)},
    **{f"afl-{gamma}": {f"{MODEL}.gamma": gamma} for gamma in (0.5, 1.0, 1.5)},
    **{f"{count}-layers": {f"{MODEL}.pair_layers": count} for count in (2, 10)},
    "adamw": {DECAY: 0.01},
    **{f"rate-{rate}": {RATE: rate} for rate in (2e-5, 1e-4)},
    "30-epochs": {"preset.epochs": 30},
    **{f"batch-{size}": {BATCH: size} for size in (1, 10)},
    "chosen": {BATCH: 1, RATE: 2e-5, DECAY: 0.01},
}
# Each one's variants, and its seeds at full size.
EXPERIMENTS: dict[str, tuple[dict[str, Variant], int]] = {
    "annotations": (SETTINGS, 30),
    "ideas": ({"base": SETTINGS["base"], **IDEAS}, 30),
    "pretraining": (
        {"base": SETTINGS["base"], "random": ("etc-base", {f"{ENCODER}.pretrained": False})},
        3,
    ),
    "sweep": (
        {
            f"{name}-{row}": (preset, TABLE_1_START | changes)
            for row, changes in TABLE_1.items()
            for name, (preset, _) in SETTINGS.items()
        },
        1,
    ),
}
# So few updates need higher rates, and nodes that start from their words.
SMALL = {
    f"{ENCODER}.name": "sentence-transformers/all-MiniLM-L6-v2",
    f"{ENCODER}.layers": 2,
    f"{ENCODER}.dropout": 0.0,
    f"{ENCODER}.separate_projections": False,
    f"{ENCODER}.unrelated_bias": -3.0,
    f"{ENCODER}.learn_rate_scale": 0.25,
    f"{MODEL}.pair_width": 256,
    f"{MODEL}.pair_layers": 3,
    f"{MODEL}.node_pooling": True,
    RATE: 0.001,
    BATCH: 2,
    "preset.epochs": 1,
    "preset.evaluations": 1,
    "preset.tune_threshold": True,
}
SMALL_SEEDS = 3


def run(arguments: argparse.Namespace) -> None:
    variants, seeds = EXPERIMENTS[arguments.experiment]
    is_small = arguments.size == "small"
    if is_small and arguments.experiment == "sweep":
        raise UserError("The sweep's rates are for the full size. Give --size full.")
    size = SMALL if is_small else {}
    if arguments.encoder:
        size = size | {f"{ENCODER}.name": arguments.encoder}
    configs = {
        name: load_preset(preset, settings=size | changes)
        for name, (preset, changes) in variants.items()
    }
    experiment = Experiment(
        arguments.train,
        arguments.test,
        arguments.output,
        gpu_id=arguments.gpu_id,
        epochs=arguments.epochs,
        discard_models=True,
        track=track,
    )
    scores = experiment.run(configs, arguments.seeds or (SMALL_SEEDS if is_small else seeds))
    print_summary(summarize(scores))
    write_scores(scores, arguments.output / f"{arguments.experiment}.csv")
    plot_scores(scores, arguments.output / f"{arguments.experiment}.png")


def main() -> None:
    parser = argparse.ArgumentParser(description="Run one of the thesis's experiments.")
    parser.add_argument("experiment", choices=EXPERIMENTS)
    parser.add_argument("train", type=Path)
    parser.add_argument("test", type=Path)
    parser.add_argument("output", type=Path)
    parser.add_argument("--seeds", type=int, default=0)
    launch(run, parser)


if __name__ == "__main__":
    main()
