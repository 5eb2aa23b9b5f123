"""Running a pipeline over annotated examples, and scoring it."""

from pathlib import Path
from typing import Any

from spacy.language import Language
from spacy.scorer import PRFScore
from spacy.training import Example

from ..choices import Match
from ..errors import UserError, logger
from ..scoring import analysis
from ..scoring.matching import Comparison, compare
from ..scoring.scorer import count, count_by_relation
from .reporting import Tracker, untracked


def predict_examples(
    nlp: Language, examples: list[Example], track: Tracker = untracked
) -> list[Example]:
    """New examples whose predicted side has been through the pipeline."""
    docs = track(nlp.pipe(eg.predicted.copy() for eg in examples), "Evaluating", len(examples))
    return [Example(doc, eg.reference) for doc, eg in zip(docs, examples, strict=True)]


def evaluate(
    nlp: Language,
    examples: list[Example],
    *,
    match: Match = "exact",
    typed: bool = False,
    analyses: bool = False,
    errors: bool = False,
    page: Path | None = None,
    track: Tracker = untracked,
) -> dict[str, Any]:
    if typed and not any(
        t.head.label or t.tail.label for e in examples for t in e.reference._.triples
    ):
        raise UserError("The gold data has no entity types to require. Score without --typed.")
    predicted = predict_examples(nlp, examples, track)
    comparisons = list(compare(predicted, match, typed))
    if page is not None:
        from ..pictures.pages import comparison_page

        comparison_page(predicted, match, typed).save(page)
    if skipped := len(examples) - len(comparisons):
        logger.warning("%d of %d texts are not annotated, and are skipped.", skipped, len(examples))
    report = {
        **_scores_of(comparisons),
        "match": match,
        "typed": typed,
        "per_relation": {name: _scores(c) for name, c in count_by_relation(comparisons).items()},
    }
    if analyses:
        report |= _analyses(comparisons)
    if errors:
        report["errors"] = [mistake._asdict() for mistake in analysis.mistakes(comparisons)]
    return report


def _analyses(comparisons: list[Comparison]) -> dict[str, Any]:
    return {
        "per_pattern": {k: _scores_of(v) for k, v in analysis.by_pattern(comparisons).items()},
        "per_triple_count": {k: _scores_of(v) for k, v in analysis.by_size(comparisons).items()},
        "per_subtask": {k: _scores(v) for k, v in analysis.by_subtask(comparisons).items()},
        "calibration": {
            str(score): {"predicted": len(outcomes), "precision": sum(outcomes) / len(outcomes)}
            for score, outcomes in analysis.calibration(comparisons).items()
        },
    }


def _scores_of(comparisons: list[Comparison]) -> dict[str, Any]:
    return _scores(count(comparisons)) | {"texts": len(comparisons)}


def _scores(counts: PRFScore) -> dict[str, Any]:
    return {
        "precision": counts.precision,
        "recall": counts.recall,
        "f1": counts.fscore,
        "gold": counts.tp + counts.fn,
        "predicted": counts.tp + counts.fp,
        "correct": counts.tp,
    }
