"""An example's gold entities and facts, moved onto the words that the pipeline sees."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy
from spacy.training import Example

from ..data.clusters import has_clusters, link, linked_rows, places_of
from ..data.triples import ENTITIES_KEY, Cluster, annotated_relations, stored_rows, unplaced_triples
from ..errors import UserError
from ..text.windows import Window
from ..text.words import Words
from .entities import Entity, KnownEntities, Mention, with_places

Strings = tuple[str, str, str]
# A window is large enough for this share of the training triples.
WINDOW_COVERAGE = 0.99


class Fact(NamedTuple):
    head: int  # a cluster
    tail: int
    relation: str
    strings: Strings  # for messages
    evidence: tuple[int, ...] = ()  # the first word of each supporting sentence


@dataclass
class Annotation:
    words: Words
    entities: KnownEntities  # every mention has a cluster
    facts: list[Fact]
    # The triples with an entity that the text lacks, or that begins or ends inside a token.
    unaligned: list[Strings] = field(default_factory=list)
    # The only relations that the text was annotated for, or None for all.
    relations: frozenset[str] | None = None

    @classmethod
    def of(cls, example: Example, *, grouped: bool = False) -> Self:
        """Align an example by its characters, so that its two sides may differ in their tokens.

        Unless `grouped`, each span is an entity by itself. Otherwise an entity is a gold cluster
        or, where the example has none, all the occurrences of a name.
        """
        reference, text = example.reference, example.reference.text
        words, gold_words = Words(example.predicted), Words(reference)
        # The two texts may differ in whitespace, so characters are counted without it.
        offset = gold_words.nonspace_offset
        if gold_words.nonspace_offsets[-1] != words.nonspace_offsets[-1]:
            raise UserError(f"An example's two documents differ in text: {text[:80]!r}")
        clusters: list[Cluster] = []
        if grouped:
            clusters, rows = linked_rows(reference)
        else:
            rows = link(stored_rows(reference), clusters)
        places = places_of(reference, reference.spans.get(ENTITIES_KEY, reference.ents))
        ends = [end for row in rows for end in (row.head, row.tail)]
        clusters, others = with_places(clusters, ends + places)
        clusters += [[place] for place in others]
        mentions = [
            Mention(*edges, place, index)
            for index, cluster in enumerate(clusters)
            for place in cluster
            if (edges := words.locate(offset(place[0]), offset(place[1])))
        ]
        merged: dict[Any, Any] = {mention.cluster: mention.cluster for mention in mentions}
        if grouped and not has_clusters(reference):
            mentions, merged = _group_by_name(words, mentions)

        facts, unaligned = {}, unplaced_triples(reference)
        for row in rows:
            strings = text[slice(*row.head[:2])], row.relation, text[slice(*row.tail[:2])]
            if row.head_cluster in merged and row.tail_cluster in merged:
                starts = (offset(start) for start, _ in row.evidence)
                evidence = tuple(
                    bisect_right(words.nonspace_offsets, start) - 1 for start in starts
                )
                key = merged[row.head_cluster], merged[row.tail_cluster], row.relation
                facts[key, evidence] = Fact(*key, strings, evidence)
            else:
                unaligned.append(strings)
        entities = KnownEntities(clusters, sorted(mentions, key=lambda mention: mention[:2]))
        return cls(words, entities, list(facts.values()), unaligned, annotated_relations(reference))

    @cached_property
    def _facts_by_head(self) -> dict[int | None, list[Fact]]:
        by_head = defaultdict[int | None, list[Fact]](list)
        for fact in self.facts:
            by_head[fact.head].append(fact)
        return by_head

    def within(self, window: Window) -> tuple[list[Entity], list[Fact]]:
        """Return the entities that a window mentions, and the facts that join two of them."""
        entities, _ = self.entities.within(window)
        present = dict.fromkeys(entity[0].cluster for entity in entities)
        facts = (fact for head in present for fact in self._facts_by_head.get(head, ()))
        return entities, [fact for fact in facts if fact.tail in present]

    def is_annotated_for(self, relations: Iterable[str]) -> list[bool]:
        return [self.relations is None or relation in self.relations for relation in relations]

    def out_of_reach(self, windows: Iterable[Window]) -> list[Fact]:
        """Return the facts whose head and tail share none of the windows."""
        reached = {fact for window in windows for fact in self.within(window)[1]}
        return [fact for fact in self.facts if fact not in reached]

    def extents(self) -> list[tuple[int, int]]:
        """Return the first and last word of each fact, where an entity is a single span."""
        spans = {mention.cluster: mention[:2] for mention in self.entities.mentions}
        edges = ((*spans[fact.head], *spans[fact.tail]) for fact in self.facts)
        return [(min(words), max(words)) for words in edges]


def _group_by_name(words: Words, mentions: list[Mention]) -> tuple[list[Mention], dict[Any, Any]]:
    """Merge mentions with the same words, and add the unmarked occurrences of those words.

    Also returns the cluster that each former cluster has joined.
    """
    texts, firsts, merged = words.texts, dict[tuple[str, ...], Mention](), {}
    taken = numpy.zeros(len(words), bool)
    for mention in mentions:
        name = tuple(texts[mention.first : mention.last + 1])
        merged[mention.cluster] = firsts.setdefault(name, mention).cluster
        taken[mention.first : mention.last + 1] = True
    mentions = [mention._replace(cluster=merged[mention.cluster]) for mention in mentions]
    by_first_word = defaultdict(list)
    for name in sorted(firsts, key=len, reverse=True):
        by_first_word[name[0]].append(name)
    for first, word in enumerate(texts):
        for name in by_first_word.get(word, ()):
            end = first + len(name)
            if tuple(texts[first:end]) == name and not taken[first:end].any():
                mentions.append(firsts[name]._replace(first=first, last=end - 1))
                taken[first:end] = True
    return mentions, merged


def window_for_triples(annotations: Sequence[Annotation]) -> dict[str, int]:
    """Return the size and the number of sentences that a window needs to hold nearly any triple.

    Windows overlap by half, so that is twice what such a triple covers.
    """
    extents = [
        (
            words.cost_before[last + 1] - words.cost_before[first],
            words.sentence_of(last) - words.sentence_of(first),
        )
        for annotation in annotations
        for words in [annotation.words]
        for first, last in annotation.extents()
    ]
    covered = numpy.quantile(extents or [(0, 0)], WINDOW_COVERAGE, axis=0, method="higher")
    # The largest size leaves room for a window's wordpieces in an encoder's 512 positions.
    return {"size": int((2 * covered[0]).clip(128, 384)), "sentences": max(1, 2 * int(covered[1]))}
