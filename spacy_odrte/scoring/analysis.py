"""Where a model goes right and wrong: the paper's breakdowns, calibration, and a list of errors."""

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterator
from typing import NamedTuple

from spacy.scorer import PRFScore

from .matching import Comparison, TripleKey, TripleStrings

PATTERNS = ("Normal", "SEO", "EPO", "SOO")
SIZES = ("0", "1", "2", "3", "4", "5+")


def overlap_patterns(triples: Collection[TripleStrings]) -> set[str]:
    """The patterns of a text's gold triples, by the rules that give the paper's Table 4.

    SEO: an entity fills more than one place among the distinct (head, tail) pairs.
    EPO: two triples have the same head and the same tail.
    SOO: the string of a triple's head holds its tail's, or the reverse.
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
    patterns = [overlap_patterns([each.strings[key] for key in each.gold]) for each in comparisons]
    return {
        name: [each for each, own in zip(comparisons, patterns, strict=True) if name in own]
        for name in PATTERNS
    }


def by_triple_count(comparisons: list[Comparison]) -> dict[str, list[Comparison]]:
    return {
        name: [each for each in comparisons if min(len(each.gold), len(SIZES) - 1) == size]
        for size, name in enumerate(SIZES)
    }


def by_subtask(comparisons: list[Comparison]) -> dict[str, PRFScore]:
    """Each text's distinct (head, tail) pairs, and its distinct relations, scored alone."""
    parts: dict[str, Callable[[TripleKey], Hashable]] = {
        "pair": lambda key: (key.head, key.tail),
        "relation": lambda key: key.relation,
    }
    counts = {name: PRFScore() for name in parts}
    for each in comparisons:
        for name, part in parts.items():
            counts[name].score_set(set(map(part, each.predicted)), set(map(part, each.gold)))
    return counts


def calibration(comparisons: list[Comparison]) -> dict[float, list[bool]]:
    """Whether each prediction is right, grouped by its score rounded to a tenth."""
    outcomes = defaultdict(list)
    for each in comparisons:
        for key, score in each.predicted.items():
            outcomes[round(score, 1)].append(key in each.gold)
    return dict(sorted(outcomes.items()))


class Mistake(NamedTuple):
    text: str
    side: str  # "missed" or "wrong"
    kind: str
    triple: TripleStrings
    score: float | None


def mistakes(comparisons: list[Comparison]) -> Iterator[Mistake]:
    """Each missed and each wrong triple, named for the nearest one on the other side."""
    for each in comparisons:
        sides = {
            "missed": each.gold - each.predicted.keys(),
            "wrong": each.predicted.keys() - each.gold,
        }
        for side, other in (("missed", "wrong"), ("wrong", "missed")):
            others = [each.strings[key] for key in sides[other]]
            for key in sorted(sides[side], key=each.strings.__getitem__):
                triple = each.strings[key]
                yield Mistake(
                    each.text, side, _kind(triple, others), triple, each.predicted.get(key)
                )


def _kind(triple: TripleStrings, others: list[TripleStrings]) -> str:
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
    return next((kind for kind in tests if any(tests[kind](*each) for each in others)), "whole")
