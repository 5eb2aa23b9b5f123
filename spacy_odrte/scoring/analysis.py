"""Error analysis: the paper's breakdowns of the scores, calibration, and a list of mistakes."""

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterator
from itertools import starmap
from typing import NamedTuple

from spacy.scorer import PRFScore

from .matching import Comparison, TripleKey, TripleStrings

PATTERNS = ("Normal", "SEO", "EPO", "SOO")
TRIPLE_COUNTS = ("0", "1", "2", "3", "4", "5+")


def overlap_patterns(triples: Collection[TripleStrings]) -> set[str]:
    """Name the ways in which a text's triples overlap, as counted in the paper's Table 4.

    SEO (single entity overlap): an entity occurs twice among the distinct (head, tail) pairs.
    EPO (entity pair overlap): two triples have the same head and the same tail.
    SOO (subject object overlap): a triple's head contains its tail, or the reverse.
    Normal: there are triples, and none of these holds.
    """
    pairs = {(head, tail) for head, _, tail in triples}
    holds = {
        "SEO": len({entity for pair in pairs for entity in pair}) < 2 * len(pairs),
        "EPO": len(pairs) < len(triples),
        "SOO": any(head in tail or tail in head for head, tail in pairs),
    }
    return {name for name in holds if holds[name]} or ({"Normal"} if triples else set())


def by_pattern(comparisons: list[Comparison]) -> dict[str, list[Comparison]]:
    groups: dict[str, list[Comparison]] = {name: [] for name in PATTERNS}
    for comparison in comparisons:
        for name in overlap_patterns([comparison.strings[key] for key in comparison.gold]):
            groups[name].append(comparison)
    return groups


def by_triple_count(comparisons: list[Comparison]) -> dict[str, list[Comparison]]:
    groups: dict[str, list[Comparison]] = {name: [] for name in TRIPLE_COUNTS}
    for comparison in comparisons:
        groups[TRIPLE_COUNTS[min(len(comparison.gold), len(TRIPLE_COUNTS) - 1)]].append(comparison)
    return groups


def by_subtask(comparisons: list[Comparison]) -> dict[str, PRFScore]:
    """Score the (head, tail) pairs without their relations, and the relations without pairs."""
    parts: dict[str, Callable[[TripleKey], Hashable]] = {
        "pair": lambda key: (key.head, key.tail),
        "relation": lambda key: key.relation,
    }
    counts = {name: PRFScore() for name in parts}
    for _, predicted, gold, _ in comparisons:
        for name, part in parts.items():
            counts[name].score_set(set(map(part, predicted)), set(map(part, gold)))
    return counts


def calibration(comparisons: list[Comparison]) -> dict[float, list[bool]]:
    """Group the predictions by score, rounded to a tenth, and say whether each is right."""
    outcomes = defaultdict(list)
    for comparison in comparisons:
        for key, score in comparison.predicted.items():
            outcomes[round(score, 1)].append(key in comparison.gold)
    return dict(sorted(outcomes.items()))


class Mistake(NamedTuple):
    text: str
    side: str  # "missed" or "wrong"
    kind: str
    triple: TripleStrings
    score: float | None


def mistakes(comparisons: list[Comparison]) -> Iterator[Mistake]:
    """Yield every missed and every wrong triple."""
    for text, predicted, gold, strings in comparisons:
        sides = {"missed": gold - predicted.keys(), "wrong": predicted.keys() - gold}
        for side, other in (("missed", "wrong"), ("wrong", "missed")):
            others = [strings[key] for key in sides[other]]
            for key in sorted(sides[side], key=strings.__getitem__):
                triple = strings[key]
                yield Mistake(text, side, _kind(triple, others), triple, predicted.get(key))


def _kind(triple: TripleStrings, others: list[TripleStrings]) -> str:
    """Say how a missed triple differs from the most similar wrong triple, or the reverse."""
    head, relation, tail = triple

    def overlap(one: str, other: str) -> bool:
        return one in other or other in one or not set(one.split()).isdisjoint(other.split())

    tests: dict[str, Callable[[str, str, str], bool]] = {
        "type or mention": lambda *other: other == triple,
        "direction": lambda *other: other == triple[::-1],
        "relation": lambda h, r, t: (h, t) == (head, tail),
        "boundary": lambda h, r, t: r == relation and overlap(h, head) and overlap(t, tail),
        "one entity": lambda h, r, t: r == relation and (h == head or t == tail),
    }
    return next((kind for kind in tests if any(starmap(tests[kind], others))), "whole")
