"""Varying the training texts, so that a model holds up on text that is written differently."""

import random
from collections.abc import Callable, Iterator
from dataclasses import replace

from ...text.words import Words, join_words
from ..annotation import Annotation
from ..entities import KnownEntities

KEEP_STOP_SHARE = 0.25
# Natural text has no space before the first of these, nor after the second.
CLOSING = {*",.;:!?%)]", "'s", "n't"}
OPENING = {*"([$"}


def restyle(annotation: Annotation, share: float) -> Annotation:
    """Rewrite a `share` of the texts in lower case or capitals, and as many with natural spacing.

    A corpus has tidy capitals, and often spaces around its punctuation. A model that has seen
    nothing else leans on both, and fails on chat, headlines or ordinary prose.
    """
    words, recase = annotation.words, None
    texts, spaces = words.texts, [*words.spaces[1:], False]
    if random.random() < share:
        recase = random.choice([str.lower, str.upper])
    # A corpus's name "Ethiopia." must not teach that names in ordinary prose end with their stop.
    ends_in_mark = any(texts[mention.last] in CLOSING for mention in annotation.entities.mentions)
    if random.random() < share and not ends_in_mark:
        following = [*texts[1:], ""]
        spaces = [
            space and text not in OPENING and after not in CLOSING
            for text, space, after in zip(texts, spaces, following, strict=False)
        ]
    elif recase is None:
        return annotation
    return (
        replace(annotation, words=_rewritten(words, recase or str, spaces)) if texts else annotation
    )


def _rewritten(words: Words, recase: Callable[[str], str], spaces: list[bool]) -> Words:
    doc = words.rewrite(list(map(recase, words.texts)), spaces)
    rewritten = Words(doc)
    rewritten.sentence_edges = words.sentence_edges
    return rewritten


def run_together(annotations: list[Annotation], size: int) -> list[Annotation]:
    """Join texts into runs of up to `size` cost, mostly without their full stops.

    Headlines, lists and missing stops put unrelated statements into one window. A model that has
    seen only single sentences then relates every entity there to every other.
    """
    return [_join(run) if len(run) > 1 else run[0] for run in _runs(annotations, size)]


def _runs(annotations: list[Annotation], size: int) -> Iterator[list[Annotation]]:
    """Group the texts to join. A repeated name starts a new group, as it could imply a fact."""
    run: list[Annotation] = []
    run_names: set[str] = set()
    run_cost = 0
    for annotation in annotations:
        names = {annotation.words.text(m.first, m.last) for m in annotation.entities.mentions}
        cost = annotation.words.cost_before[-1]
        if run and (
            run_cost + cost > size or names & run_names or annotation.relations != run[0].relations
        ):
            yield run
            run, run_names, run_cost = [], set(), 0
        run.append(annotation)
        run_names |= names
        run_cost += cost
    if run:
        yield run


def _join(run: list[Annotation]) -> Annotation:
    parts, facts, joined, shift = [], [], KnownEntities([], []), 0
    for annotation in run:
        words, (clusters, mentions) = annotation.words, annotation.entities
        end, last_named = len(words), max((mention.last for mention in mentions), default=-1)
        has_stop = end - 1 > last_named and words.doc[words.tokens[-1]].is_punct
        if has_stop and random.random() >= KEEP_STOP_SHARE:
            end -= 1
        parts.append((words, 0, end))
        before = len(joined.clusters)
        facts += [f._replace(head=f.head + before, tail=f.tail + before) for f in annotation.facts]
        joined.clusters.extend(clusters)
        joined.mentions.extend(
            m._replace(
                first=m.first + shift, last=m.last + shift, cluster=before + (m.cluster or 0)
            )
            for m in mentions
        )
        shift += end
    return Annotation(Words(join_words(parts)), joined, facts, relations=run[0].relations)
