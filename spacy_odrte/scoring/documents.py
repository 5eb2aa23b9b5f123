"""Document-level scores. They need comparisons made under a cluster rule, without types."""

from bisect import bisect_right
from collections.abc import Hashable, Iterable, Sequence
from itertools import product

from spacy.scorer import PRFScore
from spacy.tokens import Doc

from ..data.clusters import linked_rows
from .matching import ClusterKey, Comparison, TripleKey, TripleStrings


def _mentions(entity: Hashable) -> Iterable[tuple[int, int]]:
    """Return an entity's offsets. A gold entity that was not found in the text has no offsets."""
    return entity.mentions if isinstance(entity, ClusterKey) else ()


def _name(text: str, start: int, end: int) -> str:
    """Return a mention's name without whitespace, which DocRED's names and tokens disagree on."""
    return "".join(text[start:end].split())


def known_facts(docs: Iterable[Doc]) -> set[TripleStrings]:
    """Collect the training facts, under every combination of their entities' names."""
    known = set()
    for doc in docs:
        (clusters, rows), text = linked_rows(doc), doc.text
        names = {i: {_name(text, *p[:2]) for p in cluster} for i, cluster in enumerate(clusters)}
        for row in rows:
            assert row.head_cluster is not None and row.tail_cluster is not None
            known |= set(product(names[row.head_cluster], [row.relation], names[row.tail_cluster]))
    return known


def ign_f1(comparisons: Iterable[Comparison], known: set[TripleStrings]) -> tuple[float, float]:
    """Return DocRED's Ign F1 and the thesis's variant, which both discount `known` facts.

    Both leave correct training facts out of precision. The thesis also leaves training facts out
    of recall, so its figure is lower and not comparable with published ones.
    """
    whole, unseen = PRFScore(), PRFScore()
    for text, predicted, gold, _ in comparisons:

        def is_known(key: TripleKey, text: str = text) -> bool:
            heads, tails = ([_name(text, *m) for m in _mentions(e)] for e in (key.head, key.tail))
            return not known.isdisjoint(product(heads, [key.relation], tails))

        seen = set(filter(is_known, gold))
        whole.score_set(set(predicted), gold)
        unseen.score_set(predicted.keys() - seen, gold - seen)
    total = unseen.precision + whole.recall
    return 2 * unseen.precision * whole.recall / total if total else 0.0, unseen.fscore


def within_and_across_sentences(
    comparisons: Iterable[Comparison], sentence_starts: Iterable[Sequence[int]]
) -> dict[str, PRFScore]:
    """Score facts whose two entities share a sentence separately from all other facts."""
    counts = {"within": PRFScore(), "across": PRFScore()}
    for (_, predicted, gold, _), starts in zip(comparisons, sentence_starts, strict=True):
        for key in predicted.keys() | gold:
            heads, tails = (
                {bisect_right(starts, start) for start, _ in _mentions(entity)}
                for entity in (key.head, key.tail)
            )
            reach = "within" if heads & tails else "across"
            counts[reach].score_set({key} & predicted.keys(), {key} & gold)
    return counts
