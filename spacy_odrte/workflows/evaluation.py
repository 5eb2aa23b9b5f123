"""Running a pipeline over annotated examples, and scoring it."""

from typing import Any

from spacy.language import Language
from spacy.scorer import PRFScore
from spacy.training import Example

from ..scoring.matching import Match, compare
from ..scoring.scorer import count, count_by_relation
from .reporting import Tracker, logger, untracked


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
    track: Tracker = untracked,
) -> dict[str, Any]:
    comparisons = list(compare(predict_examples(nlp, examples, track), match, typed))
    if skipped := len(examples) - len(comparisons):
        logger.warning("%d of %d texts are not annotated, and are skipped.", skipped, len(examples))
    return {
        **_scores(count(comparisons)),
        "match": match,
        "typed": typed,
        "texts": len(comparisons),
        "per_relation": {name: _scores(c) for name, c in count_by_relation(comparisons).items()},
    }


def _scores(counts: PRFScore) -> dict[str, Any]:
    return {
        "precision": counts.precision,
        "recall": counts.recall,
        "f1": counts.fscore,
        "gold": counts.tp + counts.fn,
        "predicted": counts.tp + counts.fp,
        "correct": counts.tp,
    }
