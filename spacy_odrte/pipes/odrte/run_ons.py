"""Running training texts together.

Headlines, lists and missing full stops put unrelated statements into one window. A model that has
seen only single sentences then relates every entity there to every other.
"""

import random
from collections.abc import Iterator

from ...text.words import Words, join_words
from .examples import Annotation, GoldTriple

KEEP_STOP_SHARE = 0.25


def run_together(annotations: list[Annotation], size: int) -> list[Annotation]:
    """The same texts, joined into runs of up to `size` cost, most without their final stop."""
    return [_join(run) if len(run) > 1 else run[0] for run in _runs(annotations, size)]


def _runs(annotations: list[Annotation], size: int) -> Iterator[list[Annotation]]:
    """Texts that name the same entity stay apart, since a fact of one may hold across both."""
    run: list[Annotation] = []
    names: set[str] = set()
    spent = 0
    for each in annotations:
        own = {each.words.text(first, last) for first, last, _ in each.entities}
        cost = each.words.cost_before[-1]
        if run and (spent + cost > size or own & names):
            yield run
            run, names, spent = [], set(), 0
        run.append(each)
        names |= own
        spent += cost
    if run:
        yield run


def _join(run: list[Annotation]) -> Annotation:
    parts, triples, entities, shift = [], [], [], 0
    for each in run:
        words, end = each.words, len(each.words)
        last_named = max((last for _, last, _ in each.entities), default=-1)
        has_stop = end - 1 > last_named and words.doc[words.tokens[-1]].is_punct
        if has_stop and random.random() >= KEEP_STOP_SHARE:
            end -= 1
        parts.append((words, 0, end))
        for first, last, box, relation in each.triples:
            moved = (box[0] + shift, box[1] + shift, box[2] + shift, box[3] + shift)
            triples.append(GoldTriple(first + shift, last + shift, moved, relation))
        entities += [(first + shift, last + shift, label) for first, last, label in each.entities]
        shift += end
    return Annotation(Words(join_words(parts)), triples, entities, [])
