"""The `docre` pipeline component."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import torch
from spacy.language import Language
from spacy.tokens import Doc
from spacy.training import Example
from spacy.vocab import Vocab
from thinc.api import Model

from ...data.triples import span_at, store_rows
from ...errors import UserError
from ...networks.documents.network import NO_TYPE
from ...text.windows import Groups, Window, cut_passages, group_windows
from ...text.words import Words
from ..alignment import relation_id
from ..base import Extractor
from ..entities import write_entities
from . import model as networks
from .entities import label_of, read_given
from .examples import Annotation, describe_mentions, report_unlearnable, window_needed
from .passage import Names
from .predictions import Prediction, merge


class DocumentExtractor(Extractor):
    format_version = 1
    links_mentions = True

    def __init__(
        self,
        vocab: Vocab,
        model: Model,
        name: str = "docre",
        *,
        entities_from: str | None,
        **settings: Any,
    ) -> None:
        super().__init__(vocab, model, name, **settings)
        self.entities_from = entities_from

    def initialize(
        self,
        get_examples: Callable[[], Iterable[Example]],
        *,
        nlp: Language | None = None,
        labels: list[str] | None = None,
    ) -> None:
        """Take the relations, the entity types and the size of windows from the examples."""
        annotations = list(map(Annotation.of, self._annotated(get_examples)))
        self._take_labels(
            labels,
            {fact.relation for each in annotations for fact in each.facts},
            {mention.place[2] for each in annotations for mention in each.entities.mentions},
        )
        self.cfg["window"] = window_needed(annotations)
        report_unlearnable(annotations, (self._cut(each.words) for each in annotations))
        counts = {"relation_count": len(self.labels), "type_count": len(self.entity_labels)}
        networks.initialize(self.model, counts | describe_mentions(annotations))
        self._adapt(annotations)

    def _adapt(self, annotations: Sequence[Annotation]) -> None:
        names, rows, pair_count = self._names, [], 0
        for each in annotations:
            entities, _ = each.entities.within(Window(each.words, 0, 0, len(each.words)))
            types = {own[0].cluster: names.types.get(label_of(own), NO_TYPE) for own in entities}
            pair_count += len(entities) ** 2
            rows += [
                (types[head], types[tail], relation_id(names.relations, relation))
                for head, tail, relation, _ in each.facts
            ]
        facts = torch.tensor(rows, dtype=torch.long, device=self.network.allowed.device)
        self.network.initialize_from_facts(facts.view(-1, 3), pair_count)

    @property
    def _names(self) -> Names:
        lists = self.labels, self.entity_labels
        return Names(*({name: i for i, name in enumerate(names)} for names in lists))

    def _cut(self, words: Words, doc_index: int = 0) -> list[Window]:
        return cut_passages(words, doc_index, size=self._size)

    def _groups(self, texts: Iterable[tuple[int, Words]]) -> Groups:
        windows = (window for index, words in texts for window in self._cut(words, index))
        return group_windows(windows, self._budget)

    def predict(self, docs: Iterable[Doc]) -> list[Prediction]:
        finds_entities, texts = self.network.finder is not None, list(map(Words, docs))
        given = [read_given(words, self.entities_from) for words in texts]
        if not finds_entities and any(
            own is None and len(w) for own, w in zip(given, texts, strict=True)
        ):
            raise UserError(
                "This docre model was trained with finds_entities = false, so each text needs its "
                "entities: clusters in the record, or doc.ents or span groups on the Doc. The "
                "document preset reads raw text."
            )
        threshold = self._uncalibrated(self.threshold)
        search = networks.Search(self._groups(enumerate(texts)), self._names, threshold, given)
        readings: list[list[networks.Reading]] = [[] for _ in texts]
        for reading in self.model.predict(search):
            readings[reading.window.doc_index].append(reading)
        return [
            self._calibrated(merge(*pair, self.labels))
            for pair in zip(readings, given, strict=True)
        ]

    def _calibrated(self, prediction: Prediction) -> Prediction:
        if not self.calibration:
            return prediction
        chances = self.calibration.probabilities([row.score or 0.0 for row in prediction.rows])
        pairs = zip(prediction.rows, chances, strict=True)
        return prediction._replace(rows=[row._replace(score=chance) for row, chance in pairs])

    def set_annotations(self, docs: Iterable[Doc], scores: list[Prediction]) -> None:
        for doc, (rows, clusters) in zip(docs, scores, strict=True):
            store_rows(doc, rows, clusters=clusters)
            if self.entities_to is not None:
                places = sorted({place for cluster in clusters for place in cluster})
                write_entities(doc, [span_at(doc, *place) for place in places], self.entities_to)

    def _learn(self, examples: list[Example], annotated: Mapping[int, Example]) -> float:
        annotations = {index: Annotation.of(example) for index, example in annotated.items()}
        groups = self._groups((index, each.words) for index, each in annotations.items())
        return networks.learn(self.model, groups, self._names, annotations)
