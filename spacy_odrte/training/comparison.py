"""Training several configs over several seeds, and collecting their scores."""

import hashlib
import shutil
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import srsly
from thinc.api import Config

from ..choices import Match, Scores
from ..data.clusters import has_clusters
from ..errors import UserError, logger
from ..evaluation.report import evaluate
from ..files.reading import digests_of
from ..files.writing import replacing
from ..formats.corpus import read_examples
from ..formats.options import DEFAULT_OPTIONS, ReadOptions
from ..formats.reading import annotated_files
from ..formats.sheets.score_table import write_scores
from ..pipes.loading import create_pipeline, extractor_of, load_pipeline
from ..progress import Tracker, untracked
from .loop import train
from .preparation import Outputs

METRICS = "f1", "ign_f1", "thesis_ign_f1"


class Rule(NamedTuple):
    """How all the configs are scored. Gold entities are given only if all can take them."""

    match: Match
    find_entities: bool


@dataclass
class Experiment:
    """Several training runs. Each chooses its checkpoint on dev data, and is scored on `test`."""

    train: Path
    test: Path
    output: Path
    dev: Path | None = None
    options: ReadOptions = DEFAULT_OPTIONS
    match: Match | None = None
    find_entities: bool = False
    epochs: int = 0
    gpu_id: int = -1
    discard_models: bool = False
    track: Tracker = untracked
    annotations: Outputs = field(default_factory=dict, init=False, repr=False)

    def run(self, configs: Mapping[str, Config], seeds: int) -> Scores:
        """Train and score, a seed at a time, so that the configs stay level if it is stopped."""
        paths = filter(None, (self.train, self.test, self.dev))
        data = [digests_of(annotated_files(path, self.options)) for path in paths]
        # A mistake is better found before hours of training.
        pipelines = list(map(create_pipeline, configs.values()))
        test = read_examples(self.test, pipelines[0], self.options)
        rules = {extractor_of(nlp).default_match for nlp in pipelines}
        match, is_mixed = self.match, len(rules) > 1
        if match is None and any(has_clusters(example.reference) for example in test):
            match = "any-mention" if is_mixed else rules.pop()
        rule = Rule(match or "exact", self.find_entities or is_mixed)
        logger.info("Scoring by --match %s%s.", rule.match, ", from raw text" * rule.find_entities)
        scores: Scores = {}
        for seed in range(seeds):
            for name, config in configs.items():
                logger.info("%s, seed %d", name, seed)
                seeded = config.copy()
                seeded["system"]["seed"] = seeded["training"]["seed"] = seed
                folder = self.output / name / f"seed-{seed}"
                for metric, score in self._scores(seeded, folder, data, rule).items():
                    scores.setdefault(metric, {}).setdefault(name, []).append(score)
        write_scores(scores, self.output / "scores.csv")
        return scores

    def _scores(
        self, config: Config, folder: Path, data: list[list[str]], rule: Rule
    ) -> dict[str, float]:
        settings = [config.to_str(), data, self.options, list(rule), self.epochs]
        fingerprint = hashlib.sha256(srsly.json_dumps(settings).encode()).hexdigest()
        record = folder / "scores.json"
        if record.exists():
            if (saved := srsly.read_json(record))["fingerprint"] != fingerprint:
                raise UserError(
                    f"{folder} holds a run of other data or settings. Choose another output."
                )
            return saved["scores"]
        model = train(
            config,
            self.train,
            folder,
            dev_path=self.dev,
            resume=True,
            annotations=self.annotations,
            track=self.track,
            options=self.options,
            epochs=self.epochs,
            gpu_id=self.gpu_id,
        )
        report = self._evaluate(model, rule)
        scores = {metric: report[metric] for metric in METRICS if metric in report}
        with replacing(record) as partial:
            srsly.write_json(partial, {"fingerprint": fingerprint, "scores": scores})
        if self.discard_models:
            shutil.rmtree(model)
        return scores

    def _evaluate(self, model: Path, rule: Rule) -> dict[str, Any]:
        nlp = load_pipeline(str(model), gpu_id=self.gpu_id)
        test = read_examples(self.test, nlp, self.options)
        has_ign = rule.match == "cluster" and any(has_clusters(eg.reference) for eg in test)
        known = read_examples(self.train, nlp, self.options) if has_ign else None
        return evaluate(nlp, test, train=known, track=self.track, **rule._asdict())
