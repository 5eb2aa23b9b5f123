"""The rules, headings and escapes of OntoNotes Normal Form."""

import re
from collections.abc import Sequence

from .trees import Phrase

SENTENCE_RULE, CHAINS_RULE = "-" * 120, "=" * 120
ESCAPES = {"(": "-LRB-", ")": "-RRB-"}
# An invisible character that we put into text that would look like a rule or a bracket's code.
JOINER = "\u2060"
_LOOKALIKE = re.compile("-{100}(?=-)|={100}(?==)|-[LR](?=RB-)")
_GUARD = re.compile(f"(-{{100}}|={{100}}|-[LR]){JOINER}")


def guard(text: str) -> str:
    return _LOOKALIKE.sub(rf"\g<0>{JOINER}", " ".join(text.split()))


def unguard(text: str) -> str:
    return _GUARD.sub(r"\1", text)


def escape(word: str) -> str:
    return guard(word).replace(" ", "_").translate(str.maketrans(ESCAPES))


def unescape(word: str) -> str:
    for bracket, code in ESCAPES.items():
        word = word.replace(code, bracket)
    return unguard(word)


def heading(name: str) -> str:
    return f"{name}:\n{'-' * (len(name) + 1)}\n"


def node_ends_of(count: int, phrases: Sequence[Phrase]) -> list[list[int]]:
    """For each leaf, list where the nodes that begin at it end, from the lowest node up."""
    node_ends = [[leaf + 1] for leaf in range(count)]
    for start, end, _ in reversed(phrases):
        node_ends[start].append(end)
    return node_ends
