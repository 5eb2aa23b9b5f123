"""Gold entities and facts on the pipeline's own words."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import numpy
from spacy.tokens import Doc
from spacy.training import Example

from ...data.clusters import has_clusters, linked_rows, places_of
from ...data.triples import ENTITIES_KEY, unplaced_triples
from ...text.windows import Window
from ...text.words import Words
from ..alignment import UNALIGNED, Alignment, report_lost
from .entities import Given, Mention

# A window holds the longest training text, within these bounds.
WINDOW_SIZES = 512, 2048
MENTION_LENGTHS = 8, 64
MENTION_COVERAGE = 0.999
# With more of the training mentions overlapping than this, found ones may overlap too.
MAX_FLAT_OVERLAP = 0.02


class Fact(NamedTuple):
    head: int  # a cluster
    tail: int
    relation: str
    evidence: tuple[int, ...]  # the first word of each supporting stretch


@dataclass
class Annotation:
    words: Words
    entities: Given  # every mention has a cluster
    facts: dict[Fact, tuple[str, str, str]]  # with their strings
    unaligned: list[tuple[str, str, str]]

    @classmethod
    def of(cls, example: Example) -> "Annotation":
        """Without gold clusters, an entity is a name, and all its occurrences are mentions."""
        alignment, reference = Alignment(example), example.reference
        words, text = alignment.words, reference.text
        clusters, rows = linked_rows(reference)
        taken = {place[:2] for cluster in clusters for place in cluster}
        clusters += [[place] for place in _other_places(reference) if place[:2] not in taken]
        mentions = [
            Mention(*located, tuple(place), index)  # type: ignore[arg-type]
            for index, cluster in enumerate(clusters)
            for place in cluster
            if (located := alignment.locate(*place[:2]))
        ]
        owners: dict[Any, Any] = {mention.cluster: mention.cluster for mention in mentions}
        if not has_clusters(reference):
            mentions, owners = _by_name(words, mentions)
        facts, unaligned = {}, unplaced_triples(reference)
        for row in rows:
            strings = text[slice(*row.head[:2])], row.relation, text[slice(*row.tail[:2])]
            if row.head_cluster in owners and row.tail_cluster in owners:
                evidence = tuple(alignment.word_at(start) for start, _ in row.evidence)
                head, tail = owners[row.head_cluster], owners[row.tail_cluster]
                facts[Fact(head, tail, row.relation, evidence)] = strings
            else:
                unaligned.append(strings)
        return cls(words, Given(clusters, sorted(mentions, key=lambda m: m[:2])), facts, unaligned)


def _other_places(reference: Doc) -> list:
    return places_of(reference, reference.spans.get(ENTITIES_KEY, reference.ents))


def _by_name(words: Words, mentions: list[Mention]) -> tuple[list[Mention], dict[Any, Any]]:
    """The mentions with their repeats, and the cluster that each former one has joined."""
    texts, firsts, owners = words.texts, dict[tuple[str, ...], Mention](), {}
    taken = numpy.zeros(len(words), bool)
    for mention in mentions:
        name = tuple(texts[mention.first : mention.last + 1])
        owners[mention.cluster] = firsts.setdefault(name, mention).cluster
        taken[mention.first : mention.last + 1] = True
    mentions = [mention._replace(cluster=owners[mention.cluster]) for mention in mentions]
    by_word = defaultdict(list)
    for name in sorted(firsts, key=len, reverse=True):
        by_word[name[0]].append(name)
    for first, word in enumerate(texts):
        for name in by_word.get(word, ()):
            end = first + len(name)
            if tuple(texts[first:end]) == name and not taken[first:end].any():
                mentions.append(firsts[name]._replace(first=first, last=end - 1))
                taken[first:end] = True
    return mentions, owners


def window_needed(annotations: Sequence[Annotation]) -> dict[str, int]:
    longest = max((each.words.cost_before[-1] for each in annotations), default=0)
    return {"size": int(numpy.clip(longest, *WINDOW_SIZES))}


def describe_mentions(annotations: Sequence[Annotation]) -> dict[str, Any]:
    """The arguments of a network that suits them."""
    spans = [sorted({mention[:2] for mention in each.entities.mentions}) for each in annotations]
    lengths = [last - first + 1 for own in spans for first, last in own] or [1]
    overlaps = sum(after[0] <= before[1] for own in spans for before, after in pairwise(own))
    longest = numpy.quantile(lengths, MENTION_COVERAGE, method="higher")
    return {
        "mention_length": int(longest.clip(*MENTION_LENGTHS)),
        "nested": overlaps > MAX_FLAT_OVERLAP * len(lengths),
        "has_evidence": any(fact.evidence for each in annotations for fact in each.facts),
    }


def report_unlearnable(annotations: Sequence[Annotation], windows: Iterable[list[Window]]) -> None:
    unaligned = [strings for each in annotations for strings in each.unaligned]
    total = len(unaligned) + sum(len(each.facts) for each in annotations)
    reflexive, too_far = [], []
    for each, own in zip(annotations, windows, strict=True):
        casts = [{entity[0].cluster for entity in each.entities.within(w)[0]} for w in own]
        for fact, strings in each.facts.items():
            if fact.head == fact.tail:
                reflexive.append(strings)
            elif not any(fact.head in cast and fact.tail in cast for cast in casts):
                too_far.append(strings)
    report_lost(unaligned, total, UNALIGNED)
    report_lost(reflexive, total, "head and tail are one entity, which only odrte can relate")
    report_lost(too_far, total, "head and tail share no window; see window_size")
