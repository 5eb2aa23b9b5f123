"""Scoring a pipeline on dev data, and fitting its calibration and threshold there."""

from spacy.language import Language
from spacy.training import Example

from ..choices import Match
from ..evaluation.report import predict_examples
from ..pipes.base import Extractor
from ..pipes.loading import extractors_of
from ..scoring.calibration import Calibration
from ..scoring.matching import Comparison, compare
from ..scoring.scorer import count
from ..scoring.threshold import best_threshold
from ..text.words import Words

# With fewer gold triples than this, a tuned threshold or a chosen checkpoint is mostly noise.
MIN_TRIPLES_TO_TUNE = 50
# The lowest score of the network that tuning looks at.
TUNING_FLOOR = 0.01


def is_large_enough(dev: list[Example]) -> bool:
    return sum(len(example.reference._.triples) for example in dev) >= MIN_TRIPLES_TO_TUNE


def tune(nlp: Language, dev: list[Example]) -> tuple[float, str]:
    """Tune each extractor by itself, and return their mean dev F1 and a line that reports it."""
    extractors, scores, reports = extractors_of(nlp), [], []
    for extractor in extractors:
        with nlp.select_pipes(disable=[e.name for e in extractors if e is not extractor]):
            by_mode = _tune_extractor(nlp, extractor, dev)
        totals = {mode: count(found, extractor.threshold) for mode, found in by_mode.items()}
        scores += [total.fscore for total in totals.values()]
        figures = [f"{100 * total.fscore:.1f}" for total in totals.values()]
        if len(totals) > 1:
            figures = [f"{figures[0]} with given entities and {figures[1]} from raw text"]
        reports.append(f"{figures[0]} at threshold {extractor.threshold:.2f}")
        first = next(iter(totals.values())).to_dict()
        nlp.meta["performance"] = {f"triples_{name}": value for name, value in first.items()}
    return sum(scores) / len(scores), "; ".join(reports)


def _tune_extractor(
    nlp: Language, extractor: Extractor, dev: list[Example]
) -> dict[bool, list[Comparison]]:
    """Return the comparisons with dev, by whether the entities were given.

    Scores from raw text run lower than with given entities, so each kind has its own calibration.
    """
    config = nlp.get_pipe_config(extractor.name)
    kept = extractor.rehearsal.absent if extractor.rehearsal else set()
    for example in dev if kept else ():
        if example.reference._.annotated_for is None:
            example.reference._.annotated_for = sorted(set(extractor.labels) - kept)
    is_tuned = (
        nlp.config["preset"].get("tune_threshold", True)
        and extractor.name not in nlp.config["training"]["frozen_components"]
        and extractor.network.threshold_only_filters
        and is_large_enough(dev)
        and not kept  # dev says nothing about their scores
    )
    if is_tuned:
        extractor.set_calibration(None)
        extractor.threshold = TUNING_FLOOR
    scorer = config["scorer"] or {}
    match, typed = scorer.get("match", "exact"), scorer.get("typed", False)
    by_mode: dict[bool, list[Comparison]] = {}
    # Entities that it wrote itself would look as if they had been given.
    entities_to, extractor.entities_to = extractor.entities_to, None
    predicted = predict_examples(nlp, extractor.tuning_examples(dev))
    extractor.entities_to = entities_to
    for example in predicted:
        if len(words := Words(example.predicted)):
            is_given = bool(extractor.known_entities([words]))
            # A fact is right for a user even if one mention of its entity was missed.
            rule: Match = "any-mention" if match == "cluster" and not is_given else match
            by_mode.setdefault(is_given, []).extend(compare([example], rule, typed))
    by_mode = dict(sorted(by_mode.items(), reverse=True)) or {False: []}
    if is_tuned:
        fitted = {mode: Calibration.fit(found) for mode, found in by_mode.items()}
        extractor.set_calibration(fitted.get(False) or fitted[True], fitted.get(True))
        by_mode = {mode: list(map(fitted[mode].apply, found)) for mode, found in by_mode.items()}
        lowest = max(fit.probabilities([TUNING_FLOOR])[0] for fit in fitted.values())
        pooled = [comparison for found in by_mode.values() for comparison in found]
        config["threshold"] = extractor.threshold = best_threshold(pooled, lowest)
    return by_mode
