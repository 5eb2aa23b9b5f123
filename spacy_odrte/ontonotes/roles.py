"""Semantic role labelling by rules over the dependency parse, with PropBank's frames."""

import math
from collections.abc import Iterator

from spacy.tokens import Doc, Span, Token

from ..data.layers import Proposition
from .phrases import (
    AUXILIARIES,
    COORDINATION,
    NOUN_ENDINGS,
    SUBJECTS,
    has_child,
    is_clause,
    lemma_of,
    phrase_bounds,
    two_levels_below,
)
from .propbank import Frame, Frames, stems

Bounds = tuple[int, int]  # a phrase's start and end token

AUXILIARY_FRAMES = {"be": "be.03", "have": "have.01", "do": "do.01"}
# The frames of the same verbs as main verbs. `have.01` and `do.01` are the auxiliaries.
MAIN_VERB_FRAMES = {"be": "be.01", "have": "have.03", "do": "do.02"}
USUAL_ROLES = ["ARG0", "ARG1", "ARG2"]
LINKING_VERBS = {"be", "become", "remain", "seem"}
OBJECTS = {"dobj", "pobj", "ccomp", "xcomp", "attr", "acomp", "oprd"}
TIMES = {"DATE", "TIME"}
MODIFIERS = {
    "ARGM-TMP": "after ago again already always before currently during early eventually ever "
    "formerly frequently initially later never now often once originally previously recently since "
    "soon still subsequently then today until when while",
    "ARGM-LOC": "across along around at behind here in inside near on outside there throughout "
    "under where within",
    "ARGM-DIS": "also but however indeed instead moreover nevertheless therefore thus",
    "ARGM-CAU": "because due",
    "ARGM-DIR": "away from into to toward towards",
    "ARGM-PRP": "for",
    "ARGM-PRD": "as",
    "ARGM-MNR": "by through via with without",
}
MODIFIER_OF = {word: role for role, words in MODIFIERS.items() for word in words.split()}
# The weights in a frame's score, relative to the log of its number of examples.
FIRST_FRAME_WEIGHT, USE_WEIGHT, FORM_WEIGHT, CUE_WEIGHT = 1.0, 0.8, 1.0, 0.5


def propositions_of(doc: Doc, frames: Frames) -> Iterator[Proposition]:
    for token in doc:
        if not token.tag_.startswith("VB"):
            continue
        predicate, lemma = doc[token.i : token.i + 1], lemma_of(token)
        if token.dep_ in AUXILIARIES:
            name = AUXILIARY_FRAMES.get(lemma) if frames else None
            yield Proposition(predicate, name or f"{lemma}.01", [])
        else:
            frame = _choose_frame(token, lemma, frames)
            arguments = [Span(doc, *place, role) for place, role in _arguments(token, frame)]
            yield Proposition(predicate, frame.name, sorted(arguments))


def _choose_frame(verb: Token, lemma: str, frames: Frames) -> Frame:
    particles = [f"{lemma}_{child.lower_}" for child in verb.children if child.dep_ == "prt"]
    candidates = next(filter(None, map(frames.get, [*particles, lemma])), [])
    if not candidates:
        roles = USUAL_ROLES[lemma in LINKING_VERBS :]
        return Frame(f"{lemma}.01", roles, 0, [], [], {}, None)
    fixed = "be.02" if has_child(verb, ["expl"]) else MAIN_VERB_FRAMES.get(lemma)
    context = stems(token.text for token in two_levels_below(verb)) - stems([lemma, verb.text])

    def score(frame: Frame) -> tuple[bool, float]:
        form_share = (frame.forms.count(verb.lower_) + 0.25) / (len(frame.forms) + 1)
        return frame.name == fixed, (
            math.log(1 + len(frame.forms))
            + FIRST_FRAME_WEIGHT * (frame.name == f"{lemma}.01")
            + USE_WEIGHT * frame.uses
            + FORM_WEIGHT * math.log(form_share)
            + CUE_WEIGHT * len(context.intersection(frame.cues))
        )

    return max(candidates, key=score)


