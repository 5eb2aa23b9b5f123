"""Penn Treebank phrases from a dependency parse with the labels of spaCy's English pipelines."""

from collections.abc import Iterator
from typing import NamedTuple

from spacy.tokens import Span, Token

AUXILIARIES = {"aux", "auxpass"}
SUBJECTS = {"nsubj", "nsubjpass", "csubj", "csubjpass", "expl"}
COORDINATION = {"cc", "conj"}
# What follows a noun and still belongs to its innermost phrase.
NOUN_ENDINGS = {"nummod", "case", "nmod", "compound"}
# Words that stand flat inside their head's phrase, unless they are joined to others.
PREMODIFIERS = {"compound", "nmod", "amod", "nummod", "det", "predet", "quantmod"}
WORDS_ALONE = {*AUXILIARIES, "mark", "cc", "preconj", "punct", "case", "neg"}
PAIRS = {"(": ")", "[": "]", '"': '"', "\u201c": "\u201d"}


class Phrase(NamedTuple):
    start: int
    end: int
    label: str


def phrases_of(sentence: Span) -> list[Phrase]:
    """Parents first. A phrase that would cross another, after a crossing arc, is dropped."""
    words = [token for token in sentence if not token.is_space]
    if not words:
        return []
    whole = words[0].i, words[-1].i + 1
    found = [phrase for token in words for phrase in _projections(token)]
    # Of two phrases with one extent, the one that came later is the outer one.
    found = sorted(dict.fromkeys(found[::-1]), key=lambda phrase: (phrase.start, -phrase.end))
    if found and found[0].label == "S" and is_clause(sentence.root):
        found[0] = Phrase(*whole, "S")
    elif not found or found[0][:2] != whole:
        found.insert(0, Phrase(*whole, "FRAG"))
    kept, ends = [], [whole[1]]
    for phrase in found:
        while ends[-1] <= phrase.start and len(ends) > 1:
            ends.pop()
        if whole[0] <= phrase.start < phrase.end <= ends[-1]:
            kept.append(phrase)
            ends.append(phrase.end)
    return kept


def is_clause(token: Token) -> bool:
    is_verb = token.tag_.startswith("VB") or token.tag_ == "MD"
    return is_verb and token.dep_ not in {*AUXILIARIES, *PREMODIFIERS, "prep"}


def extent(head: Token, parts: list[Token]) -> tuple[int, int]:
    """Of `head` with these children, without loose punctuation at its edges."""
    doc = head.doc
    start = min([head.i, *(part.left_edge.i for part in parts)])
    end = max([head.i, *(part.right_edge.i for part in parts)]) + 1
    while end - 1 > head.i and _is_loose(doc[end - 1]):
        end -= 1
    while start < head.i and _is_loose(doc[start]) and doc[start].text not in PAIRS:
        start += 1
    inside = [token.text for token in doc[start:end]]
    for opening, closing in PAIRS.items():
        is_open = (
            inside.count(opening) % 2
            if opening == closing
            else inside.count(opening) > inside.count(closing)
        )
        if is_open and end < head.sent.end and doc[end].text == closing:
            end += 1
        elif is_open and start < head.i and doc[start].text == opening:
            start += 1
    return start, end


def _is_loose(token: Token) -> bool:
    return token.is_space or (token.is_punct and token.dep_ == "punct")


def _projections(head: Token) -> Iterator[Phrase]:
    """From the innermost outwards."""
    if head.dep_ in WORDS_ALONE:
        return
    children = [child for child in head.children if not _is_loose(child)]
    if is_clause(head):
        yield from _clause(head, children)
    elif head.dep_ in PREMODIFIERS:
        yield from _premodifier(head, children)
    elif head.dep_ in ("prep", "agent") or (head.tag_ in ("IN", "TO") and children):
        yield from _coordinated(head, children, "PP")
    elif head.dep_ == "prt":
        yield Phrase(head.i, head.i + 1, "PRT")
    elif head.tag_ in ("WDT", "WP", "WRB") and not children:
        yield Phrase(head.i, head.i + 1, "WHADVP" if head.tag_ == "WRB" else "WHNP")
    elif head.tag_.startswith(("JJ", "RB")) and head.dep_ not in {*SUBJECTS, "dobj", "pobj"}:
        if children or is_clause(head.head):
            yield from _coordinated(head, children, "ADJP" if head.tag_[0] == "J" else "ADVP")
    else:
        yield from _noun(head, children)


