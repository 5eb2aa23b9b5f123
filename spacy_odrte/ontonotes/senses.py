"""WordNet senses: the commonest, unless the grammar or the words around speak for another."""

import math
from collections.abc import Iterator
from functools import lru_cache
from itertools import product
from typing import NamedTuple

from spacy.tokens import Doc, Span, Token

from .phrases import AUXILIARIES, lemma_of
from .propbank import stems
from .wordnet import Sense, WordNet

# By a tag's first two letters. A noun in a name or a title may be an adjective.
PARTS_OF_SPEECH = {"NN": "na", "VB": "va", "JJ": "an", "RB": "ra"}
# The sentence frames of wninput(5) in which the verb has an object.
TRANSITIVE_FRAMES = {5, 8, 9, 10, 11, 14, 15, 16, 17, 18, 19, 20, 21, 24, 25, 30, 31}
# "be" with "there", and with a noun after it. Otherwise it has its first sense.
SENSES_OF_BE = {"expl": "be%2:42:00::", "attr": "be%2:42:06::"}
CONTEXT_WORDS = 100
MAX_RELATED = 30
CACHED_SYNSETS = 50_000
# How each kind of evidence weighs against the log of a sense's frequency.
TOPIC_WEIGHT, GLOSS_WEIGHT, NEIGHBOUR_WEIGHT, FRAME_WEIGHT, FORM_WEIGHT = 3.0, 1.0, 0.9, 0.7, 0.6


class Signature(NamedTuple):
    words: set[str]  # of the synset's lemmas, definition and examples
    gloss: set[str]  # their stems
    topic: set[str]  # with those of the related synsets
    frames: set[int]


class SenseChooser:
    """An extended Lesk method (Banerjee and Pedersen, 2003), with the senses' frequencies."""

    def __init__(self, wordnet: WordNet) -> None:
        self.wordnet = wordnet
        self._gloss = lru_cache(CACHED_SYNSETS)(lambda *key: stems(wordnet.synset(*key).words))
        self._signature = lru_cache(CACHED_SYNSETS)(self._read_signature)

    def _read_signature(self, pos: str, offset: int) -> Signature:
        words, related, frames = self.wordnet.synset(pos, offset)
        gloss = self._gloss(pos, offset)
        topic = gloss.union(*(self._gloss(*each) for each in related[:MAX_RELATED]))
        return Signature(set(words), gloss, topic, frames)

    def __call__(self, doc: Doc) -> Iterator[Span]:
        lemmas = list(map(lemma_of, doc))
        for start in range(0, len(doc), CONTEXT_WORDS):
            context = stems(lemmas[max(0, start - CONTEXT_WORDS) : start + 2 * CONTEXT_WORDS])
            for token in doc[start : start + CONTEXT_WORDS]:
                parts = (
                    "" if token.ent_type_ == "PERSON" else PARTS_OF_SPEECH.get(token.tag_[:2], "")
                )
                for pos, lemma in product(parts, (lemmas[token.i], token.lower_)):
                    if senses := self.wordnet.senses(lemma, pos):
                        best = self._choose(token, pos, senses, context)
                        yield Span(
                            doc,
                            token.i,
                            token.i + 1,
                            f"{lemma}-{pos}.{best.number}",
                            kb_id=best.key,
                        )
                        break

    def _choose(self, token: Token, pos: str, senses: list[Sense], context: set[str]) -> Sense:
        kinds, lemma = [child.dep_ for child in token.children], lemma_of(token)
        if len(senses) == 1 or lemma == "be" or token.dep_ in AUXILIARIES:
            key = next(filter(None, map(SENSES_OF_BE.get, kinds)), None)
            return next((sense for sense in senses if sense.key == key), senses[0])
        has_object = bool({"dobj", "auxpass"} & {*kinds}) or (
            token.tag_ == "VBN" and "aux" not in kinds
        )
        near = [
            token.head,
            *(each for child in token.children for each in (child, *child.children)),
        ]
        context, neighbours = (
            own - stems([lemma]) for own in (context, stems(map(lemma_of, near)))
        )

        def score(sense: Sense) -> float:
            words, gloss, topic, frames = self._signature(pos, sense.offset)
            return (
                math.log(sense.frequency + 1)
                + TOPIC_WEIGHT * len(topic & context) / math.sqrt(len(topic) + 20)
                + GLOSS_WEIGHT * len(gloss & context) / math.sqrt(len(gloss) + 5)
                + NEIGHBOUR_WEIGHT * len(gloss & neighbours)
                + FRAME_WEIGHT
                * bool(frames & TRANSITIVE_FRAMES if has_object else frames - TRANSITIVE_FRAMES)
                + FORM_WEIGHT * (pos == "v" and lemma != token.lower_ in words)
            )

        return max(senses, key=score)