def _is_passive(verb: Token) -> bool:
    kinds = {child.dep_ for child in verb.children}
    if kinds & {"auxpass", "nsubjpass", "agent"}:
        return True
    if verb.tag_ != "VBN" or "aux" in kinds:
        return False
    return _is_passive(verb.head) if verb.dep_ == "conj" else True


def _subtree_bounds(token: Token) -> Bounds:
    return phrase_bounds(token, list(token.children))


def _antecedent(verb: Token) -> Bounds:
    """Return the bounds of the noun phrase that a relative clause or participle modifies."""
    noun = verb.head
    if verb.i < noun.i:
        return noun.i, noun.i + 1
    core = [c for c in noun.children if c.i < noun.i or (c.dep_ in NOUN_ENDINGS and c.i < verb.i)]
    return phrase_bounds(noun, core)


def _subject(verb: Token) -> Bounds | None:
    """Return the bounds of a verb's subject, which may belong to a verb or noun above it."""
    while True:
        subject = next((c for c in verb.children if c.dep_ in SUBJECTS - {"expl"}), None)
        if subject is not None and not (subject.tag_.startswith("W") and verb.dep_ == "relcl"):
            return _subtree_bounds(subject)
        if verb.dep_ in ("relcl", "acl", "amod"):
            return _antecedent(verb)
        above = verb.head.head if verb.dep_ == "pcomp" else verb.head
        if verb.dep_ not in ("conj", "xcomp", "advcl", "pcomp") or not is_clause(above):
            return None
        verb = above


def _arguments(verb: Token, frame: Frame) -> Iterator[tuple[Bounds, str]]:
    """Yield each argument and its role. The subject and objects take numbered roles in order."""
    children = [c for c in verb.children if c.dep_ not in COORDINATION and not c.is_space]
    objects = [child for child in children if child.dep_ in OBJECTS]
    first, *rest = frame.roles or USUAL_ROLES
    is_passive = _is_passive(verb) and first == "ARG0"
    if is_passive:
        subject_role, *rest = rest or USUAL_ROLES[1:]
    else:
        subject_role = first if objects else frame.lone_subject or first
    if subject := _subject(verb):
        yield subject, subject_role
    unused = [role for role in rest if role != subject_role]
    for child in objects:
        yield _subtree_bounds(child), unused.pop(0) if unused else "ARGM-PRD"
    for child in children:
        word, role = child.lower_, None
        if child.dep_ in SUBJECTS and child.tag_.startswith("W"):
            role = f"R-{subject_role}"
        elif child.dep_ == "agent":
            role = first
        elif child.dep_ == "dative":
            role = "ARG2"
        elif (
            child.dep_ == "prep" and frame.prepositions.get(word) in unused and not _is_time(child)
        ):
            unused.remove(role := frame.prepositions[word])
        elif child.dep_ == "neg" or child.tag_ == "MD":
            role = "ARGM-NEG" if child.dep_ == "neg" else "ARGM-MOD"
        elif child.dep_ in ("prep", "advmod", "npadvmod", "advcl"):
            role = _modifier_role(child)
        if role:
            yield _subtree_bounds(child), role


def _is_time(modifier: Token) -> bool:
    nouns = [modifier, *(child for child in modifier.children if child.dep_ == "pobj")]
    return any(noun.ent_type_ in TIMES for noun in nouns)


def _modifier_role(modifier: Token) -> str:
    if _is_time(modifier):
        return "ARGM-TMP"
    if modifier.dep_ == "advcl":
        opening = modifier.left_edge.lower_
        role = "ARGM-PRP" if opening == "to" else MODIFIER_OF.get(opening)
        return role if role in ("ARGM-PRP", "ARGM-TMP", "ARGM-CAU") else "ARGM-ADV"
    return MODIFIER_OF.get(modifier.lower_, "ARGM-MNR" if modifier.dep_ == "advmod" else "ARGM-ADV")
