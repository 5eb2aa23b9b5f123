"""The `odrte` pipeline component."""

import logging
from collections.abc import Callable, Iterable
from itertools import chain
from typing import Any

import numpy
from spacy.language import Language
from spacy.pipeline import TrainablePipe
from spacy.tokens import Doc
from spacy.training import Example, validate_examples, validate_get_examples
from spacy.vocab import Vocab
from thinc.api import Model, Optimizer, set_dropout_rate

from ..errors import UserError
from ..runtime.windows import Window, Words, cut_windows, group_windows
from ..triples import Row, has_triple_annotation, store_rows
from . import model as tables
from .examples import Annotation, gold_tensors

logger = logging.getLogger("spacy_odrte")

FORMAT_VERSION = 1
# Windows hold as many sentences as this share of the training triples needs.
SENTENCE_COVERAGE = 0.99
LOST_TRIPLES = (
    "None of the training examples is annotated with triples. Set example.reference._.triples, "
    "to [] for a text without any. Triples are lost by a DocBin without store_user_data=True, by "
    "Doc.from_docs and Span.as_doc, and by a corpus reader's max_length, gold_preproc or augmenter."
)


class TripleExtractor(TrainablePipe):
    """Sets `Doc._.triples`.

    `cfg` holds only what training decides. A saved `cfg` overrides the config, so settings that
    users change when loading, such as the threshold, are plain attributes.
    """

    def __init__(
        self,
        vocab: Vocab,
        model: Model,
        name: str = "odrte",
        *,
        threshold: float,
        window_size: int,
        window_sentences: int | None,
        work_budget: int,
        scorer: Callable | None,
    ) -> None:
        if not 0 <= threshold <= 1:
            raise UserError(f"The threshold must be from 0 to 1, not {threshold}.")
        if window_size < 2 or work_budget < 1 or (window_sentences or 0) < 0:
            raise UserError("window_size, window_sentences and work_budget must be positive.")
        self.vocab = vocab
        self.model = model
        self.name = name
        self.threshold = threshold
        self.window_size = window_size
        self.window_sentences = window_sentences
        self.work_budget = work_budget
        self.scorer = scorer
        self.cfg: dict[str, Any] = {
            "format": FORMAT_VERSION,
            "labels": [],
            "entity_labels": [],
            "sentences": 1,
        }
        self._has_seen_annotation = False

    @property
    def labels(self) -> tuple[str, ...]:
        """The relations."""
        return tuple(self.cfg["labels"])

    @property
    def entity_labels(self) -> tuple[str, ...]:
        return tuple(self.cfg["entity_labels"])

    @property
    def label_data(self) -> list[str]:
        return list(self.labels)

    def add_label(self, label: str) -> int:
        if not isinstance(label, str) or not label:
            raise UserError(f"A relation's label must be a name, not {label!r}.")
        if label in self.cfg["labels"]:
            return 0
        if tables.has_network(self.model):
            raise UserError(
                f"Cannot add the relation {label!r} to an initialized component. "
                "Train a new one on data with all the relations."
            )
        self._add_labels([label])
        return 1

    def _add_labels(self, labels: Iterable[str]) -> None:
        self.cfg["labels"] = list(dict.fromkeys([*self.labels, *labels]))

    def initialize(
        self,
        get_examples: Callable[[], Iterable[Example]],
        *,
        nlp: Language | None = None,
        labels: list[str] | None = None,
    ) -> None:
        """Take the relations, the entity types and the reach of windows from the examples."""
        validate_get_examples(get_examples, "TripleExtractor.initialize")
        examples = list(get_examples())
        annotations = [Annotation.of(eg) for eg in examples if has_triple_annotation(eg.reference)]
        self._has_seen_annotation = bool(annotations)
        seen = sorted({triple.relation for each in annotations for triple in each.triples})
        self._add_labels(seen if labels is None else labels)
        if not self.labels:
            raise UserError(
                "The training examples hold no triple whose head and tail are words of its text, "
                "so there is no relation to learn."
                if annotations
                else LOST_TRIPLES
            )
        types = {label for each in annotations for _, _, label in each.entities if label}
        self.cfg["entity_labels"] = sorted(types)
        reaches = [
            each.words.sentence_of(triple.last) - each.words.sentence_of(triple.first) + 1
            for each in annotations
            for triple in each.triples
        ]
        self.cfg["sentences"] = int(
            numpy.quantile(reaches or [1], SENTENCE_COVERAGE, method="higher")
        )
        if annotations:
            self._report_unlearnable(annotations, len(examples))
        sample = [Doc(self.vocab, words=["A", "sample", "."])]
        tables.initialize(
            self.model, sample, relation_count=len(self.labels), type_count=len(types)
        )

    def _report_unlearnable(self, annotations: list[Annotation], example_count: int) -> None:
        if skipped := example_count - len(annotations):
            logger.warning(
                "%d of %d texts are not annotated, and are skipped.", skipped, example_count
            )
        unaligned = [strings for each in annotations for strings in each.unaligned]
        too_far = []
        for each in annotations:
            within = chain.from_iterable(map(each.triples_in, self._cut(each.words, 0)))
            too_far += [each.strings(triple) for triple in sorted({*each.triples} - {*within})]
        total = len(unaligned) + sum(len(each.triples) for each in annotations)
        for triples, reason in (
            (unaligned, "an entity is missing from the text, or begins or ends inside a token"),
            (too_far, "head and tail share no window; see window_size and window_sentences"),
        ):
            if triples:
                message = "%d of %d training triples cannot be learned, such as %s: %s."
                logger.warning(message, len(triples), total, triples[0], reason)

    def _cut(self, words: Words, doc_index: int) -> list[Window]:
        sentences = self.window_sentences or self.cfg["sentences"]
        return cut_windows(words, doc_index, size=self.window_size, sentences=sentences)

    def predict(self, docs: Iterable[Doc]) -> list[list[Row]]:
        if self.cfg["format"] > FORMAT_VERSION:
            raise UserError("This pipeline was saved by a newer spacy-odrte. Upgrade the package.")
        tables.network_of(self.model)  # fails clearly if there are no weights
        docs = list(docs)
        windows = (w for index, doc in enumerate(docs) for w in self._cut(Words(doc), index))
        search = tables.Search(docs, group_windows(windows, self.work_budget), self.threshold)
        relations, types = self.labels, (*self.entity_labels, "")
        found: list[dict[tuple, Row]] = [{} for _ in docs]
        for window, box, relation, head_type, tail_type, score in self.model.predict(search):
            if window.sees_best(min(box), max(box)):
                starts, ends = window.words.start_chars, window.words.end_chars
                key = (
                    starts[box[0]],
                    starts[box[2]],
                    ends[box[1]],
                    ends[box[3]],
                    relations[relation],
                )
                found[window.doc_index][key] = Row(*key, types[head_type], types[tail_type], score)
        return [list(rows.values()) for rows in found]

    def set_annotations(self, docs: Iterable[Doc], scores: list[list[Row]]) -> None:
        for doc, rows in zip(docs, scores, strict=True):
            store_rows(doc, rows)

    def update(
        self,
        examples: Iterable[Example],
        *,
        drop: float = 0.0,
        sgd: Optimizer | None = None,
        losses: dict[str, float] | None = None,
    ) -> dict[str, float]:
        """Examples that were never annotated are passed over; they are not negatives."""
        losses = {} if losses is None else losses
        losses.setdefault(self.name, 0.0)
        examples = list(examples)
        validate_examples(examples, "TripleExtractor.update")
        tables.network_of(self.model)
        annotations = {
            index: Annotation.of(example)
            for index, example in enumerate(examples)
            if has_triple_annotation(example.reference)
        }
        self._has_seen_annotation |= bool(annotations)
        if examples and not self._has_seen_annotation:
            raise UserError(LOST_TRIPLES)
        windows = (w for index, each in annotations.items() for w in self._cut(each.words, index))
        ids = [
            {name: i for i, name in enumerate(names)} for names in (self.labels, self.entity_labels)
        ]
        set_dropout_rate(self.model, drop)
        losses[self.name] += tables.learn(
            self.model,
            [example.predicted for example in examples],
            list(group_windows(windows, self.work_budget)),
            lambda group: gold_tensors(group, annotations, *ids),
        )
        if sgd not in (None, False):
            self.finish_update(sgd)
        return losses
