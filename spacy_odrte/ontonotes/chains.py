"""Coreference chains, by rules in the manner of Stanford's sieves (Lee et al., 2013)."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field

from spacy.tokens import Doc, Span, Token

from .phrases import SUBJECTS, dependents, phrase_bounds

PRONOUNS = {
    "male": "he him his himself",
    "female": "she her hers herself",
    "thing": "it its itself",
    "plural": "they them their theirs themselves",
    "speaker": "i me my mine myself",
    "speakers": "we us our ours ourselves",
}
KIND_OF = {word: kind for kind, words in PRONOUNS.items() for word in words.split()}
# A pronoun refers to a chain of its own kind, or of the kind given here.
ANTECEDENTS = {"male": "person", "female": "person"}
NUMERIC = {"CARDINAL", "DATE", "MONEY", "NORP", "ORDINAL", "PERCENT", "QUANTITY", "TIME"}
# A noun with one of these dependency labels does not head a mention.
NON_MENTION_DEPS = {"compound", "nmod", "amod", "attr"}
DEFINITE = {"the", "this", "that", "these", "those"}
# A pronoun considers this many recent mentions, whose weight decays by this factor per sentence.
PRONOUN_REACH, DECAY = 40, 0.6


@dataclass(eq=False)
class Chain:
    kind: str  # "person", or a key of PRONOUNS
    mentions: list[Span] = field(default_factory=list)


Key = tuple[str, str]  # such as ("noun", "bank")
Recent = tuple[Chain, int, float]  # a mention's chain, sentence number and weight


def chains_of(doc: Doc) -> list[list[Span]]:
    """Return the document's coreference chains that have two or more mentions."""
    chains: list[Chain] = []
    by_key: dict[Key, Chain] = {}
    recent: deque[Recent] = deque(maxlen=PRONOUN_REACH)
    name_ends = {name.end - 1: name for name in doc.ents if name.label_ not in NUMERIC}
    for number, sentence in enumerate(doc.sents):
        for head, span in _mentions(sentence, name_ends):
            kind = _kind_of(head)
            sought, offered = _match_keys(head, span, kind)
            chain = next(filter(None, map(by_key.get, sought)), None)
            if _is_pronoun(head) and not sought:
                chain = _most_salient(recent, kind, number)
            if chain is None:
                chains.append(chain := Chain(kind))
            chain.mentions.append(span)
            chain.kind = kind if chain.kind == "person" and kind in ANTECEDENTS else chain.kind
            by_key |= dict.fromkeys(offered, chain)
            recent.append((chain, number, 3.0 if head.dep_ in SUBJECTS else 1.0))
    return [chain.mentions for chain in chains if len(chain.mentions) > 1]


def _is_pronoun(token: Token) -> bool:
    return token.lower_ in KIND_OF and token.tag_.startswith("PRP")


def _mentions(sentence: Span, name_ends: dict[int, Span]) -> Iterator[tuple[Token, Span]]:
    """Yield the head and span of each pronoun, whole noun phrase, and name that modifies a noun."""
    doc = sentence.doc
    for head in sentence:
        if _is_pronoun(head):
            yield head, doc[head.i : head.i + 1]
        elif head.dep_ in ("compound", "nmod") and head.i in name_ends:
            yield head, name_ends[head.i]
        elif (
            head.tag_.startswith("NN")
            and head.dep_ not in NON_MENTION_DEPS
            and head.ent_type_ not in NUMERIC
        ):
            yield head, doc[slice(*phrase_bounds(head, dependents(head)))]


def _kind_of(head: Token) -> str:
    if _is_pronoun(head):
        return KIND_OF[head.lower_]
    if head.ent_type_ == "PERSON":
        return "person"
    return "plural" if head.tag_ == "NNS" else "thing"


def _match_keys(head: Token, span: Span, kind: str) -> tuple[list[Key], list[Key]]:
    """Return the keys by which a mention finds an earlier chain, and later mentions find it."""
    if _is_pronoun(head):
        keys = [("pronoun", kind)] * kind.startswith("speaker")
        return keys, keys
    modifiers = [t for t in span if t.i < head.i and t.pos_ in ("PROPN", "NOUN", "ADJ")]
    whole = "phrase", " ".join(token.lower_ for token in (*modifiers, head))
    if head.tag_.startswith("NNP"):
        capitals = [token.text[0] for token in (*modifiers, head) if token.is_title]
        offered = [whole] + [("phrase", "".join(capitals).lower())] * (len(capitals) > 1)
        if kind == "person":
            offered += [("phrase", token.lower_) for token in (*modifiers[:1], head)]
        return [whole], [*offered, ("noun", head.lower_)]
    is_definite = span[0].lower_ in DEFINITE and not any(c.dep_ == "prep" for c in head.children)
    sought = [whole] if modifiers else [("noun", head.lower_)]
    return sought * is_definite, [whole] * bool(modifiers) + [("noun", head.lower_)]


def _most_salient(recent: deque[Recent], kind: str, sentence: int) -> Chain | None:
    """Choose a pronoun's chain: the compatible chain with the most weight of recent mentions."""
    salience: dict[Chain, float] = {}
    for chain, number, weight in recent:
        if chain.kind in (kind, ANTECEDENTS.get(kind)):
            salience[chain] = salience.get(chain, 0.0) + weight * DECAY ** (sentence - number)
    return max(salience, key=salience.__getitem__, default=None)
