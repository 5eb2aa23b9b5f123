"""The `odrte` pipeline component."""

import random
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import torch
from spacy.tokens import Doc
from spacy.vocab import Vocab
from thinc.api import Model
from torch import Tensor

from ...bridge.features import listeners_in, run_in_torch, word_vectors
from ...bridge.shim import shim_of
from ...data.triples import Place, Row
from ...errors import UserError
from ...networks.tables import overlaps
from ...networks.tables.lexicon import Lexicon
from ...networks.tables.migration import FORMAT
from ...networks.tables.tensors import Batch, Boxes, vertices_of
from ...text.windows import Window, cut_windows
from ...text.words import Words
from ..annotation import Annotation, window_for_triples
from ..base import Extractor, Group, Known, Prediction
from ..entities import KnownEntities
from .augmentation import restyle, run_together
from .tensors import batch_of, by_window, gold_of

# The threshold is tuned for triples, and is often too low for an entity that stands alone.
MIN_ENTITY_PROBABILITY = 0.5
# `vertices` shows the cells of every span that is at least this likely to be an entity.
MIN_SHOWN_PROBABILITY = 0.01


class Output(NamedTuple):
    triples: Boxes
    entities: Tensor  # [entities, 2]: the heads, the tails and any others that are wanted
    types: Tensor  # [entities]


class WindowResult(NamedTuple):
    """What one window found, with words counted from the start of the document."""

    window: Window
    triples: list[tuple[list[int], int, float]]  # a box, its relation and its score
    entities: list[tuple[list[int], int]]  # a first and last word, and their type


class Vertex(NamedTuple):
    relation: str
    kind: int  # UL, UR, LL or LR, from 0
    row: int  # a token of the document
    column: int
    score: float


