"""Constituency trees in the Penn Treebank's brackets."""

import re
from collections.abc import Sequence

Leaf = tuple[str, str]  # a tag and a word
Phrase = tuple[int, int, str]  # a start and an end among the leaves, and a label
_PART = re.compile(r"\(\s*([^\s()]+)\s+([^\s()]+)\s*\)|\(\s*([^\s()]*)|\)")
_TOPS = "TOP", "ROOT", ""
# Deeper phrases are not indented further, or a file could grow with the square of a sentence.
MAX_INDENT = 120


def read_tree(text: str) -> tuple[list[Leaf], list[Phrase]]:
    """Parse a tree into its leaves and its phrases, parents first and without the top node."""
    leaves: list[Leaf] = []
    phrases: list[Phrase] = []
    unclosed = []
    for tag, word, label in (match.groups() for match in _PART.finditer(text)):
        if word is not None:
            leaves.append((tag, word))
        elif label is not None:
            unclosed.append(len(phrases))
            phrases.append((len(leaves), 0, label))
        elif unclosed:
            start, _, label = phrases[index := unclosed.pop()]
            phrases[index] = start, len(leaves), label
        else:
            raise ValueError("its tree closes a bracket that is not open")
    if unclosed or not leaves:
        raise ValueError("its tree is empty or leaves a bracket open")
    return leaves, phrases[phrases[0][2] in _TOPS :] if phrases else []


def tree_lines(leaves: Sequence[Leaf], phrases: Sequence[Phrase]) -> list[str]:
    """Write a tree with one line for each leaf. `phrases` must nest, and come parents first."""
    pending, lines = [(0, len(leaves), "TOP"), *phrases][::-1], []
    unclosed: list[tuple[int, int]] = []  # each open phrase's end, and its children's indent
    for i, (tag, word) in enumerate(leaves):
        line = " " * min(MAX_INDENT, unclosed[-1][1] if unclosed else 0)
        while pending and pending[-1][0] == i:
            _, end, label = pending.pop()
            line += f"({label} "
            unclosed.append((end, len(line)))
        line += f"({tag} {word})"
        while unclosed and unclosed[-1][0] == i + 1:
            line += ")"
            unclosed.pop()
        lines.append(line)
    return lines
