"""Running a pipeline over annotated examples, and scoring it."""

from pathlib import Path
from typing import Any

from spacy.language import Language
from spacy.scorer import PRFScore
from spacy.training import Example

from ..choices import Match
from ..data.clusters import has_clusters
from ..errors import UserError, logger
from ..pipes.loading import extractor_of
from ..progress import Tracker, untracked
from ..scoring import analysis, documents
from ..scoring.matching import CLUSTER_RULES, Comparison, compare
from ..scoring.scorer import count, count_by_relation
from ..text.words import Words


def predict_examples(
    nlp: Language, examples: list[Example], track: Tracker = untracked
) -> list[Example]:
    """Return copies of the examples whose predicted side has been through the pipeline."""
    docs = track(nlp.pipe(eg.predicted.copy() for eg in examples), "Evaluating", len(examples))
    return [Example(doc, eg.reference) for doc, eg in zip(docs, examples, strict=True)]


def evaluate(
    nlp: Language,
    examples: list[Example],
    *,
    match: Match | None = None,
    typed: bool = False,
    analyses: bool = False,
    errors: bool = False,
    page: Path | None = None,
    find_entities: bool = False,
    train: list[Example] | None = None,
    track: Tracker = untracked,
) -> dict[str, Any]:
    """Score a pipeline, and return the report that `odrte evaluate --json` prints.

    `docre` is given the data's clusters unless it is to `find_entities`. Ign F1 needs `train`.
    """
    extractor = extractor_of(nlp)
    is_clustered = any(has_clusters(example.reference) for example in examples)
    match = match or (extractor.default_match if is_clustered else "exact")
    if train is not None and not (is_clustered and match in CLUSTER_RULES):
        raise UserError("Ign F1 needs data with clusters, and --match cluster or any-mention.")
    if (schema := extractor.schema) is not None:
        for example in examples:
            schema.add_reverses(example.reference)
    given = None if find_entities else extractor.with_gold_entities(examples)
    examples = given or examples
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
    if is_clustered and match in CLUSTER_RULES:
        report |= {"gold_entities": given is not None} | _document_scores(
            predicted, comparisons, train
        )
    if analyses:
        report |= _analyses(comparisons)
    if errors:
        report["errors"] = [mistake._asdict() for mistake in analysis.mistakes(comparisons)]
    return report


def _document_scores(
    predicted: list[Example], comparisons: list[Comparison], train: list[Example] | None
) -> dict[str, Any]:
    golds = [eg.reference for eg in predicted if eg.reference._.has_triple_annotation]
    starts = ([w.start_chars[edge] for edge in w.sentence_edges[:-1]] for w in map(Words, golds))
    report: dict[str, Any] = {
        "per_reach": {
            k: _scores(v)
            for k, v in documents.within_and_across_sentences(comparisons, starts).items()
        },
        "any_mention": _scores(count(compare(predicted, "any-mention"))),
    }
    if train is not None:
        known = documents.known_facts(example.reference for example in train)
        report["ign_f1"], report["thesis_ign_f1"] = documents.ign_f1(comparisons, known)
    return report


def _analyses(comparisons: list[Comparison]) -> dict[str, Any]:
    return {
        "per_pattern": {k: _scores_of(v) for k, v in analysis.by_pattern(comparisons).items()},
        "per_triple_count": {
            k: _scores_of(v) for k, v in analysis.by_triple_count(comparisons).items()
        },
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
