"""The `docre` pipeline component."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache, partial
from itertools import pairwise
from typing import Any

import numpy
import torch
from spacy.tokens import Doc
from spacy.training import Example
from spacy.vocab import Vocab
from thinc.api import Model
from torch import Tensor

from ...bridge.shim import shim_of
from ...data.clusters import has_clusters
from ...data.records import Record
from ...encoders.etc.network import Encoding
from ...errors import UserError
from ...formats.corpus import with_gold_entities
from ...networks.spans import NO_TYPE
from ...text.windows import Window, cut_passages
from ...text.words import Words
from ..annotation import Annotation, Strings
from ..base import Extractor, Group, Known, Prediction
from ..entities import KnownEntities, label_of
from .layer_nodes import LayerNodes
from .merging import PassageResult, merge_passages
from .passage import Batch, Passage, encode_passages

# A window holds the longest training text, within these bounds.
WINDOW_SIZES = 512, 2048
# A mention may be as long as this share of the training mentions, within these bounds.
MENTION_COVERAGE, MENTION_LENGTHS = 0.999, (8, 64)
# If a larger share of the training mentions overlap, found mentions may overlap too.
MAX_FLAT_OVERLAP = 0.02


class DocumentExtractor(Extractor):
    """Groups a document's mentions into entities, and relates each pair of entities once."""

    format_version = 2
    entity_setting = "entities_from"
    record_fields = ("triples", "clusters")
    default_match = "cluster"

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

    def give_entities(self, record: Record, doc: Doc) -> None:
        # An unlabelled DyGIE++ or DocRED record has an empty list, and leaves them to be found.
        if record.clusters or not self.finds_entities:
            record.give_entities(doc)

    def with_gold_entities(self, examples: list[Example]) -> list[Example] | None:
        is_clustered = any(has_clusters(example.reference) for example in examples)
        return list(map(with_gold_entities, examples)) if is_clustered else None

    def tuning_examples(self, examples: list[Example]) -> list[Example]:
        given = self.with_gold_entities(examples) or []
        return given + examples if self.finds_entities or not given else given

    @property
    def finds_entities(self) -> bool:
        return self.network.finder is not None

    def cut(self, words: Words, doc_index: int = 0) -> list[Window]:
        return cut_passages(words, doc_index, size=self.window_size or self.cfg["window"]["size"])

    def prepare(
        self, docs: list[Doc], groups: list[Group], known: Known, *, is_train: bool
    ) -> Iterator[Batch]:
        if not self.finds_entities and any(group[0].doc_index not in known for group in groups):
            raise UserError(
                "This docre model was trained with finds_entities = false, so each text needs its "
                "entities: clusters in the record, or doc.ents or span groups on the Doc. The "
                "document preset reads raw text."
            )
        shim = shim_of(self.model.get_ref("encoder"))
        # A document's layers are read once, however many windows it has.
        layers_of = cache(LayerNodes)
        for group in groups:
            pieces, word_lengths = shim.module.tokenize(group, shim.device)
            yield Batch(group, pieces, word_lengths, known, layers_of)

    @contextmanager
    def _encoding(
        self, batch: Batch, *, is_train: bool
    ) -> Iterator[list[tuple[Passage, Encoding]]]:
        with (
            shim_of(self.model.get_ref("encoder")).running(is_train=is_train) as encoder,
            shim_of(self.model).running(is_train=is_train) as network,
        ):
            yield encode_passages(encoder.etc, network, batch, self.type_ids)

    def forward(self, batch: Batch, threshold: float) -> list[tuple[Passage, list]]:
        with self._encoding(batch, is_train=False) as encoded:
            return [(passage, passage.find_facts(states, threshold)) for passage, states in encoded]

    def decode(self, group: Group, output: list[tuple[Passage, list]]) -> Iterator[PassageResult]:
        type_names = [*self.entity_labels, ""]
        for passage, facts in output:
            labels = [type_names[index] for index in passage.types.tolist()]
            yield PassageResult.of(passage, labels, facts)

    def merge(self, results: list[PassageResult], known: KnownEntities | None) -> Prediction:
        rows, clusters = merge_passages(results, known, self.labels)
        return Prediction(rows, sorted({place for each in clusters for place in each}), clusters)

    def loss(self, batch: Batch, group: Group, annotations: Mapping[int, Annotation]) -> Tensor:
        with self._encoding(batch, is_train=True) as encoded:
            losses = []
            for passage, states in encoded:
                window = passage.window
                targets = batch.layers_of(window.words, tuple(self.network.target_layers))
                losses += [
                    passage.entity_loss(),
                    passage.layer_loss(states, targets),
                    passage.relation_loss(states, annotations[window.doc_index], self.relation_ids),
                ]
            return torch.stack(losses).sum()

    def annotation_of(self, example: Example) -> Annotation:
        return Annotation.of(example, grouped=True)

    def unlearnable(self, annotation: Annotation) -> dict[str, list[Strings]]:
        loops = [fact.strings for fact in annotation.facts if fact.head == fact.tail]
        reason = "head and tail are one entity, which only odrte can relate"
        return super().unlearnable(annotation) | {reason: loops}

    def choose_window(self, annotations: list[Annotation]) -> dict[str, int]:
        longest = max((annotation.words.cost_before[-1] for annotation in annotations), default=0)
        return {"size": int(numpy.clip(longest, *WINDOW_SIZES))}

    def build_network(self, annotations: list[Annotation], counts: dict[str, int]) -> None:
        encoder, shim = self.model.get_ref("encoder").initialize(), shim_of(self.model)
        width = shim_of(encoder).module.etc.shape.width
        shim.set_module({"input_width": width} | counts | _describe_mentions(annotations))
        relation_ids, type_ids = self.relation_ids, self.type_ids
        typed_facts, pair_count = [], 0
        for annotation in annotations:
            entities, facts = annotation.within(
                Window(annotation.words, 0, 0, len(annotation.words))
            )
            types = {e[0].cluster: type_ids.get(label_of(e), NO_TYPE) for e in entities}
            typed_facts += [(types[f.head], types[f.tail], relation_ids[f.relation]) for f in facts]
            pair_count += len(entities) ** 2
        as_tensor = partial(torch.tensor, dtype=torch.long, device=shim.device)
        self.network.initialize_from_facts(as_tensor(typed_facts).view(-1, 3), pair_count)


def _describe_mentions(annotations: list[Annotation]) -> dict[str, Any]:
    """Return the network's settings that the training mentions decide."""
    texts = [sorted({m[:2] for m in annotation.entities.mentions}) for annotation in annotations]
    lengths = [last - first + 1 for spans in texts for first, last in spans] or [1]
    overlaps = sum(after[0] <= before[1] for spans in texts for before, after in pairwise(spans))
    longest = numpy.quantile(lengths, MENTION_COVERAGE, method="higher")
    return {
        "mention_length": int(longest.clip(*MENTION_LENGTHS)),
        "nested": overlaps > MAX_FLAT_OVERLAP * len(lengths),
        "has_evidence": any(fact.evidence for each in annotations for fact in each.facts),
    }
