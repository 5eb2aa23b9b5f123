"""Converting a dependency parse with spaCy's English labels into Penn Treebank phrases."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from spacy.tokens import Span, Token

AUXILIARIES = {"aux", "auxpass"}
SUBJECTS = {"nsubj", "nsubjpass", "csubj", "csubjpass", "expl"}
COORDINATION = {"cc", "conj"}
# Dependents that follow a noun and still belong to its innermost phrase.
NOUN_ENDINGS = {"nummod", "case", "nmod", "compound"}
# Dependents that get a phrase only if they have dependents themselves.
PREMODIFIERS = {"compound", "nmod", "amod", "nummod", "det", "predet", "quantmod"}
# Dependents that never get a phrase.
FUNCTION_WORDS = {*AUXILIARIES, "mark", "cc", "preconj", "punct", "case", "neg"}
BRACKETS = {"(": ")", "[": "]", '"': '"', "\u201c": "\u201d"}


class Phrase(NamedTuple):
    start: int
    end: int
    label: str


def phrases_of(sentence: Span) -> list[Phrase]:
    """Return a sentence's phrases, parents first, without any that would cross another phrase."""
    words = [token for token in sentence if not token.is_space]
    if not words:
        return []
    whole = words[0].i, words[-1].i + 1
    found = [phrase for token in words for phrase in _projections(token)]
    # When two phrases cover the same tokens, the later projection is the parent.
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


def phrase_bounds(head: Token, parts: list[Token]) -> tuple[int, int]:
    """Return the token range of `head` and the subtrees of `parts`, without outer punctuation."""
    doc = head.doc
    start = min([head.i, *(part.left_edge.i for part in parts)])
    end = max([head.i, *(part.right_edge.i for part in parts)]) + 1
    while end - 1 > head.i and _is_punctuation(doc[end - 1]):
        end -= 1
    while start < head.i and _is_punctuation(doc[start]) and doc[start].text not in BRACKETS:
        start += 1
    inside = [token.text for token in doc[start:end]]
    for opening, closing in BRACKETS.items():
        # A bracket or quote without its partner takes the partner in, or is left out.
        count = inside.count(opening)
        is_open = count % 2 if opening == closing else count > inside.count(closing)
        if is_open and end < head.sent.end and doc[end].text == closing:
            end += 1
        elif is_open and start < head.i and doc[start].text == opening:
            start += 1
    return start, end


def _is_punctuation(token: Token) -> bool:
    return token.is_space or (token.is_punct and token.dep_ == "punct")


def _projections(head: Token) -> Iterator[Phrase]:
    """Yield the phrases that `head` heads, from the innermost outwards."""
    if head.dep_ in FUNCTION_WORDS:
        return
    children = [child for child in head.children if not _is_punctuation(child)]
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


def dependents(head: Token) -> list[Token]:
    """Return the children of `head`, without conjunctions, conjuncts and punctuation."""
    return [c for c in head.children if c.dep_ not in COORDINATION and not _is_punctuation(c)]


def _coordinated(head: Token, children: list[Token], label: str) -> Iterator[Phrase]:
    yield Phrase(*phrase_bounds(head, dependents(head)), label)
    if head.dep_ != "conj":
        yield Phrase(*phrase_bounds(head, children), label)


def _premodifier(head: Token, children: list[Token]) -> Iterator[Phrase]:
    if any(child.dep_ in ("quantmod", "advmod") for child in children) and head.tag_ == "CD":
        yield Phrase(*phrase_bounds(head, children), "QP")
    elif any(
        child.dep_ != "compound" or child.nbor().tag_ == "HYPH"
        for child in children
        if child.i + 1 < len(head.doc)
    ):
        yield Phrase(
            *phrase_bounds(head, children), "NML" if head.tag_.startswith("NN") else "ADJP"
        )


def _noun(head: Token, children: list[Token]) -> Iterator[Phrase]:
    core = [c for c in children if c.i < head.i and c.dep_ != "preconj"]
    for child in (c for c in children if c.i > head.i):
        if child.dep_ not in NOUN_ENDINGS:
            break
        core.append(child)
    conjuncts = [head, *head.conjuncts]
    # "the cats and dogs" is one flat NP, since only the first noun has modifiers.
    is_flat = len(conjuncts) > 1 and not any(
        c.i > noun.i or noun.dep_ == "conj" for noun in conjuncts for c in dependents(noun)
    )
    if not is_flat:
        yield Phrase(*phrase_bounds(head, core), "NP")
        yield Phrase(*phrase_bounds(head, dependents(head)), "NP")
    if head.dep_ != "conj":
        yield Phrase(*phrase_bounds(head, children), "NP")


def has_child(head: Token, deps: Collection[str]) -> bool:
    return any(child.dep_ in deps for child in head.children)


def _clause(head: Token, children: list[Token]) -> Iterator[Phrase]:
    """Yield a verb's nested VPs, then its S, and then an SBAR if the clause is subordinate."""
    after = [c for c in children if c.i > head.i and c.dep_ not in COORDINATION]
    later_verbs = [c for c in children if c.dep_ == "conj" and not has_child(c, SUBJECTS)]
    auxiliaries = [c for c in children if c.i < head.i and c.dep_ in AUXILIARIES]
    # In "was born and raised", the auxiliary serves both.
    sharing = [c for c in later_verbs if c.tag_ == head.tag_ and not has_child(c, AUXILIARIES)]
    end = phrase_bounds(head, after)[1]
    yield Phrase(head.i, end, "VP")
    has_subject = has_child(head, SUBJECTS)
    is_later_verb = head.dep_ == "conj" and not has_subject
    if not is_later_verb:
        end = phrase_bounds(head, after + sharing)[1]
        yield Phrase(head.i, end, "VP")
    for auxiliary in reversed(auxiliaries):
        yield Phrase(auxiliary.i, end, "VP")
    if is_later_verb:
        return
    end = phrase_bounds(head, after + later_verbs)[1]
    yield Phrase(min(token.i for token in (head, *auxiliaries)), end, "VP")
    before = [c for c in children if c.i < head.i]
    opens = head.dep_ not in ("ROOT", "conj") and before and _opens_clause(before[0])
    if head.dep_ == "acl" and not auxiliaries and not opens:
        return
    start = phrase_bounds(head, before[1:] if opens else before)[0]
    yield Phrase(start, end, "S")
    if head.dep_ != "conj":
        end = phrase_bounds(head, children)[1]
        yield Phrase(start, end, "S")
    if opens or (head.dep_ in ("relcl", "ccomp") and has_subject and head.i > head.head.i):
        yield Phrase(phrase_bounds(head, before)[0], end, "SBAR")


def _opens_clause(child: Token) -> bool:
    return child.dep_ == "mark" or any(token.tag_.startswith("W") for token in child.subtree)


def two_levels_below(head: Token) -> list[Token]:
    return [token for child in head.children for token in (child, *child.children)]


def lemma_of(token: Token) -> str:
    return token.lemma_.lower() or token.lower_
