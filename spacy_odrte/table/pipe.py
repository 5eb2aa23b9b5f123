"""The `odrte` pipeline component."""

import random
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, Self

from spacy.language import Language
from spacy.pipeline import TrainablePipe
from spacy.tokens import Doc
from spacy.training import Example, validate_examples, validate_get_examples
from spacy.vocab import Vocab
from thinc.api import Model, Optimizer, set_dropout_rate

from ..errors import UserError, logger
from ..runtime.features import listeners_in
from ..runtime.storage import load_model, save_model
from ..runtime.windows import Window, cut_windows, group_windows
from ..runtime.words import Words
from ..scoring.calibration import Calibration
from ..triples import has_triple_annotation, span_at, store_rows
from . import model as tables
from .entities import read_entities, write_entities
from .examples import Annotation, gold_tensors, report_unlearnable, window_needed
from .network import Gold
from .predictions import Prediction, Vertex, collect, vertices_of
from .run_ons import run_together

FORMAT_VERSION = 2
# A CPU is fastest on what fits its cache, but a GPU needs more at once to be kept busy.
GPU_BUDGET_FACTOR = 4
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
        restrict_to: str | None,
        entities_to: str | None,
        window_size: int | None,
        window_sentences: int | None,
        work_budget: int,
        run_on_share: float,
        scorer: Callable | None,
    ) -> None:
        if not 0 <= threshold <= 1:
            raise UserError(f"The threshold must be from 0 to 1, not {threshold}.")
        if any(n is not None and n < 1 for n in (window_size, window_sentences, work_budget)):
            raise UserError("window_size, window_sentences and work_budget must be positive.")
        self.vocab = vocab
        self.model = model
        self.name = name
        self.threshold = threshold
        self.restrict_to = restrict_to
        self.entities_to = entities_to
        self.window_size = window_size
        self.window_sentences = window_sentences
        self.work_budget = work_budget
        self.run_on_share = run_on_share
        self.scorer = scorer
        self.cfg: dict[str, Any] = {
            "format": FORMAT_VERSION,
            "labels": [],
            "entity_labels": [],
            "window": window_needed([]),
            "calibration": None,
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
    def calibration(self) -> Calibration | None:
        """What turns the network's scores into those of triples. None leaves them as they are."""
        return self.cfg["calibration"] and Calibration(*self.cfg["calibration"])

    @calibration.setter
    def calibration(self, calibration: Calibration | None) -> None:
        self.cfg["calibration"] = calibration and list(calibration)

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
        self.cfg["window"] = window_needed(annotations)
        self.calibration = None
        if annotations and (skipped := len(examples) - len(annotations)):
            message = "%d of %d texts are not annotated, and are skipped."
            logger.warning(message, skipped, len(examples))
        report_unlearnable(annotations, self._cut)
        sample = [Doc(self.vocab, words=["A", "sample", "."])]
        tables.initialize(
            self.model, sample, relation_count=len(self.labels), type_count=len(types)
        )
        distinct = dict(enumerate({each.words.doc.text: each for each in annotations}.values()))
        if texts := [Window(each.words, i, 0, len(each.words)) for i, each in distinct.items()]:
            tables.adapt(self.model, texts, self._gold(texts, distinct))

    def _gold(self, group: Sequence[Window], annotations: dict[int, Annotation]) -> Gold:
        return gold_tensors(group, annotations, self.labels, self.entity_labels)

    @property
    def _size(self) -> int:
        return self.window_size or self.cfg["window"]["size"]

    @property
    def _budget(self) -> int:
        return self.work_budget * (GPU_BUDGET_FACTOR if self.model.ops.device_type == "gpu" else 1)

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
        tables.network_of(self.model)  # fails clearly if there are no weights
        words = [Words(doc) for doc in docs]
        windows = (w for index, each in enumerate(words) for w in self._cut(each, index))
        source = self.restrict_to
        given = None if source is None else [read_entities(each, source) for each in words]
        groups = group_windows(windows, self._budget)
        threshold = self.calibration.score_at(threshold) if self.calibration else threshold
        wants_entities = self.entities_to is not None and not wants_vertices
        return tables.Search(docs, groups, threshold, given, wants_entities, wants_vertices)

    def _hits(self, search: tables.Search) -> list[tables.Hit]:
        """An entity keeps its own score, since the calibration is fitted to triples."""
        hits = self.model.predict(search)
        if not self.calibration:
            return hits
        chances = self.calibration.chances([hit.score for hit in hits])
        pairs = zip(hits, chances, strict=True)
        return [
            hit if hit.relation is None else hit._replace(score=chance) for hit, chance in pairs
        ]

    def set_annotations(self, docs: Iterable[Doc], scores: list[Prediction]) -> None:
        for doc, (rows, entities) in zip(docs, scores, strict=True):
            store_rows(doc, rows)
            if self.entities_to is not None:
                write_entities(doc, [span_at(doc, *each) for each in entities], self.entities_to)

    def to_disk(self, path: str | Path, *, exclude: Iterable[str] = ()) -> None:
        super().to_disk(path, exclude=[*exclude, "model"])
        if "model" not in exclude:
            save_model(self.model, Path(path))

    def from_disk(self, path: str | Path, *, exclude: Iterable[str] = ()) -> Self:
        super().from_disk(path, exclude=[*exclude, "model"])
        self._accept_format()
        if "model" not in exclude:
            load_model(self.model, Path(path))
        return self

    def from_bytes(self, bytes_data: bytes, *, exclude: Iterable[str] = ()) -> Self:
        super().from_bytes(bytes_data, exclude=[*exclude, "model"])
        self._accept_format()
        super().from_bytes(bytes_data, exclude=[*exclude, "cfg", "vocab"])
        return self

    def _accept_format(self) -> None:
        if self.cfg["format"] > FORMAT_VERSION:
            raise UserError("This pipeline was saved by a newer spacy-odrte. Upgrade the package.")
        self.cfg["format"] = FORMAT_VERSION  # which is how it will be saved again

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
        text_count = len(annotations)
        self._has_seen_annotation |= bool(annotations)
        if examples and not self._has_seen_annotation:
            raise UserError(LOST_TRIPLES)
        # A listener has vectors for just the documents that its upstream saw.
        if not listeners_in(self.model) and random.random() < self.run_on_share:
            annotations = dict(enumerate(run_together(list(annotations.values()), self._size)))
        windows = (w for index, each in annotations.items() for w in self._cut(each.words, index))
        set_dropout_rate(self.model, drop)
        losses[self.name] += tables.learn(
            self.model,
            [example.predicted for example in examples],
            group_windows(windows, self._budget),
            lambda group: self._gold(group, annotations),
            text_count,
        )
        if sgd not in (None, False):
            self.finish_update(sgd)
        return losses
