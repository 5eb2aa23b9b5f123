"""A document's OntoNotes-style layers as nodes, with the labels of the thesis's Appendix 1."""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from spacy.tokens import Doc, Span

from ...data import layers
from ...data.clusters import COREF_KEY
from ...errors import UserError
from ...text.windows import Window, inside
from ...text.words import Words
from .graph import CONSTITUENT, Node

Layer = Literal["tags", "coreference", "roles", "constituents", "noun_phrases", "senses"]
IN_CHAIN, FIRST_ROLE, IN_CONSTITUENT, HAS_SENSE = 4, 5, 30, 31
MODIFIERS = "ADJ ADV CAU COM DIR DIS EXT GOL LOC MNR MOD NEG PRD PRP REC TMP"
ROLES = ["V", *(f"ARG{n}" for n in "012345A"), *(f"ARGM-{name}" for name in MODIFIERS.split())]
# In the order of the thesis's sections.
GROUPS: dict[Layer, str] = {
    "coreference": f"{COREF_KEY}_1",
    "roles": layers.ROLES,
    "constituents": layers.CONSTITUENTS,
    "noun_phrases": layers.CONSTITUENTS,
    "senses": layers.SENSES,
}


class _Member(NamedTuple):
    first: int
    last: int
    label: int
    node: int


class LayerNodes:
    """A document's graph nodes for the layers in `names`. Tags are features of words instead."""

    def __init__(self, words: Words, names: Sequence[Layer]) -> None:
        doc, self.words = words.doc, words
        for layer in names if len(words) else ():
            if not (doc.has_annotation("TAG") if layer == "tags" else GROUPS[layer] in doc.spans):
                raise UserError(
                    f"This docre model reads the layer {layer!r}, which nothing has set. Place the "
                    "ontonotes component before it, and for `spacy train` among the "
                    "annotating_components."
                )
        self.has_tags = "tags" in names
        self._names: list[tuple[str, str]] = []
        self._members: list[_Member] = []
        for kind, name, spans in (
            n for k in GROUPS if k in names and len(words) for n in _nodes(doc, k)
        ):
            for span, label in spans:
                if place := words.covered_by(span):
                    self._members.append(_Member(*place, label, len(self._names)))
            self._names.append((kind, name))
        self._members.sort()

    def within(self, window: Window) -> list[Node]:
        members: dict[int, list[tuple[int, int, int]]] = {}
        for first, last, label, node in inside(self._members, window):
            members.setdefault(node, []).append((first - window.start, last - window.start, label))
        # Longest first, so that a verb keeps its own label inside an argument that holds it.
        return [
            Node(*self._names[node], sorted(members[node], key=lambda each: each[0] - each[1]))
            for node in sorted(members)
        ]

    def tags(self, window: Window) -> list[str]:
        return [self.words.doc[token].tag_ for token in window.tokens]

    def targets(self, window: Window) -> dict[str, list[str]]:
        """Return each word's label for each kind of node, from the smallest node that holds it."""
        targets = {"tag": self.tags(window)} if self.has_tags else {}
        stretches = [(*member, node) for node in self.within(window) for member in node.members]
        for first, last, label, node in sorted(stretches, key=lambda each: each[0] - each[1]):
            name = node.name if label >= IN_CONSTITUENT or label == FIRST_ROLE else str(label)
            targets.setdefault(node.kind, [""] * len(window))[first : last + 1] = [name] * (
                last + 1 - first
            )
        return targets


def _nodes(doc: Doc, layer: Layer) -> Iterator[tuple[str, str, list[tuple[Span, int]]]]:
    if layer == "coreference":
        for chain in layers.get_chains(doc):
            yield "chain", "", [(mention, IN_CHAIN) for mention in chain]
    elif layer == "roles":
        for predicate, frame, arguments in layers.get_propositions(doc):
            yield (
                "frame",
                frame,
                [(span, _role_label(span.label_)) for span in (predicate, *arguments)],
            )
    elif layer == "senses":
        for span in layers.get_senses(doc):
            yield "sense", span.label_, [(span, HAS_SENSE)]
    else:
        for span in layers.get_constituents(doc):
            if len(span) > 1 and (layer == "constituents" or span.label_.startswith("N")):
                yield CONSTITUENT, span.label_, [(span, IN_CONSTITUENT)]


def _role_label(role: str) -> int:
    """Return a role's label. R- and C- count as the role itself, and unknown roles share one."""
    role = role.removeprefix("R-").removeprefix("C-")
    return FIRST_ROLE + (ROLES.index(role) if role in ROLES else len(ROLES))
