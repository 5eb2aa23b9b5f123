"""Word senses: a word gets its commonest WordNet sense, unless the context suggests another."""

import math
from collections.abc import Iterator
from functools import lru_cache
from itertools import product
from typing import NamedTuple

from spacy.tokens import Doc, Span, Token

from .phrases import AUXILIARIES, lemma_of, two_levels_below
from .propbank import stems
from .wordnet import Sense, WordNet

# WordNet's parts of speech to try for a tag. A word in a name, tagged NNP, may be an adjective.
PARTS_OF_SPEECH = {"NN": "na", "VB": "va", "JJ": "an", "RB": "ra"}
# The sentence frames of wninput(5) in which the verb has an object.
TRANSITIVE_FRAMES = {5, 8, 9, 10, 11, 14, 15, 16, 17, 18, 19, 20, 21, 24, 25, 30, 31}
# The senses of "be" in "there is" and before a noun. Elsewhere it has its first sense.
SENSES_OF_BE = {"expl": "be%2:42:00::", "attr": "be%2:42:06::"}
CONTEXT_WORDS = 100
MAX_RELATED = 30
CACHED_SYNSETS = 50_000
# The weights in a sense's score, relative to the log of its frequency.
TOPIC_WEIGHT, GLOSS_WEIGHT, NEIGHBOUR_WEIGHT, FRAME_WEIGHT, FORM_WEIGHT = 3.0, 1.0, 0.9, 0.7, 0.6


class Signature(NamedTuple):
    """The words that describe a synset, to be compared with a word's context."""

    words: set[str]  # from its lemmas, definition and examples
    gloss: set[str]  # the stems of `words`
    topic: set[str]  # `gloss` and the glosses of related synsets
    frames: set[int]


class SenseChooser:
    """Chooses senses by frequency and extended Lesk overlap (Banerjee and Pedersen, 2003)."""

    def __init__(self, wordnet: WordNet) -> None:
        self.wordnet = wordnet
        self._gloss = lru_cache(CACHED_SYNSETS)(lambda *key: stems(wordnet.synset(*key).words))
        self._signature = lru_cache(CACHED_SYNSETS)(self._read_signature)

    def _read_signature(self, pos: str, offset: int) -> Signature:
        words, related, frames = self.wordnet.synset(pos, offset)
        gloss = self._gloss(pos, offset)
        topic = gloss.union(*(self._gloss(*synset) for synset in related[:MAX_RELATED]))
        return Signature(set(words), gloss, topic, frames)

    def __call__(self, doc: Doc) -> Iterator[Span]:
        lemmas = list(map(lemma_of, doc))
        for start in range(0, len(doc), CONTEXT_WORDS):
            context = stems(lemmas[max(0, start - CONTEXT_WORDS) : start + 2 * CONTEXT_WORDS])
            for token in doc[start : start + CONTEXT_WORDS]:
                if token.ent_type_ == "PERSON":
                    continue
                parts = PARTS_OF_SPEECH.get(token.tag_[:2], "")
                for pos, lemma in product(parts, (lemmas[token.i], token.lower_)):
                    if senses := self.wordnet.senses(lemma, pos):
                        best = self._choose(token, pos, senses, context)
                        label = f"{lemma}-{pos}.{best.number}"
                        yield Span(doc, token.i, token.i + 1, label, kb_id=best.key)
                        break

    def _choose(self, token: Token, pos: str, senses: list[Sense], context: set[str]) -> Sense:
        deps, lemma = [child.dep_ for child in token.children], lemma_of(token)
        if len(senses) == 1 or lemma == "be" or token.dep_ in AUXILIARIES:
            key = next(filter(None, map(SENSES_OF_BE.get, deps)), None)
            return next((sense for sense in senses if sense.key == key), senses[0])
        is_passive = "auxpass" in deps or (token.tag_ == "VBN" and "aux" not in deps)
        is_transitive = is_passive or "dobj" in deps
        neighbours = stems(map(lemma_of, [token.head, *two_levels_below(token)])) - stems([lemma])
        context = context - stems([lemma])

        def score(sense: Sense) -> float:
            words, gloss, topic, frames = self._signature(pos, sense.offset)
            fitting = frames & TRANSITIVE_FRAMES if is_transitive else frames - TRANSITIVE_FRAMES
            return (
                math.log(sense.frequency + 1)
                + TOPIC_WEIGHT * len(topic & context) / math.sqrt(len(topic) + 20)
                + GLOSS_WEIGHT * len(gloss & context) / math.sqrt(len(gloss) + 5)
                + NEIGHBOUR_WEIGHT * len(gloss & neighbours)
                + FRAME_WEIGHT * bool(fitting)
                + FORM_WEIGHT * (pos == "v" and token.lower_ != lemma and token.lower_ in words)
            )

        return max(senses, key=score)