class TripleExtractor(Extractor):
    """Finds triples within a sentence or two, from a vertex table for each relation."""

    format_version = FORMAT
    entity_setting = "restrict_to"

    def __init__(
        self,
        vocab: Vocab,
        model: Model,
        name: str = "odrte",
        *,
        restrict_to: str | None,
        window_sentences: int | None,
        run_on_share: float,
        restyle_share: float,
        **settings: Any,
    ) -> None:
        super().__init__(vocab, model, name, **settings)
        if window_sentences is not None and window_sentences < 1:
            raise UserError("window_sentences must be positive.")
        self.restrict_to = restrict_to
        self.window_sentences = window_sentences
        self.run_on_share = run_on_share
        self.restyle_share = restyle_share

    def cut(self, words: Words, doc_index: int = 0) -> list[Window]:
        size = self.window_size or self.cfg["window"]["size"]
        sentences = self.window_sentences or self.cfg["window"]["sentences"]
        return cut_windows(words, doc_index, size=size, sentences=sentences)

    def prepare(
        self, docs: list[Doc], groups: list[Group], known: Known, *, is_train: bool
    ) -> Iterator[Batch]:
        vectors = word_vectors(self.model.get_ref("tok2vec"), docs, groups, is_train=is_train)
        for group, words in zip(groups, vectors, strict=False):
            yield batch_of(group, words, known, by_norm=not self.network.is_legacy)

    def forward(self, batch: Batch, threshold: float) -> Output:
        with shim_of(self.model).running(is_train=False) as network:
            triples, candidates = network(batch, threshold)
            entities = triples.boxes.reshape(-1, 2)
            if self.entities_to is not None and candidates is not None:
                likely = candidates.spans[candidates.probabilities > MIN_ENTITY_PROBABILITY]
                entities = torch.cat(
                    [entities, likely if batch.entities is None else batch.entities]
                )
            return Output(triples, entities, network.types(batch.vectors, entities))

    def decode(self, group: Group, output: Output) -> Iterator[WindowResult]:
        triples = by_window(group, *output.triples)
        return map(WindowResult, group, triples, by_window(group, output.entities, output.types))

    def merge(self, results: list[WindowResult], known: KnownEntities | None) -> Prediction:
        """Take each triple and entity from the window in which it has the most context."""
        type_names, relations = [*self.entity_labels, ""], self.labels  # NO_TYPE is the last index
        # Entities that the user gave keep their own labels.
        given = {m[:2]: m.place[2] for m in reversed(known.mentions)} if known else {}
        rows, entities = [], dict[tuple[int, int], Place]()
        for window, triples, typed_spans in results:
            starts, ends, places = window.words.start_chars, window.words.end_chars, {}
            for (first, last), type_id in typed_spans:
                label = given.get((first, last)) or type_names[type_id]
                places[first, last] = starts[first], ends[last], label
                if window.has_max_context(first, last):
                    entities.setdefault((first, last), places[first, last])
            for box, relation, score in triples:
                if window.has_max_context(min(box), max(box)):
                    head, tail = (
                        entities.setdefault(span, places[span])
                        for span in ((box[0], box[1]), (box[2], box[3]))
                    )
                    rows.append(Row.between(head, relations[relation], tail, score))
        return Prediction(rows, sorted(entities.values()))

    def vertices(self, doc: Doc, threshold: float) -> list[Vertex]:
        """Return the vertices in the relations' tables that score above `threshold`.

        A score is the sigmoid of that cell's own logit, before any calibration.
        """
        self.require_weights()
        words = Words(doc)
        found: list[tuple[Window, list[tuple]]] = []
        groups = self.groups({0: words})
        with self.on_device():
            batches = self.prepare([doc], groups, self.known_entities([words]), is_train=False)
            for group, batch in zip(groups, batches, strict=False):
                with shim_of(self.model).running(is_train=False) as network:
                    vertices = _find_vertices(network, batch, threshold)
                found += zip(group, by_window(group, *vertices), strict=True)
        return [
            Vertex(
                self.labels[label // 4], label % 4, words.tokens[row], words.tokens[column], score
            )
            for window, cells in found
            for (row, _, column, _), label, score in cells
            if window.has_max_context(min(row, column), max(row, column))
        ]

    def choose_window(self, annotations: list[Annotation]) -> dict[str, int]:
        return window_for_triples(annotations)

    def build_network(self, annotations: list[Annotation], counts: dict[str, int]) -> None:
        tok2vec, shim = self.model.get_ref("tok2vec"), shim_of(self.model)
        sample = [Doc(self.vocab, words=["A", "sample", "."])]
        tok2vec.initialize(X=sample)
        # Not every tok2vec layer declares its width.
        width = tok2vec.predict(sample)[0].shape[1]
        spec, lexicon = self._fit_settings(annotations)
        shim.set_module({"format": FORMAT, "input_width": width} | counts | spec)
        if lexicon is not None:
            self.network.entities.lexicon.load_state_dict(lexicon.state_dict())

    def _fit_settings(self, annotations: list[Annotation]) -> tuple[dict[str, Any], Lexicon | None]:
        """Return the network's settings that the training texts decide, and their lexicon."""
        distinct = dict(enumerate({each.words.doc.text: each for each in annotations}.values()))
        texts = [Window(each.words, i, 0, len(each.words)) for i, each in distinct.items()]
        if not texts or not self.model.attrs["has_entity_table"]:
            return {}, None
        known = {i: annotation.entities for i, annotation in distinct.items()}
        batch = batch_of(texts, torch.empty(0), known, by_norm=True)
        gold = gold_of(texts, distinct, self.relation_ids, {}, batch.lengths.device)
        lexicon = None
        if self.model.attrs["lexicon"] and batch.entities is not None and len(batch.entities):
            lexicon = Lexicon.count(batch.hashes, batch.lengths, batch.entities)
        return {
            "lexicon_size": 0 if lexicon is None else len(lexicon.keys),
            "reads_joins": bool(batch.joins.any()),
            "suppression": overlaps.suppression_for(gold, len(batch.hashes)),
        }, lexicon

    def losses(self, docs: list[Doc], annotations: Mapping[int, Annotation]) -> Iterator[Tensor]:
        tok2vec = self.model.get_ref("tok2vec")
        if not listeners_in(tok2vec):
            varied = list(annotations.values())
            if random.random() < self.run_on_share:
                varied = run_together(varied, self.window_size or self.cfg["window"]["size"])
            varied = [restyle(annotation, self.restyle_share) for annotation in varied]
            yield from super().losses(docs, dict(enumerate(varied)))
        # A listener has vectors only for the texts as they are. Its upstream waits for exactly one
        # gradient from it, even if that is zero.
        elif losses := list(super().losses(docs, annotations)):
            yield torch.stack(losses).sum()
        elif any(map(len, docs)):
            yield 0 * run_in_torch(tok2vec, docs, is_train=True).sum()

    def loss(self, batch: Batch, group: Group, annotations: Mapping[int, Annotation]) -> Tensor:
        gold = gold_of(group, annotations, self.relation_ids, self.type_ids, batch.lengths.device)
        with shim_of(self.model).running(is_train=True) as network:
            return network.loss(batch, gold)


def _find_vertices(network: Any, batch: Batch, threshold: float) -> Boxes:
    if not network.is_legacy:
        candidates = network.find_candidates(batch, MIN_SHOWN_PROBABILITY)
        return network.find_vertices(batch, candidates, threshold)
    # This network has no score for a cell by itself, so each vertex shows that of its box.
    (boxes, relations, scores), _ = network(batch, threshold)
    labels = 4 * relations[:, None] + torch.arange(4, device=boxes.device)
    cells = vertices_of(boxes).flatten(0, 1).repeat_interleave(2, dim=1)
    return Boxes(cells, labels.flatten(), scores.repeat_interleave(4))
