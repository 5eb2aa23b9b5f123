"""The `odrte` pipeline component."""

import random
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from spacy.language import Language
from spacy.tokens import Doc
from spacy.training import Example
from spacy.vocab import Vocab
from thinc.api import Model

from ...bridge.features import listeners_in
from ...data.triples import span_at, store_rows
from ...errors import UserError
from ...networks.tables.network import Gold
from ...text.windows import Window, cut_windows, group_windows
from ...text.words import Words
from ..base import Extractor
from ..entities import read_entities, write_entities
from . import model as tables
from .examples import Annotation, gold_tensors, report_unlearnable, window_needed
from .predictions import Prediction, Vertex, collect, vertices_of
from .run_ons import run_together


class TripleExtractor(Extractor):
    format_version = 2
    links_mentions = False

    def __init__(
        self,
        vocab: Vocab,
        model: Model,
        name: str = "odrte",
        *,
        restrict_to: str | None,
        window_sentences: int | None,
        run_on_share: float,
        **settings: Any,
    ) -> None:
        super().__init__(vocab, model, name, **settings)
        if window_sentences is not None and window_sentences < 1:
            raise UserError("window_sentences must be positive.")
        self.restrict_to = restrict_to
        self.window_sentences = window_sentences
        self.run_on_share = run_on_share

    def initialize(
        self,
        get_examples: Callable[[], Iterable[Example]],
        *,
        nlp: Language | None = None,
        labels: list[str] | None = None,
    ) -> None:
        """Take the relations, the entity types and the reach of windows from the examples."""
        annotations = list(map(Annotation.of, self._annotated(get_examples)))
        self._take_labels(
            labels,
            {triple.relation for each in annotations for triple in each.triples},
            {label for each in annotations for _, _, label in each.entities},
        )
        self.cfg["window"] = window_needed(annotations)
        report_unlearnable(annotations, self._cut)
        sample = [Doc(self.vocab, words=["A", "sample", "."])]
        tables.initialize(
            self.model, sample, relation_count=len(self.labels), type_count=len(self.entity_labels)
        )
        distinct = dict(enumerate({each.words.doc.text: each for each in annotations}.values()))
        if texts := [Window(each.words, i, 0, len(each.words)) for i, each in distinct.items()]:
            tables.adapt(self.model, texts, self._gold(texts, distinct))

    def _gold(self, group: Sequence[Window], annotations: dict[int, Annotation]) -> Gold:
        return gold_tensors(group, annotations, self.labels, self.entity_labels)

    def _cut(self, words: Words, doc_index: int = 0) -> list[Window]:
        sentences = self.window_sentences or self.cfg["window"]["sentences"]
        return cut_windows(words, doc_index, size=self._size, sentences=sentences)

    def predict(self, docs: Iterable[Doc]) -> list[Prediction]:
        search = self._search(list(docs), self.threshold, wants_vertices=False)
        return collect(self._hits(search), search, self.labels, self.entity_labels)

    def vertices(self, doc: Doc, threshold: float) -> list[Vertex]:
        """The cells of each relation's table that score above `threshold`, to explain a result."""
        return vertices_of(
            self._hits(self._search([doc], threshold, wants_vertices=True)), self.labels
        )

    def _search(self, docs: list[Doc], threshold: float, *, wants_vertices: bool) -> tables.Search:
        _ = self.network
        words = [Words(doc) for doc in docs]
        windows = (w for index, each in enumerate(words) for w in self._cut(each, index))
        source = self.restrict_to
        given = None if source is None else [read_entities(each, source) for each in words]
        groups = group_windows(windows, self._budget)
        threshold = self._uncalibrated(threshold)
        wants_entities = self.entities_to is not None and not wants_vertices
        return tables.Search(docs, groups, threshold, given, wants_entities, wants_vertices)

    def _hits(self, search: tables.Search) -> list[tables.Hit]:
        """An entity keeps its own score, since the calibration is fitted to triples."""
        hits = self.model.predict(search)
        if not self.calibration:
            return hits
        chances = self.calibration.probabilities([hit.score for hit in hits])
        pairs = zip(hits, chances, strict=True)
        return [
            hit if hit.relation is None else hit._replace(score=chance) for hit, chance in pairs
        ]

    def set_annotations(self, docs: Iterable[Doc], scores: list[Prediction]) -> None:
        for doc, (rows, entities) in zip(docs, scores, strict=True):
            store_rows(doc, rows)
            if self.entities_to is not None:
                write_entities(doc, [span_at(doc, *each) for each in entities], self.entities_to)

    def _learn(self, examples: list[Example], annotated: Mapping[int, Example]) -> float:
        annotations = {index: Annotation.of(example) for index, example in annotated.items()}
        # A listener has vectors for just the documents that its upstream saw.
        if not listeners_in(self.model) and random.random() < self.run_on_share:
            annotations = dict(enumerate(run_together(list(annotations.values()), self._size)))
        windows = (w for index, each in annotations.items() for w in self._cut(each.words, index))
        return tables.learn(
            self.model,
            [example.predicted for example in examples],
            group_windows(windows, self._budget),
            lambda group: self._gold(group, annotations),
            len(annotated),
        )