def own_children(head: Token) -> list[Token]:
    """Those that are not its conjuncts."""
    return [c for c in head.children if c.dep_ not in COORDINATION and not _is_loose(c)]


def _coordinated(head: Token, children: list[Token], label: str) -> Iterator[Phrase]:
    yield Phrase(*extent(head, own_children(head)), label)
    if head.dep_ != "conj":
        yield Phrase(*extent(head, children), label)


def _premodifier(head: Token, children: list[Token]) -> Iterator[Phrase]:
    if any(child.dep_ in ("quantmod", "advmod") for child in children) and head.tag_ == "CD":
        yield Phrase(*extent(head, children), "QP")
    elif any(
        child.dep_ != "compound" or child.nbor().tag_ == "HYPH"
        for child in children
        if child.i + 1 < len(head.doc)
    ):
        yield Phrase(*extent(head, children), "NML" if head.tag_.startswith("NN") else "ADJP")


def _noun(head: Token, children: list[Token]) -> Iterator[Phrase]:
    core = [c for c in children if c.i < head.i and c.dep_ != "preconj"]
    for child in (c for c in children if c.i > head.i):
        if child.dep_ not in NOUN_ENDINGS:
            break
        core.append(child)
    conjuncts = [head, *head.conjuncts]
    # A list of bare words is flat, under the modifiers of its first.
    is_flat = len(conjuncts) > 1 and not any(
        c.i > each.i or each.dep_ == "conj" for each in conjuncts for c in own_children(each)
    )
    if not is_flat:
        yield Phrase(*extent(head, core), "NP")
        yield Phrase(*extent(head, own_children(head)), "NP")
    if head.dep_ != "conj":
        yield Phrase(*extent(head, children), "NP")


def has_subject(head: Token) -> bool:
    return any(child.dep_ in SUBJECTS for child in head.children)


def _clause(head: Token, children: list[Token]) -> Iterator[Phrase]:
    after = [c for c in children if c.i > head.i and c.dep_ not in COORDINATION]
    conjuncts = [c for c in children if c.dep_ == "conj"]
    phrases = [c for c in conjuncts if not has_subject(c)]
    auxiliaries = [c for c in children if c.i < head.i and c.dep_ in AUXILIARIES]
    # In "was born and raised", the auxiliary serves both.
    sharing = [
        c
        for c in phrases
        if c.tag_ == head.tag_ and not any(g.dep_ in AUXILIARIES for g in c.children)
    ]
    end = extent(head, after)[1]
    yield Phrase(head.i, end, "VP")
    is_later_phrase = head.dep_ == "conj" and not has_subject(head)
    if not is_later_phrase:
        end = extent(head, after + sharing)[1]
        yield Phrase(head.i, end, "VP")
    for auxiliary in reversed(auxiliaries):
        yield Phrase(auxiliary.i, end, "VP")
    if is_later_phrase:
        return
    end = extent(head, after + phrases)[1]
    first = min([head, *auxiliaries], key=lambda token: token.i).i
    yield Phrase(first, end, "VP")
    before = [c for c in children if c.i < head.i]
    opens = head.dep_ not in ("ROOT", "conj") and before and _opens_clause(before[0])
    if head.dep_ == "acl" and not auxiliaries and not opens:
        return
    start = extent(head, before[1:] if opens else before)[0]
    yield Phrase(start, end, "S")
    if head.dep_ != "conj":
        end = extent(head, children)[1]
        yield Phrase(start, end, "S")
    if opens or (head.dep_ in ("relcl", "ccomp") and has_subject(head) and head.i > head.head.i):
        yield Phrase(extent(head, before)[0], end, "SBAR")


def _opens_clause(child: Token) -> bool:
    return child.dep_ == "mark" or any(token.tag_.startswith("W") for token in child.subtree)


def lemma_of(token: Token) -> str:
    return token.lemma_.lower() or token.lower_
