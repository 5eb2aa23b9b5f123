"""The `ontonotes` component, which adds OntoNotes-style annotation layers to English text."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, pairwise
from typing import Any, cast

import numpy
from spacy.attrs import DEP, HEAD, LEMMA, MORPH, POS, SENT_START, TAG
from spacy.tokens import Doc, Span
from spacy.training import minibatch_by_words
from spacy.util import minibatch
from spacy.vocab import Vocab
from thinc.api import get_current_ops

from ..bridge.devices import current_device, on_device
from ..data.clusters import COREF_KEY, read_clusters, write_clusters
from ..data.layers import CONSTITUENTS, ROLES, SENSES, set_propositions
from ..errors import UserError
from ..text.sentences import break_starts
from ..text.words import Words
from . import resources
from .chains import chains_of
from .phrases import phrases_of
from .roles import propositions_of

LAYERS = "names", "tree", "coreference", "roles", "senses"
SYNTAX = {"TAG": [TAG], "POS": [POS], "MORPH": [MORPH], "LEMMA": [LEMMA], "DEP": [HEAD, DEP]}
# spaCy's parser needs about a gigabyte for each 20,000 words that it reads at once.
MAX_PARSED_TOKENS = 5000


class Annotator:
    """Tags and parses a document if needed, and then derives the layers that it lacks."""

    def __init__(self, *, pipeline: str | None, layers: Sequence[str]) -> None:
        if unknown := set(layers) - set(LAYERS):
            raise UserError(f"There is no layer {min(unknown)!r}. Choose from {', '.join(LAYERS)}.")
        self.pipeline, self.layers = pipeline, layers
        self.ops, self.device = get_current_ops(), current_device()

    def __call__(self, doc: Doc) -> Doc:
        return next(self.pipe([doc]))

    def pipe(self, docs: Iterable[Doc], batch_size: int = 64) -> Iterator[Doc]:
        for batch in minibatch(docs, batch_size):
            with on_device(self.ops, self.device):
                self._parse([doc for doc in batch if self._lacks_syntax(doc)])
            yield from map(self._annotate, batch)

    def _lacks_syntax(self, doc: Doc) -> bool:
        needed = ["TAG", "POS", "LEMMA", "DEP"] + ["ENT_IOB"] * ("names" in self.layers)
        return len(doc) > 0 and not all(map(doc.has_annotation, needed))

    def _parse(self, docs: list[Doc]) -> None:
        """Run a trained pipeline on copies of the documents, and copy its annotations back."""
        if not docs:
            return
        nlp = resources.load_pipeline(self.pipeline or resources.find_pipeline(), self.device)
        copies = [list(_copy_in_parts(doc, nlp.vocab)) for doc in docs]
        for group in minibatch_by_words(chain.from_iterable(copies), MAX_PARSED_TOKENS):
            for part in nlp.pipe(group):
                part.tensor = numpy.zeros(0, "float32")  # frees most of the part's memory
        for doc, parts in zip(docs, copies, strict=True):
            parsed = Doc.from_docs(parts, ensure_whitespace=False)
            _copy_syntax(parsed, doc)
            if "names" in self.layers and not doc.has_annotation("ENT_IOB"):
                doc.set_ents([Span(doc, name.start, name.end, name.label_) for name in parsed.ents])

    def _annotate(self, doc: Doc) -> Doc:
        if "tree" in self.layers and CONSTITUENTS not in doc.spans:
            phrases = (phrase for sentence in doc.sents for phrase in phrases_of(sentence))
            doc.spans[CONSTITUENTS] = [Span(doc, *phrase) for phrase in phrases]
        if "coreference" in self.layers and read_clusters(doc, COREF_KEY) is None:
            chains = [[(m.start_char, m.end_char, "") for m in spans] for spans in chains_of(doc)]
            write_clusters(doc, chains, COREF_KEY)
        if "roles" in self.layers and ROLES not in doc.spans:
            set_propositions(doc, propositions_of(doc, resources.load_frames(resources.home())))
        if "senses" in self.layers and SENSES not in doc.spans:
            doc.spans[SENSES] = list(resources.load_senses(resources.find_wordnet())(doc))
        return doc


def _copy_in_parts(doc: Doc, vocab: Vocab) -> Iterator[Doc]:
    """Copy the tokens into parts that fit the parser, cutting between sentences if possible."""
    words = Words(doc)
    starts = [{1: True, 0: None}.get(value, False) for value in doc.to_array(SENT_START).tolist()]
    for token in break_starts(doc):  # paragraphs and list items, which the parser would miss
        starts[token] = True
    cuts = [0]
    while len(doc) - cuts[-1] > MAX_PARSED_TOKENS:
        limit = cuts[-1] + MAX_PARSED_TOKENS
        edge = words.sentence_edges[words.sentence_of(bisect_right(words.tokens, limit) - 1)]
        token = words.tokens[edge] if edge < len(words) else limit
        cuts.append(token if cuts[-1] < token <= limit else limit)
    for start, end in pairwise([*cuts, len(doc)]):
        tokens = doc[start:end]
        texts, spaces = [t.text for t in tokens], [bool(t.whitespace_) for t in tokens]
        yield Doc(vocab, texts, spaces, sent_starts=[True, *starts[start + 1 : end]])


def _copy_syntax(parsed: Doc, doc: Doc) -> None:
    for token in parsed:
        for string in (token.tag_, token.lemma_, token.dep_):
            doc.vocab.strings.add(string)
        doc.vocab.morphology.add(str(token.morph))
    missing = [
        attr for name, attrs in SYNTAX.items() if not doc.has_annotation(name) for attr in attrs
    ]
    if missing:
        doc.from_array(missing, cast(Any, parsed.to_array(missing)))
