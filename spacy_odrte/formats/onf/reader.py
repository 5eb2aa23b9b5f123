"""Reading OntoNotes Normal Form, as we write it or as the OntoNotes corpus has it."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import accumulate
from pathlib import Path

from spacy.tokens import Doc, Span
from spacy.util import filter_spans
from spacy.vocab import Vocab

from ...data.clusters import COREF_KEY, write_clusters
from ...data.layers import CONSTITUENTS, PREDICATE, ROLES, SENSES
from ...data.records import Record
from ...errors import UserError
from ...files.paths import display_name
from ...files.reading import read_text, whole_text
from ..input_file import InputFile
from .syntax import node_ends_of, unescape, unguard
from .trees import read_tree

_HEADING = re.compile(r"^(\S.*):\n-+\n", re.MULTILINE)
_LEAF = re.compile(r" {4}(\d+)\s+\S.*")
_NOTE = re.compile(r"[\s!*]+(name|sense|prop|coref):\s+(.*)")
_NAME = re.compile(r"(\S+)\s+(\d+)-(\d+)")
_POINTER = re.compile(r"\s+([A-Za-z]\S*)?\s*\*? -> (\d+):(\d+),")
_CHAIN_LINE = re.compile(r"\s+(?:Chain (\S+) \(|(?:[A-Z]+\s+)?(\d+)\.(\d+)-(\d+))")
# The tag of a trace, which is a leaf but no word.
TRACE = "-NONE-"

Labelled = tuple[int, int, str, str]  # a start and an end among the leaves, a label and an id


@dataclass
class _Contents:
    """What has been read of a file so far. Offsets count leaves from the start of the file."""

    leaves: list[tuple[str, str]] = field(default_factory=list)
    spaces: list[bool] = field(default_factory=list)
    starts: list[int] = field(default_factory=list)
    spans: defaultdict[str, list[Labelled]] = field(default_factory=lambda: defaultdict(list))
    chains: list[list[Labelled]] = field(default_factory=list)
    plain: str = ""
    node_ends: list[list[int]] = field(default_factory=list)

    def add_tree(self, body: str) -> None:
        leaves, phrases = read_tree(body)
        self.starts.append(shift := len(self.leaves))
        leaves = [(tag, unescape(word)) for tag, word in leaves]
        self.leaves += leaves
        self.spaces += _spaces(leaves, self.plain)
        self.spans[CONSTITUENTS] += [(shift + a, shift + b, label, "") for a, b, label in phrases]
        self.node_ends = node_ends_of(len(leaves), phrases)
        self.node_ends[0].append(len(leaves))  # the top node

    def add_leaves(self, body: str) -> None:
        """Read the names, senses and propositions that are noted under a sentence's leaves."""
        leaf, role = 0, ""
        for line in body.splitlines():
            if match := _LEAF.fullmatch(line):
                leaf = int(match[1])
            elif match := _NOTE.match(line):
                self._add_note(match[1], match[2].strip(), leaf)
            elif match := _POINTER.match(line):
                role = match[1] or role  # a line without a role continues the one above
                self._add_argument(role, int(match[2]), int(match[3]), is_named=bool(match[1]))

    def _add_note(self, kind: str, note: str, leaf: int) -> None:
        shift = self.starts[-1]
        here = shift + leaf, shift + leaf + 1
        if kind == "name" and (name := _NAME.match(note)):
            self.spans["names"].append(
                (shift + int(name[2]), shift + int(name[3]) + 1, name[1], "")
            )
        elif kind == "sense":
            self.spans[SENSES].append((*here, unescape(note), ""))
        elif kind == "prop":
            self.spans[ROLES].append((*here, PREDICATE, unescape(note)))

    def _add_argument(self, role: str, leaf: int, height: int, *, is_named: bool) -> None:
        """Add a piece of an argument, joining it to the previous piece if the two touch."""
        if role in ("v", "C-v"):  # the predicate itself, which its "prop" note has added
            return
        shift, roles = self.starts[-1], self.spans[ROLES]
        start, end = shift + leaf, shift + self.node_ends[leaf][height]
        goes_on = role.startswith("C-") or not is_named
        if goes_on and roles[-1][1:3] == (start, role.removeprefix("C-")):
            roles[-1] = roles[-1][0], end, *roles[-1][2:]
        else:
            roles.append((start, end, role, ""))

    def add_chains(self, body: str) -> None:
        """Read a section's coreference chains, whose sentence numbers count through the file."""
        for match in filter(None, map(_CHAIN_LINE.match, body.splitlines())):
            if match[1]:
                self.chains.append([])
            else:
                shift = self.starts[int(match[2])]
                self.chains[-1].append((shift + int(match[3]), shift + int(match[4]) + 1, "", ""))

    def to_doc(self, vocab: Vocab) -> Doc:
        kept = [i for i, (tag, _) in enumerate(self.leaves) if tag != TRACE]
        before = list(accumulate((tag != TRACE for tag, _ in self.leaves), initial=0))
        opening = {before[start] for start in self.starts}
        doc = Doc(
            vocab,
            words=[self.leaves[i][1] for i in kept],
            spaces=[self.spaces[i] and i != kept[-1] for i in kept],
            tags=[self.leaves[i][0] for i in kept],
            sent_starts=[i in opening for i in range(len(kept))],
        )

        def spans(found: list[Labelled]) -> Iterator[Span]:
            for start, end, label, key in found:
                if before[start] < before[end]:
                    yield Span(doc, before[start], before[end], label, kb_id=key)

        doc.set_ents(filter_spans(spans(self.spans["names"])))
        for name in (CONSTITUENTS, ROLES, SENSES):
            doc.spans[name] = list(spans(self.spans[name]))
        chains = [[(m.start_char, m.end_char, "") for m in spans(own)] for own in self.chains]
        write_clusters(doc, chains, COREF_KEY)
        return doc


