"""Writing OntoNotes Normal Form: each sentence's tree and leaves, and then the chains."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator
from itertools import accumulate

from spacy.tokens import Doc, Span

from ...data.layers import get_chains, get_constituents, get_propositions, get_senses
from .syntax import CHAINS_RULE, SENTENCE_RULE, escape, guard, heading, node_ends_of, unguard
from .trees import Phrase, tree_lines


class _Writer:
    """Lays out one document. Its leaves are its tokens, apart from whitespace tokens."""

    def __init__(self, doc: Doc) -> None:
        self.doc = doc
        self.before = list(accumulate((not token.is_space for token in doc), initial=0))
        self.leaves = [
            (unguard(escape(t.tag_ or "XX")), escape(t.text)) for t in doc if not t.is_space
        ]
        self.sentences = [s for s in doc.sents if self.before[s.start] < self.before[s.end]]
        self.numbers = [n for n, s in enumerate(self.sentences) for t in s if not t.is_space]
        self.phrases: defaultdict[int, list[Phrase]] = defaultdict(list)
        self.notes: defaultdict[int, list[str]] = defaultdict(list)
        self.chains = [chain for own in get_chains(doc) if (chain := [*filter(self.place, own)])]

    def place(self, span: Span) -> tuple[int, int, int] | None:
        """Return a span's sentence, and its start and end among that sentence's leaves."""
        start, end = self.before[span.start], self.before[span.end]
        if start == end:
            return None
        sentence = self.sentences[number := self.numbers[start]]
        shift = self.before[sentence.start]
        return number, start - shift, min(end, self.before[sentence.end]) - shift

    def quote(self, number: int, start: int, end: int) -> str:
        shift = self.before[self.sentences[number].start]
        return " ".join(word for _, word in self.leaves[shift + start : shift + end])

    def note_range(self, span: Span, opening: str) -> None:
        if place := self.place(span):
            extent = f"{place[1]}-{place[2] - 1}"
            self.notes[self.before[span.start]].append(
                f"{opening:<25} {extent:<6} {self.quote(*place)}"
            )

    def note_layers(self) -> None:
        doc = self.doc
        for span in get_constituents(doc):
            if place := self.place(span):
                self.phrases[place[0]].append((*place[1:], escape(span.label_ or "X")))
        for number, chain in enumerate(self.chains, start=1):
            for mention in chain:
                self.note_range(mention, f"coref: IDENT        {number}")
        for name in doc.ents:
            self.note_range(name, "name:  " + re.sub(r"\W", "_", name.label_))
        for sense in filter(self.place, get_senses(doc)):
            self.notes[self.before[sense.start]].append(f"sense: {escape(sense.label_)}")
        for predicate, frame, arguments in get_propositions(doc):
            if place := self.place(predicate):
                sentence = self.sentences[place[0]]
                count = self.before[sentence.end] - self.before[sentence.start]
                node_ends = node_ends_of(count, self.phrases[place[0]])
                lines = [
                    f"prop:  {escape(frame)}",
                    *self.pointers("v", place, [[place[2]]] * count),
                ]
                for argument in arguments:
                    if (own := self.place(argument)) and own[0] == place[0]:
                        lines += self.pointers(escape(argument.label_), own, node_ends)
                self.notes[self.before[predicate.start]] += lines

    def pointers(
        self, role: str, place: tuple[int, int, int], node_ends: list[list[int]]
    ) -> Iterator[str]:
        """Point at the nodes that make up an argument. Later nodes get C-, as in CoNLL's data."""
        number, start, end = place
        while start < end:
            stop = max(each for each in node_ends[start] if each <= end)
            pointer = f"{start}:{bisect_right(node_ends[start], stop) - 1},"
            yield f" {role:<10} * -> {pointer:<5} {self.quote(number, start, stop)}"
            start, role = stop, f"C-{role.removeprefix('C-')}"

    def blocks(self) -> Iterator[str]:
        self.note_layers()
        for number, sentence in enumerate(self.sentences):
            shift = self.before[sentence.start]
            leaves = self.leaves[shift : self.before[sentence.end]]
            lines = []
            for i, (_, word) in enumerate(leaves):
                lines += [f"{i:<3} {word}", *(" " * 7 + note for note in self.notes[shift + i])]
            yield SENTENCE_RULE
            for name, body in (
                ("Plain sentence", [guard(sentence.text)]),
                ("Treebanked sentence", [self.quote(number, 0, len(leaves))]),
                ("Tree", tree_lines(leaves, self.phrases[number])),
                ("Leaves", lines),
            ):
                yield heading(name) + "\n".join(f"    {line}" for line in body)
        if self.sentences:
            yield f"\n{CHAINS_RULE}\n{heading('Coreference chains for section 0')}".rstrip()
        for number, chain in enumerate(self.chains, start=1):
            lines = [f"    Chain {number} (IDENT)"]
            for place in filter(None, map(self.place, chain)):
                lines.append(
                    f"{'':15}{f'{place[0]}.{place[1]}-{place[2] - 1}':<10} {self.quote(*place)}"
                )
            yield "\n".join(lines)


def to_onf(doc: Doc) -> str:
    """Return a document's text and layers in OntoNotes Normal Form."""
    return "\n\n".join(_Writer(doc).blocks()) + "\n"
