"""Micro precision, recall and F1 over each text's distinct triples."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from spacy.scorer import PRFScore
from spacy.training import Example

from ..choices import Match
from .matching import Comparison, compare


def count(comparisons: Iterable[Comparison], threshold: float = -1.0) -> PRFScore:
    """Count true positives, false positives and false negatives at `threshold`."""
    total = PRFScore()
    for _, predicted, gold, _ in comparisons:
        total.score_set({key for key, score in predicted.items() if score > threshold}, gold)
    return total


def count_by_relation(comparisons: Iterable[Comparison]) -> dict[str, PRFScore]:
    counts: defaultdict[str, PRFScore] = defaultdict(PRFScore)
    for _, predicted, gold, _ in comparisons:
        for key in predicted.keys() | gold:
            counts[key.relation].score_set({key} & predicted.keys(), {key} & gold)
    return dict(sorted(counts.items()))


def score_triples(
    examples: Iterable[Example], *, match: Match = "exact", typed: bool = False, **_: Any
) -> dict[str, Any]:
    """Return the `triples_*` scores for spaCy, which are None if no example is annotated."""
    comparisons = list(compare(examples, match, typed))
    scores: dict[str, Any] = {f"triples_{k}": v for k, v in count(comparisons).to_dict().items()}
    scores["triples_per_type"] = {k: v.to_dict() for k, v in count_by_relation(comparisons).items()}
    return scores if comparisons else dict.fromkeys(scores)


def build_scorer(match: Match = "exact", typed: bool = False) -> Callable[..., dict[str, Any]]:
    return partial(score_triples, match=match, typed=typed)
