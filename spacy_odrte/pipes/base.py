"""What the two extractors share: labels, calibration, storage and the steps of an update."""

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, ClassVar, Self

from spacy.pipeline import TrainablePipe
from spacy.training import Example, validate_examples, validate_get_examples
from spacy.vocab import Vocab
from thinc.api import Model, Optimizer, set_dropout_rate

from ..bridge.shim import shim_of
from ..bridge.storage import load_model, save_model
from ..data.triples import has_triple_annotation
from ..errors import UserError, logger
from ..scoring.calibration import Calibration

# A CPU is fastest on what fits its cache, but a GPU needs more at once to be kept busy.
GPU_BUDGET_FACTOR = 4
LOST_TRIPLES = (
    "None of the training examples is annotated with triples. Set example.reference._.triples, "
    "to [] for a text without any. Triples are lost by a DocBin without store_user_data=True, by "
    "Doc.from_docs and Span.as_doc, and by a corpus reader's max_length, gold_preproc or augmenter."
)


class Extractor(TrainablePipe):
    """Sets `Doc._.triples`.

    `cfg` holds only what training decides. A saved `cfg` overrides the config, so settings that
    users change when loading, such as the threshold, are plain attributes.
    """

    format_version: ClassVar[int]
    # Whether it takes and gives entities as clusters of mentions.
    links_mentions: ClassVar[bool]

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
        self._has_seen_annotation = False

    @property
    def network(self) -> Any:
        """The torch module above the encoder. It fails clearly if there are no weights."""
        return shim_of(self.model).module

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
        if shim_of(self.model).cfg:
            raise UserError(
                f"Cannot add the relation {label!r} to an initialized component. "
                "Train a new one on data with all the relations."
            )
        self._add_labels([label])
        return 1

    def _add_labels(self, labels: Iterable[str]) -> None:
        self.cfg["labels"] = list(dict.fromkeys([*self.labels, *labels]))

    def _annotated(self, get_examples: Callable[[], Iterable[Example]]) -> list[Example]:
        validate_get_examples(get_examples, f"{type(self).__name__}.initialize")
        examples = list(get_examples())
        annotated = [example for example in examples if has_triple_annotation(example.reference)]
        self._has_seen_annotation = bool(annotated)
        if annotated and (skipped := len(examples) - len(annotated)):
            message = "%d of %d texts are not annotated, and are skipped."
            logger.warning(message, skipped, len(examples))
        return annotated

    def _take_labels(self, labels: list[str] | None, seen: set[str], types: set[str]) -> None:
        self._add_labels(sorted(seen) if labels is None else labels)
        if not self.labels:
            raise UserError(
                "The training examples hold no triple whose head and tail are words of its text, "
                "so there is no relation to learn."
                if self._has_seen_annotation
                else LOST_TRIPLES
            )
        self.cfg["entity_labels"] = sorted(types - {""})
        self.calibration = None

    @property
    def _size(self) -> int:
        return self.window_size or self.cfg["window"]["size"]

    @property
    def _budget(self) -> int:
        return self.work_budget * (GPU_BUDGET_FACTOR if self.model.ops.device_type == "gpu" else 1)

    def _uncalibrated(self, chance: float) -> float:
        return self.calibration.raw_score(chance) if self.calibration else chance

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
        if self.cfg["format"] > self.format_version:
            raise UserError("This pipeline was saved by a newer spacy-odrte. Upgrade the package.")
        self.cfg["format"] = self.format_version  # which is how it will be saved again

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
        examples = list(examples)
        validate_examples(examples, f"{type(self).__name__}.update")
        _ = self.network
        annotated = {i: eg for i, eg in enumerate(examples) if has_triple_annotation(eg.reference)}
        self._has_seen_annotation |= bool(annotated)
        if examples and not self._has_seen_annotation:
            raise UserError(LOST_TRIPLES)
        set_dropout_rate(self.model, drop)
        losses[self.name] = losses.get(self.name, 0.0) + self._learn(examples, annotated)
        if sgd not in (None, False):
            self.finish_update(sgd)
        return losses

    def _learn(self, examples: list[Example], annotated: Mapping[int, Example]) -> float:
        """Add the gradient of the mean loss for an annotated text, and return that loss."""
        raise NotImplementedError
