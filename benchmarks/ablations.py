"""The OD-RTE paper's ablations, each a switch on the `paper` preset.

    spacy project run ablate . --vars.dataset webnlg

A stopped run continues where it was, and finished models are only scored again.
"""

import argparse
from pathlib import Path
from typing import Any

import spacy

from spacy_odrte.cli.console import notices, track
from spacy_odrte.evaluation.report import evaluate
from spacy_odrte.formats.corpus import read_examples
from spacy_odrte.training.loop import train
from spacy_odrte.training.presets import ENCODER, load_preset

from .launch import launch

TABLES = "components.odrte.model"
# Each size's epochs, where 0 is the preset's own, and its settings.
SIZES: dict[str, tuple[int, dict[str, Any]]] = {
    "full": (0, {}),
    "small": (
        4,
        {
            f"{ENCODER}.name": "sentence-transformers/all-MiniLM-L6-v2",
            f"{ENCODER}.layers": 2,
            f"{ENCODER}.dropout": 0.0,
            f"{ENCODER}.shape_features": True,
            f"{ENCODER}.learn_rate_scale": 0.15,
            f"{TABLES}.pair_width": 256,
            "training.optimizer.learn_rate.initial_rate": 0.002,
        },
    ),
}
BASELINE = "as-published"
TRAINED: dict[str, dict[str, Any]] = {
    BASELINE: {},
    "no-region-task": {f"{TABLES}.region_weight": 0.0},
    "10-relations": {f"{TABLES}.sampled_relations": 10},
    "60-relations": {f"{TABLES}.sampled_relations": 60},
    "no-negative-sampling": {f"{TABLES}.sampled_relations": None},
    "random-encoder": {f"{ENCODER}.pretrained": False},
}
# These decode the baseline's tables, so they need no training.
OTHER_DECODERS = ("bi-dw-intersection", "s-dw", "rvw")


def run(arguments: argparse.Namespace) -> None:
    epochs, settings = SIZES[arguments.size]
    if arguments.encoder:
        settings = settings | {f"{ENCODER}.name": arguments.encoder}
    models = {}
    for name, switches in TRAINED.items():
        notices.print(name)
        models[name] = train(
            load_preset("paper", lang=arguments.lang, settings=settings | switches),
            arguments.train,
            arguments.output / name,
            dev_path=Path(arguments.dev) if arguments.dev else None,
            epochs=arguments.epochs or epochs,
            gpu_id=arguments.gpu_id,
            resume=True,
            track=track,
        )
    rows = [(name, model, {}) for name, model in models.items()]
    rows += [(name, models[BASELINE], {f"{TABLES}.decoder": name}) for name in OTHER_DECODERS]
    print("| variant | precision | recall | F1 |\n| --- | --: | --: | --: |")
    for name, model, overrides in rows:
        nlp = spacy.load(model, config=overrides)
        report = evaluate(nlp, read_examples(arguments.test, nlp), match=arguments.match)
        scores = (f"{100 * report[key]:.1f}" for key in ("precision", "recall", "f1"))
        print(f"| {name} | {' | '.join(scores)} |")


def main() -> None:
    parser = argparse.ArgumentParser(description="Train and score the paper's ablations.")
    parser.add_argument("train", type=Path)
    parser.add_argument("test", type=Path)
    parser.add_argument("output", type=Path)
    parser.add_argument("--dev", default="")
    parser.add_argument("--lang", default="en")
    parser.add_argument("--match", default="exact")
    launch(run, parser)


if __name__ == "__main__":
    main()
