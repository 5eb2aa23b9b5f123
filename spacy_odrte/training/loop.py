"""Training a preset: sized to the data, resumable, with its threshold chosen on dev.

spaCy's own loop can do none of the three, so this one calls `nlp.update` itself.
"""

import hashlib
import random
import time
from collections.abc import Callable
from pathlib import Path

import srsly
from spacy.language import Language
from spacy.training import Example
from thinc.api import Config, fix_random_seed

from ..data.records import Record
from ..errors import UserError, logger
from ..evaluation.inspection import check_before_training
from ..evaluation.report import predict_examples
from ..formats import native
from ..formats.corpus import example_of, read_records, with_gold_entities
from ..formats.options import DEFAULT_OPTIONS, ReadOptions
from ..pipes.loading import create_pipeline, extractor_of, select_device, training_settings
from ..progress import Tracker, untracked
from ..scoring.calibration import Calibration
from ..scoring.matching import compare
from ..scoring.scorer import count
from ..scoring.threshold import best_threshold
from . import presets
from .preparation import Outputs, annotate_examples
from .run_folder import RunFolder

EVALUATIONS = 8
CHECKPOINT_SECONDS = 300
HELD_OUT_SHARE = 0.1
MAX_HELD_OUT = 2000
# With fewer gold triples than this, a tuned threshold or a chosen checkpoint is mostly noise.
MIN_TRIPLES_TO_TUNE = 50
# The network's lowest score that tuning looks at.
TUNING_FLOOR = 0.01
SETTINGS_READ = ("training.seed", "training.dropout", "training.batcher", "training.optimizer")


def check_setting(key: str) -> None:
    """Refuse a config key that only `spacy train` reads."""
    is_read = key.startswith(SETTINGS_READ) or not key.startswith(("training.", "corpora."))
    if not is_read or key.endswith(".total_steps"):
        raise UserError(f"`odrte train` does not read {key}. Use --epochs, or `spacy train`.")


