"""What `odrte` and `docre` share: the way from `Doc`s to triples, training, and storage.

A text is cut into windows, and windows of similar length form a group. A component defines three
steps for a group: `prepare` makes tensors, `forward` runs the network, and `decode` turns its
output into what each window found. `merge` then joins the windows of each text.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Self

from spacy.language import Language
from spacy.pipeline import TrainablePipe
from spacy.tokens import Doc
from spacy.training import Example, validate_examples, validate_get_examples
from spacy.vocab import Vocab
from thinc.api import Model, Optimizer, set_dropout_rate
from torch import Tensor

from ..bridge.devices import on_device
from ..bridge.features import backpropagate, listeners_in
from ..bridge.shim import shim_of, shims_in
from ..bridge.storage import load_model, save_model
from ..choices import Match
from ..data.records import Record
from ..data.schema import RelationSchema
from ..data.triples import Cluster, Place, Row, add_predictions, has_triple_annotation
from ..errors import UserError, logger
from ..scoring.calibration import Calibration
from ..text.windows import Window, group_windows
from ..text.words import Words
from .annotation import Annotation, Strings
from .constraints import allowed_rows, looping_relations
from .entities import AUTO, KnownEntities, read_entities, write_entities
from .rehearsal import ENCODER_SLOWDOWN, Rehearsal

# A CPU is fastest on what fits its cache, but a GPU needs more at once to be kept busy.
GPU_BUDGET_FACTOR = 4
LOST_TRIPLES = (
    "None of the training examples is annotated with triples. Set example.reference._.triples, "
    "to [] for a text without any. Triples are lost by a DocBin without store_user_data=True, by "
    "Doc.from_docs and Span.as_doc, and by a corpus reader's max_length, gold_preproc or augmenter."
)

Group = Sequence[Window]
# The given or gold entities of each document that has any, by its index in the batch.
Known = Mapping[int, KnownEntities]


class Prediction(NamedTuple):
    """What a component found in one text."""

    rows: list[Row]
    entities: list[Place]
    clusters: list[Cluster] | None = None


class Extractor(TrainablePipe):
    """A component that sets `Doc._.triples`.

    `cfg` holds only what training decides. A saved `cfg` overrides the config, so the settings
    that users change when loading, such as the threshold, are plain attributes.
    """

    format_version: ClassVar[int]
    # The name of the setting that says where the user's own entities are.
    entity_setting: ClassVar[str]
    # The fields of a native record that the component writes.
    record_fields: ClassVar[tuple[str, ...]] = ("triples",)
    # How it is scored on data that has clusters.
    default_match: ClassVar[Match] = "exact"
    # These last only while the component is in memory, and are not saved.
    rehearsal: Rehearsal | None = None
    _has_seen_annotation = False

    def __init__(
        self,
        vocab: Vocab,
        model: Model,
        name: str,
        *,
        threshold: float,
        entities_to: str | None,
        window_size: int | None,
        work_budget: int,
        scorer: Callable | None,
    ) -> None:
        if not 0 <= threshold <= 1:
            raise UserError(f"The threshold must be from 0 to 1, not {threshold}.")
        if any(n is not None and n < 1 for n in (window_size, work_budget)):
            raise UserError("window_size and work_budget must be positive.")
        self.vocab = vocab
        self.model = model
        self.name = name
        self.threshold = threshold
        self.entities_to = entities_to
        self.window_size = window_size
        self.work_budget = work_budget
        self.scorer = scorer
        self.cfg: dict[str, Any] = {
            "format": self.format_version,
            "labels": [],
            "entity_labels": [],
            "window": None,
            "calibration": None,
        }

    # What a component defines.

    def cut(self, words: Words, doc_index: int = 0) -> list[Window]:
        """Cut a text into windows."""
        raise NotImplementedError

    def prepare(
        self, docs: list[Doc], groups: list[Group], known: Known, *, is_train: bool
    ) -> Iterator[Any]:
        """Yield the network's input for each group."""
        raise NotImplementedError

    def forward(self, batch: Any, threshold: float) -> Any:
        """Run the network, and keep what scores above `threshold`."""
        raise NotImplementedError

    def decode(self, group: Group, output: Any) -> Iterable[Any]:
        """Turn the network's output into one result for each window."""
        raise NotImplementedError

    def merge(self, results: list[Any], known: KnownEntities | None) -> Prediction:
        """Join the results of one text's windows."""
        raise NotImplementedError

    def loss(self, batch: Any, group: Group, annotations: Mapping[int, Annotation]) -> Tensor:
        """Return the summed loss of a group's windows."""
        raise NotImplementedError

    def annotation_of(self, example: Example) -> Annotation:
        return Annotation.of(example)

    def choose_window(self, annotations: list[Annotation]) -> dict[str, int]:
        """Choose the limits of a window from the training texts."""
        raise NotImplementedError

    def build_network(self, annotations: list[Annotation], counts: dict[str, int]) -> None:
        """Create new weights that suit the training texts and the `counts` of labels."""
        raise NotImplementedError

    def give_entities(self, record: Record, doc: Doc) -> None:
        """Put a record's own entities on its `Doc`, if the component can work from them."""

    def with_gold_entities(self, examples: list[Example]) -> list[Example] | None:
        """Return the examples with their gold entities as input, or None if that does not apply."""
        return None

    def tuning_examples(self, examples: list[Example]) -> list[Example]:
        """Return the dev examples to tune on. `docre` adds copies with gold entities."""
        return examples

    # Prediction.

    def pipe(self, stream: Iterable[Doc], *, batch_size: int = 128) -> Iterator[Doc]:
        with self.on_device():  # readies a forked worker before an upstream component runs
            pass
        yield from super().pipe(stream, batch_size=batch_size)

    def predict(self, docs: Iterable[Doc]) -> list[Prediction]:
        self.require_weights()
        docs = list(docs)
        texts = [Words(doc) for doc in docs]
        known = self.known_entities(texts)
        results: list[list[Any]] = [[] for _ in docs]
        with self.on_device():
            # Scores are calibrated apart for texts whose entities are given.
            for is_given in (False, True):
                calibration = self.calibration(is_given)
                threshold = calibration.raw_score(self.threshold) if calibration else self.threshold
                chosen = {i: words for i, words in enumerate(texts) if (i in known) == is_given}
                groups = self.groups(chosen)
                batches = self.prepare(docs, groups, known, is_train=False)
                for group, batch in zip(groups, batches, strict=False):
                    decoded = self.decode(group, self.forward(batch, threshold))
                    for window, result in zip(group, decoded, strict=True):
                        results[window.doc_index].append(result)
        merged = (self.merge(found, known.get(i)) for i, found in enumerate(results))
        schema, loops = self.schema, self.cfg.get("self_loops")
        allowed = (
            each._replace(rows=allowed_rows(each.rows, doc, schema, loops))
            for doc, each in zip(docs, merged, strict=True)
        )
        return [_calibrated(each, self.calibration(i in known)) for i, each in enumerate(allowed)]

    def set_annotations(self, docs: Iterable[Doc], scores: list[Prediction]) -> None:
        for doc, (rows, entities, clusters) in zip(docs, scores, strict=True):
            add_predictions(doc, self.name, rows, clusters)
            if self.entities_to is not None:
                write_entities(doc, entities, self.entities_to)

    def known_entities(self, texts: Sequence[Words]) -> Known:
        """Read the user's own entities from the texts that have them."""
        read = (read_entities(words, self.entity_source, self.entity_setting) for words in texts)
        return {i: entities for i, entities in enumerate(read) if entities is not None}

    def groups(self, texts: Mapping[int, Words]) -> list[Group]:
        """Cut texts into windows, and group those within the work budget."""
        windows = [window for index, words in texts.items() for window in self.cut(words, index)]
        is_cpu = shim_of(self.model).device.type == "cpu"
        return list(group_windows(windows, self.work_budget * (1 if is_cpu else GPU_BUDGET_FACTOR)))

    def on_device(self) -> AbstractContextManager:
        """Return a context in which the component's device is this thread's current one."""
        return on_device(self.model.ops, shim_of(self.model).device)

    @property
    def entity_source(self) -> str | None:
        return getattr(self, self.entity_setting)

    @property
    def network(self) -> Any:
        """The torch module above the encoder: a `TableNetwork` or a `DocumentNetwork`."""
        return shim_of(self.model).module

    def require_weights(self) -> None:
        """Raise a clear error if the component has been neither initialized nor loaded."""
        _ = self.network

    def calibration(self, is_given: bool = False) -> Calibration | None:
        """Return what turns the network's scores into probabilities, if it has been fitted."""
        fitted = (is_given and self.cfg.get("given_calibration")) or self.cfg["calibration"]
        return fitted and Calibration(*fitted)

    def set_calibration(self, found: Calibration | None, given: Calibration | None = None) -> None:
        """Store the calibrations for entities that are `found`, and for those that are `given`."""
        self.cfg |= {"calibration": found and [*found], "given_calibration": given and [*given]}

    # Labels.

    @property
    def labels(self) -> tuple[str, ...]:
        """The relations."""
        return tuple(self.cfg["labels"])

    @property
    def entity_labels(self) -> tuple[str, ...]:
        return tuple(self.cfg["entity_labels"])

    @property
    def schema(self) -> RelationSchema | None:
        """The schema that predictions obey, if there is one. It is saved with the component."""
        return self.cfg.get("schema") and RelationSchema.model_validate(self.cfg["schema"])

    @schema.setter
    def schema(self, schema: RelationSchema | None) -> None:
        if schema is not None and self.labels:
            schema.check_model(
                self.labels, None if self.entity_source not in (None, AUTO) else self.entity_labels
            )
        self.cfg["schema"] = schema and schema.to_dict()

    @property
    def label_data(self) -> list[str]:
        return list(self.labels)

    def add_label(self, label: str) -> int:
        """Add a relation. A trained component does not predict it until it has learned it."""
        if not isinstance(label, str) or not label:
            raise UserError(f"A relation's label must be a name, not {label!r}.")
        if label in self.cfg["labels"]:
            return 0
        if (shim := shim_of(self.model)).cfg:
            self.start_rehearsal()
            shim.module.add_relations(1)
            shim.set_module(shim.cfg | {"relation_count": len(self.labels) + 1}, shim.module)
        self.cfg["labels"] = [*self.labels, label]
        if schema := self.cfg.get("schema"):
            self.cfg["schema"] = {"relations": {label: {}} | schema["relations"]}
        return 1

    def add_labels_of(self, annotations: list[Annotation]) -> None:
        """Give a trained component the relations and entity types that are new in its data."""
        relations, types = _labels_in(annotations)
        if (loops := self.cfg.get("self_loops")) is not None:
            self.cfg["self_loops"] = sorted({*loops, *looping_relations(annotations)})
        for relation in sorted(relations):
            self.add_label(relation)
        if new := sorted(types.difference(self.entity_labels)):
            shim = shim_of(self.model)
            shim.module.add_types(len(new), len(self.entity_labels))
            self.cfg["entity_labels"] = [*self.entity_labels, *new]
            shim.set_module(shim.cfg | {"type_count": len(self.entity_labels)}, shim.module)
        if self.rehearsal is not None:
            self.rehearsal.observe(relations)

    def start_rehearsal(self) -> None:
        """From now on, keep the present relations where the data is not annotated for them."""
        # A listener cannot be frozen apart from its upstream component.
        if self.rehearsal is None and not listeners_in(self.model):
            self.rehearsal = Rehearsal(self)

    @property
    def relation_ids(self) -> dict[str, int]:
        return {label: i for i, label in enumerate(self.labels)}

    @property
    def type_ids(self) -> dict[str, int]:
        return {label: i for i, label in enumerate(self.entity_labels)}

    # Training.

    def initialize(
        self,
        get_examples: Callable[[], Iterable[Example]],
        *,
        nlp: Language | None = None,
        labels: list[str] | None = None,
    ) -> None:
        """Take the relations, the entity types and the size of windows from the examples."""
        validate_get_examples(get_examples, f"{type(self).__name__}.initialize")
        examples = list(get_examples())
        annotations = list(self._annotations(examples).values())
        self._has_seen_annotation = bool(annotations)
        if annotations and (skipped := len(examples) - len(annotations)):
            message = "%d of %d texts are not annotated, and are skipped."
            logger.warning(message, skipped, len(examples))
        relations, types = _labels_in(annotations)
        labels = list(dict.fromkeys([*self.labels, *(labels or ()), *sorted(relations)]))
        if not labels:
            raise UserError(
                "The training examples hold no triple whose head and tail are words of its text, "
                "so there is no relation to learn."
                if annotations
                else LOST_TRIPLES
            )
        self.cfg |= {"labels": labels, "entity_labels": sorted(types)}
        self.cfg["window"] = self.choose_window(annotations)
        self.cfg["self_loops"] = sorted(looping_relations(annotations))
        self.set_calibration(None)
        self.rehearsal = None
        self._report_unlearnable(annotations)
        with self.on_device():
            counts = {"relation_count": len(labels), "type_count": len(self.entity_labels)}
            self.build_network(annotations, counts)

    def continue_with(self, examples: list[Example]) -> None:
        """Ready a trained component for new data, as `initialize` readies a new one."""
        annotations = list(self._annotations(examples).values())
        self.start_rehearsal()
        self.add_labels_of(annotations)
        needed = self.choose_window(annotations)
        self.cfg["window"] = {key: max(needed[key], old) for key, old in self.cfg["window"].items()}
        self._report_unlearnable(annotations)
        if self.rehearsal is not None and (absent := sorted(self.rehearsal.absent)):
            message = (
                "The data has no triple of %d of the model's relations, such as %r. They are kept."
            )
            logger.info(message, len(absent), absent[0])

    def update(
        self,
        examples: Iterable[Example],
        *,
        drop: float = 0.0,
        sgd: Optimizer | None = None,
        losses: dict[str, float] | None = None,
    ) -> dict[str, float]:
        """Learn from a batch. Examples that were never annotated are skipped, not negatives."""
        losses = {} if losses is None else losses
        self.require_weights()
        examples = list(examples)
        validate_examples(examples, f"{type(self).__name__}.update")
        annotations = self._annotations(examples)
        self._has_seen_annotation |= bool(annotations)
        if examples and not self._has_seen_annotation:
            raise UserError(LOST_TRIPLES)
        self.add_labels_of(list(annotations.values()))
        if self.rehearsal is not None:
            is_partial = any(self.rehearsal.unknown_in(example.reference) for example in examples)
            annotations = self._annotations(self.rehearsal.complete(examples))
            for encoder in shims_in(self.model.layers[0]):
                encoder.slowdown = ENCODER_SLOWDOWN if is_partial else 1.0
        set_dropout_rate(self.model, drop)
        losses.setdefault(self.name, 0.0)
        with self.on_device():
            for loss in self.losses([example.predicted for example in examples], annotations):
                loss = loss / max(1, len(annotations))
                if loss.requires_grad:
                    backpropagate(loss)
                losses[self.name] += loss.item()
        if sgd not in (None, False):
            self.finish_update(sgd)
        return losses

    def losses(self, docs: list[Doc], annotations: Mapping[int, Annotation]) -> Iterator[Tensor]:
        """Yield the loss of each group, so that only one group's graph is in memory at a time."""
        groups = self.groups({i: annotation.words for i, annotation in annotations.items()})
        known = {i: annotation.entities for i, annotation in annotations.items()}
        batches = self.prepare(docs, groups, known, is_train=True)
        for group, batch in zip(groups, batches, strict=False):
            yield self.loss(batch, group, annotations)

    def finish_update(self, sgd: Optimizer) -> None:
        with self.on_device():
            super().finish_update(sgd)

    def _annotations(self, examples: list[Example]) -> dict[int, Annotation]:
        return {
            i: self.annotation_of(example)
            for i, example in enumerate(examples)
            if has_triple_annotation(example.reference)
        }

    def unlearnable(self, annotation: Annotation) -> dict[str, list[Strings]]:
        """Return the triples of a text that the component cannot learn, by the reason."""
        too_far = [fact.strings for fact in annotation.out_of_reach(self.cut(annotation.words))]
        return {
            "an entity is missing from the text, or begins or ends inside a token": (
                annotation.unaligned
            ),
            "head and tail share no window; see the component's window settings": too_far,
        }

    def _report_unlearnable(self, annotations: list[Annotation]) -> None:
        total = sum(len(annotation.facts) + len(annotation.unaligned) for annotation in annotations)
        reports = list(map(self.unlearnable, annotations))
        for reason in reports[0] if reports else ():
            if lost := [strings for report in reports for strings in report[reason]]:
                message = "%d of %d training triples cannot be learned, such as %s: %s."
                logger.warning(message, len(lost), total, lost[0], reason)

    # Storage.

    def to_disk(self, path: str | Path, *, exclude: Iterable[str] = ()) -> None:
        super().to_disk(path, exclude=[*exclude, "model"])
        if "model" not in exclude:
            save_model(self.model, Path(path))

    def from_disk(self, path: str | Path, *, exclude: Iterable[str] = ()) -> Self:
        if "cfg" not in exclude:
            Path(path, "cfg").stat()  # spaCy would take a missing file for an empty one
        super().from_disk(path, exclude=[*exclude, "model"])
        self._accept_format()
        if "model" not in exclude:
            with self.on_device():
                load_model(self.model, Path(path))
        return self

    def from_bytes(self, bytes_data: bytes, *, exclude: Iterable[str] = ()) -> Self:
        super().from_bytes(bytes_data, exclude=[*exclude, "model"])
        self._accept_format()
        with self.on_device():
            super().from_bytes(bytes_data, exclude=[*exclude, "cfg", "vocab"])
        return self

    def _accept_format(self) -> None:
        if self.cfg["format"] > self.format_version:
            raise UserError("This pipeline was saved by a newer spacy-odrte. Upgrade the package.")
        self.cfg["format"] = self.format_version  # which is how it will be saved again


def _labels_in(annotations: list[Annotation]) -> tuple[set[str], set[str]]:
    """Return the relations and the entity types of the gold data."""
    relations = {fact.relation for annotation in annotations for fact in annotation.facts}
    types = {m.place[2] for annotation in annotations for m in annotation.entities.mentions}
    return relations, types - {""}


def _calibrated(prediction: Prediction, calibration: Calibration | None) -> Prediction:
    if calibration is None or not prediction.rows:
        return prediction
    scores = calibration.probabilities([row.score or 0.0 for row in prediction.rows])
    rows = [row._replace(score=score) for row, score in zip(prediction.rows, scores, strict=True)]
    return prediction._replace(rows=rows)
