"""Training a preset: sized to the data, resumable, with its threshold chosen on dev.

spaCy's own loop can do none of the three, so this one calls `nlp.update` itself.
"""

import hashlib
import random
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import srsly
from spacy.language import Language
from spacy.training import Example
from spacy.training.initialize import get_sourced_components
from thinc.api import Config, Optimizer, fix_random_seed

from ..bridge.devices import select_device
from ..data.records import Record
from ..data.schema import RelationSchema
from ..errors import UserError, logger
from ..evaluation.inspection import check_before_training
from ..evaluation.report import predict_examples
from ..files.writing import locking
from ..formats import native
from ..formats.corpus import check_entity_types, example_of, read_records
from ..formats.options import DEFAULT_OPTIONS, ReadOptions
from ..pipes.loading import create_pipeline, extractor_of, extractors_of, training_settings
from ..progress import Tracker, untracked
from . import presets, tuning
from .checkpoint import load_checkpoint, read_progress, save_checkpoint
from .preparation import Outputs, annotate_examples, check_listeners, trained_components
from .run_folder import FINGERPRINT, RunFolder

EVALUATIONS = 8
CHECKPOINT_SECONDS = 300
HELD_OUT_SHARE = 0.1
MAX_HELD_OUT = 2000
SETTINGS_READ = tuple(
    f"training.{name}"
    for name in (
        "seed",
        "dropout",
        "batcher",
        "optimizer",
        "frozen_components",
        "annotating_components",
    )
)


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
    schema: RelationSchema | None = None,
    epochs: int = 0,
    gpu_id: int = -1,
    resume: bool = False,
    overwrite: bool = False,
    annotations: Outputs | None = None,
    track: Tracker = untracked,
) -> Path:
    """Train, and return the folder of the model that scored best on dev.

    With 0 `epochs`, their number suits the size of the data.
    """
    with locking(output):
        select_device(gpu_id)
        nlp = create_pipeline(config)
        settings, sourced = training_settings(nlp), get_sourced_components(config)
        check_listeners(nlp, sourced)
        examples, dev = _read_splits(nlp, train_path, dev_path, options, schema, settings["seed"])
        examples = extractor_of(nlp).with_gold_entities(examples) or examples
        batches = _plan_batches(nlp, examples, settings["batcher"], epochs, settings["seed"])
        presets.set_step_count(nlp.config, len(batches))
        folder = RunFolder(
            output, _fingerprint(f"{nlp.config.to_str()} {sourced} {schema}", examples, dev)
        )
        if not folder.needs_training(resume=resume, overwrite=overwrite):
            logger.info("This run has already finished.")
            return folder.best
        annotate_examples(nlp, examples + dev, {} if annotations is None else annotations, track)
        fix_random_seed(settings["seed"])
        optimizer = _initialize(nlp, examples, sourced)
        for extractor in extractors_of(nlp) if schema else ():
            extractor.schema = schema
        # If dev cannot be read, say so now.
        predict_examples(nlp, extractor_of(nlp).tuning_examples(dev[:1]))
        _run(nlp, optimizer, batches, dev, folder, resume, track)
        return folder.best


def _read_splits(
    nlp: Language,
    train_path: Path,
    dev_path: Path | None,
    options: ReadOptions,
    schema: RelationSchema | None,
    seed: int,
) -> tuple[list[Example], list[Example]]:
    records = read_records(train_path, nlp.vocab, options)
    dev_records = [] if dev_path is None else read_records(dev_path, nlp.vocab, options)
    examples, dev = ([example_of(each, nlp) for each in split] for split in (records, dev_records))
    check_before_training(records, examples, dev_records, schema)
    if schema is not None:
        for example in examples + dev:
            schema.conform(example.reference)
    check_entity_types(nlp, examples, train_path)
    if dev_path is None:
        return _hold_out(examples, train_path, seed)
    if (relations := _relations(examples)) and relations.isdisjoint(_relations(dev)):
        raise UserError(
            f"{dev_path} has none of the relations of {train_path}, so it cannot choose a "
            "model. Give dev data of the same kind, or none to hold some out."
        )
    return examples, dev


def _initialize(nlp: Language, examples: list[Example], sourced: Iterable[str]) -> Optimizer:
    """Create the new components' weights. Sourced ones keep theirs, and gain new labels."""
    frozen = nlp.config["training"]["frozen_components"]
    with nlp.select_pipes(disable=[name for name in nlp.pipe_names if name in {*sourced, *frozen}]):
        optimizer = nlp.initialize(lambda: examples)
    for extractor in extractors_of(nlp):
        if extractor.name in sourced and extractor.name not in frozen:
            extractor.continue_with(examples)
    return optimizer


def _run(
    nlp: Language,
    optimizer: Optimizer,
    batches: list[list[Example]],
    dev: list[Example],
    folder: RunFolder,
    resume: bool,
    track: Tracker,
) -> None:
    """Take the steps that are left, with evaluations and checkpoints between them."""
    settings, trained = training_settings(nlp), trained_components(nlp)
    models = [component.model for component in trained.values()]
    progress: dict[str, Any] = {FINGERPRINT: folder.fingerprint, "step": 0, "best_score": -1.0}
    if resume and folder.can_resume():
        progress = read_progress(folder.checkpoint)
        load_checkpoint(folder.checkpoint, models, optimizer)
        for _ in range(progress["step"]):
            optimizer.step_schedules()
        logger.info("Resuming after step %d.", progress["step"])
    else:
        folder.start_afresh()
    evaluations = max(1, nlp.config["preset"].get("evaluations", EVALUATIONS))
    evaluation_steps = {-(-len(batches) * k // evaluations) for k in range(1, evaluations + 1)}
    annotating = [name for name in settings["annotating_components"] if name in trained]
    remaining, saved_at = batches[progress["step"] :], time.monotonic()
    for batch in track(remaining, "Training", len(remaining)):
        # Seeded by step, so that a resumed run ends just as an uninterrupted one does.
        fix_random_seed((settings["seed"] * 1_000_003 + progress["step"]) % 2**32)
        # An upstream component has its gradient only once all its listeners have been updated.
        nlp.update(
            batch,
            drop=settings["dropout"],
            sgd=False,  # type: ignore[arg-type]
            exclude=settings["frozen_components"],
            annotates=annotating,
        )
        for component in trained.values():
            component.finish_update(optimizer)
        optimizer.step_schedules()
        step = progress["step"] = progress["step"] + 1
        if step in evaluation_steps:
            score, report = tuning.tune(nlp, dev)
            logger.info("Step %d of %d: dev F1 %s", step, len(batches), report)
            if score >= progress["best_score"] or not tuning.is_large_enough(dev):
                progress["best_score"] = score
                folder.save_best_so_far(nlp)
        is_due = step in evaluation_steps or time.monotonic() - saved_at > CHECKPOINT_SECONDS
        if is_due and step < len(batches):
            save_checkpoint(folder.checkpoint, models, optimizer, progress)
            saved_at = time.monotonic()
    folder.finish()


def _relations(examples: list[Example]) -> set[str]:
    return {triple.relation for example in examples for triple in example.reference._.triples}


def _hold_out(
    examples: list[Example], path: Path, seed: int
) -> tuple[list[Example], list[Example]]:
    """Split off dev data by distinct text, so that a repeated text is not on both sides."""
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


def _fingerprint(settings: str, *splits: list[Example]) -> str:
    digest = hashlib.sha256(settings.encode())
    for examples in splits:
        records = [native.to_json(Record.of(example.reference, "", {})) for example in examples]
        digest.update(srsly.msgpack_dumps(records))
    return digest.hexdigest()
