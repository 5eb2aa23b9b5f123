"""A passage's nodes, and their relative labels as in the thesis's Appendix 1."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy
import torch

from ...encoders.etc.attention import (
    CONTAINED_IN,
    CONTAINS,
    UNRELATED,
    GraphLabels,
    position_labels,
)
from ...text.windows import Window

SENTENCE, ENTITY, CONSTITUENT = "sentence", "entity", "constituent"
IN_SENTENCE, IN_ENTITY = 2, 3


class Node(NamedTuple):
    kind: str
    name: str  # what an annotation is, such as its phrase's label
    # The first and last word of each stretch that belongs to it, and the label that says how.
    members: Sequence[tuple[int, int, int]]


def sentences_of(window: Window) -> list[tuple[int, int]]:
    """Return the first and last word of each sentence, counted from the window's start."""
    words = window.words
    inner = words.sentence_edges[
        words.sentence_of(window.start) + 1 : words.sentence_of(window.end - 1) + 1
    ]
    edges = [0, *(edge - window.start for edge in inner), len(window)]
    return [(start, end - 1) for start, end in pairwise(edges)]


def graph_labels(nodes: Sequence[Node], word_count: int) -> GraphLabels:
    """Return the labels that tie the nodes to each other and to the words.

    Nodes of one kind must be adjacent, and a constituent must come before those under it.
    """
    memberships = numpy.zeros((len(nodes), word_count), numpy.int64)
    for row, node in zip(memberships, nodes, strict=True):
        for first, last, label in node.members:
            row[first : last + 1] = label
    kinds = numpy.array([node.kind for node in nodes])
    order = torch.arange(len(nodes))
    between = numpy.where(kinds[:, None] == kinds, position_labels(order, order).numpy(), UNRELATED)

    belongs = torch.from_numpy(memberships > 0).float()
    overlaps = (belongs @ belongs.T > 0).numpy()
    is_sentence, is_constituent = kinds == SENTENCE, kinds == CONSTITUENT
    # Two constituents overlap only if one lies under the other, which then comes later.
    is_under = numpy.tril(is_constituent[:, None] & is_constituent, -1)
    inside = overlaps & ((~is_sentence[:, None] & is_sentence) | is_under)
    between[inside], between[inside.T] = CONTAINED_IN, CONTAINS
    return GraphLabels(torch.from_numpy(between), torch.from_numpy(memberships))