def train(
    config: Config,
    train_path: Path,
    output: Path,
    *,
    dev_path: Path | None = None,
    options: ReadOptions = DEFAULT_OPTIONS,
    epochs: int = 0,
    gpu_id: int = -1,
    resume: bool = False,
    overwrite: bool = False,
    annotations: Outputs | None = None,
    track: Tracker = untracked,
) -> Path:
    """Returns the folder of the model that scored best on dev. 0 `epochs` suits the data."""
    select_device(gpu_id)
    nlp = create_pipeline(config)
    settings = training_settings(nlp)
    seed, extractor = settings["seed"], extractor_of(nlp)
    records = read_records(train_path, nlp.vocab, options)
    dev_records = [] if dev_path is None else read_records(dev_path, nlp.vocab, options)
    examples, dev = ([example_of(each, nlp) for each in own] for own in (records, dev_records))
    check_before_training(records, examples, dev_records)
    if dev_path is None:
        examples, dev = _hold_out(examples, train_path, seed)
    else:
        if (relations := _relations(examples)) and relations.isdisjoint(_relations(dev)):
            raise UserError(
                f"{dev_path} has none of the relations of {train_path}, so it cannot choose a "
                "model. Give dev data of the same kind, or none to hold some out."
            )
    if extractor.links_mentions:
        examples, dev = (list(map(with_gold_entities, own)) for own in (examples, dev))
    batches = _plan_batches(nlp, examples, settings["batcher"], epochs, seed)
    presets.set_step_count(nlp.config, len(batches))
    folder = RunFolder(output, _fingerprint(nlp.config, examples, dev))
    if not folder.needs_training(resume=resume, overwrite=overwrite):
        logger.info("This run has already finished.")
        return folder.best

    annotate_examples(nlp, examples + dev, {} if annotations is None else annotations, track)
    fix_random_seed(seed)
    optimizer = nlp.initialize(lambda: examples)
    predict_examples(nlp, dev[:1])  # if dev cannot be read, say so now
    progress = folder.begin(extractor.model, optimizer, resume=resume)
    if progress.step:
        logger.info("Resuming after step %d.", progress.step)
    evaluations = max(1, nlp.config["preset"].get("evaluations", EVALUATIONS))
    evaluation_steps = {-(-len(batches) * k // evaluations) for k in range(1, evaluations + 1)}
    fixed_threshold, saved_at = extractor.threshold, time.monotonic()
    for batch in track(batches[progress.step :], "Training", len(batches) - progress.step):
        # Seeded by step, so that a resumed run ends just as an uninterrupted one does.
        fix_random_seed((seed * 1_000_003 + progress.step) % 2**32)
        nlp.update(batch, drop=settings["dropout"], sgd=optimizer)
        optimizer.step_schedules()
        progress.step += 1
        if progress.step in evaluation_steps:
            score = _evaluate(nlp, dev, fixed_threshold)
            message = "Step %d of %d: dev F1 %.1f at threshold %.2f"
            logger.info(message, progress.step, len(batches), 100 * score, extractor.threshold)
            if score >= progress.best_score or not _can_choose(dev):
                progress.best_score = score
                folder.save_best(nlp)
        is_due = (
            progress.step in evaluation_steps or time.monotonic() - saved_at > CHECKPOINT_SECONDS
        )
        if is_due and progress.step < len(batches):
            folder.save_checkpoint(extractor.model, optimizer, progress)
            saved_at = time.monotonic()
    folder.finish()
    return folder.best


def _relations(examples: list[Example]) -> set[str]:
    return {triple.relation for example in examples for triple in example.reference._.triples}


def _hold_out(
    examples: list[Example], path: Path, seed: int
) -> tuple[list[Example], list[Example]]:
    """Split by distinct text, so that a repeated one is not on both sides."""
    texts = sorted({eg.text for eg in examples if eg.reference._.has_triple_annotation})
    if len(texts) < 2:
        raise UserError(f"{path}: one annotated text is too few to hold some out. Give --dev.")
    size = min(MAX_HELD_OUT, max(1, round(len(texts) * HELD_OUT_SHARE)))
    held_out = set(random.Random(seed).sample(texts, size))
    logger.info("Holding out %d of %d texts as dev data.", size, len(texts))
    return (
        [example for example in examples if example.text not in held_out],
        [example for example in examples if example.text in held_out],
    )


def _plan_batches(
    nlp: Language, examples: list[Example], batcher: Callable, epochs: int, seed: int
) -> list[list[Example]]:
    annotated = [eg for eg in examples if eg.reference._.has_triple_annotation]
    epochs = epochs or presets.default_epochs(nlp.config, max(1, sum(map(len, annotated))))
    shuffler = random.Random(seed)
    batches = [
        batch
        for _ in range(epochs)
        for batch in batcher(shuffler.sample(annotated, len(annotated)))
    ]
    logger.info("Training on %d texts for %d epochs.", len(annotated), epochs)
    return batches


def _fingerprint(config: Config, *splits: list[Example]) -> str:
    digest = hashlib.sha256(config.to_str().encode())
    for examples in splits:
        records = [native.to_json(Record.of(example.reference, "", {})) for example in examples]
        digest.update(srsly.msgpack_dumps(records))
    return digest.hexdigest()


def _can_choose(dev: list[Example]) -> bool:
    return sum(len(example.reference._.triples) for example in dev) >= MIN_TRIPLES_TO_TUNE


def _evaluate(nlp: Language, dev: list[Example], fixed_threshold: float) -> float:
    """Dev F1. The calibration, threshold and scores are left in the pipeline for saving."""
    extractor = extractor_of(nlp)
    config = nlp.get_pipe_config(extractor.name)
    tunes = (
        nlp.config["preset"].get("tune_threshold", True)
        and extractor.network.threshold_only_filters
        and _can_choose(dev)
    )
    extractor.calibration = None
    extractor.threshold = TUNING_FLOOR if tunes else fixed_threshold
    scorer = config["scorer"] or {}
    rule = scorer.get("match", "exact"), scorer.get("typed", False)
    comparisons = list(compare(predict_examples(nlp, dev), *rule))
    if tunes:
        extractor.calibration = calibration = Calibration.fit(comparisons)
        comparisons = list(map(calibration.apply, comparisons))
        extractor.threshold = best_threshold(
            comparisons, *calibration.probabilities([TUNING_FLOOR])
        )
    config["threshold"] = extractor.threshold
    scores = count(comparisons, extractor.threshold).to_dict()
    nlp.meta["performance"] = {f"triples_{name}": value for name, value in scores.items()}
    return scores["f"]