def _spaces(leaves: list[tuple[str, str]], plain: str) -> list[bool]:
    """Find which leaves a space follows. If they do not spell the sentence, assume all."""
    rest, spaces = " ".join(unguard(plain).split()) + " ", []
    at = 0
    for tag, word in leaves:
        if tag != TRACE and not rest.startswith(word, at):
            return [True] * len(leaves)
        at += len(word) * (tag != TRACE)
        spaces.append(rest.startswith(" ", at))
        at += spaces[-1]
    return spaces


def from_onf(text: str, vocab: Vocab, name: str = "The text") -> Doc:
    lines = (line.rstrip(" \t") for line in re.split(r"\r\n?|\n", text))
    contents, (opening, *parts) = _Contents(), _HEADING.split("\n".join(lines))
    if opening.strip("-\n\t "):
        raise UserError(f"{name}: this is not OntoNotes Normal Form, which begins with a rule.")
    try:
        for heading, body in zip(parts[::2], parts[1::2], strict=True):
            if heading == "Plain sentence":
                contents.plain = body
            elif heading == "Tree":
                contents.add_tree(body)
            elif heading == "Leaves":
                contents.add_leaves(body)
            elif heading.startswith("Coreference chains"):
                contents.add_chains(body)
        return contents.to_doc(vocab)
    except (ValueError, IndexError) as error:
        problem = (
            error if isinstance(error, ValueError) else "it points at a node that is not there"
        )
        number = len(contents.starts) + (isinstance(error, ValueError) and heading == "Tree")
        raise UserError(f"{name}, near sentence {number}: {problem}. Correct the file.") from error


def read_onf(path: str | Path, vocab: Vocab | None = None) -> Doc:
    """Read a .onf file's text and layers into one document."""
    path = Path(path)
    return from_onf(read_text(path), Vocab() if vocab is None else vocab, display_name(path))


def read(file: InputFile) -> Iterator[Record]:
    doc = from_onf(whole_text(file.lines, file.name), file.vocab, file.name)
    if len(doc):
        yield Record.of(doc, file.name, {"id": file.text_id})
