"""The thinc model that joins an ETC to the document network."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache, partial
from typing import Any, NamedTuple

import torch
from thinc.api import Model

from ...bridge.precision import Precision
from ...bridge.shim import ModuleShim, no_backprop, shim_of
from ...encoders.etc.network import Encoding, TextStates
from ...errors import UserError
from ...networks.documents.losses import Loss
from ...networks.documents.network import DocumentNetwork
from ...text.windows import Groups, Window
from ...text.words import Words
from .entities import Entity, Given
from .examples import Annotation
from .layer_nodes import Layer, LayerNodes
from .passage import Finding, Names, Passage

LayerSource = Callable[[Words], LayerNodes]


class Search(NamedTuple):
    groups: Groups
    names: Names
    threshold: float
    given: list[Given | None]  # for each document


class Reading(NamedTuple):
    """What one window found."""

    window: Window
    entities: list[Entity]
    labels: list[str]
    sentences: list[tuple[int, int]]
    findings: list[Finding]


def build_document_model(
    encoder: Model,
    pair_width: int = 256,
    pair_layers: int = 3,
    finds_entities: bool = True,
    node_pooling: bool = True,
    mention_pooling: bool = True,
    context: bool = True,
    block_width: int = 4,
    nearest_mentions: bool = True,
    distances: bool = True,
    bridges: int = 1,
    type_constraints: bool = True,
    loss: Loss = "bce",
    gamma: float = 1.0,
    negative_weight: float = 1.0,
    input_layers: list[Layer] | None = None,
    target_layers: list[Layer] | None = None,
    target_weight: float = 0.02,
    learn_rate_scale: float = 1.0,
    precision: Precision = "auto",
) -> Model:
    """`spacy-odrte.Document.v1`."""
    if pair_layers < 2 or pair_width < 8 or (block_width and pair_width % block_width):
        raise UserError("pair_layers must be 2 or more, and pair_width 8 or more in whole blocks.")
    network = partial(
        DocumentNetwork,
        width=pair_width,
        layers=pair_layers,
        finds_entities=finds_entities,
        node_pooling=node_pooling,
        mention_pooling=mention_pooling,
        context=context,
        block_width=block_width,
        nearest_mentions=nearest_mentions,
        distances=distances,
        bridges=bridges,
        type_constraints=type_constraints,
        loss=loss,
        gamma=gamma,
        negative_weight=negative_weight,
        input_layers=input_layers or (),
        target_layers=target_layers or (),
        target_weight=target_weight,
    )
    shim = ModuleShim(network, precision=precision, rate_scale=learn_rate_scale)
    return Model("docre", _search, layers=[encoder], refs={"encoder": encoder}, shims=[shim])


def initialize(model: Model, spec: dict[str, Any]) -> None:
    encoder = model.get_ref("encoder")
    encoder.initialize()
    shim_of(model).set_module(spec | {"input_width": shim_of(encoder).module.etc.shape.width})


class _Pass:
    """A group of windows between the layers that read the text and those that read the graph."""

    def __init__(
        self, reader: Any, network: DocumentNetwork, group: Sequence[Window], names: Names
    ) -> None:
        self.etc = reader.etc
        text, word_lengths = reader.spell(group, network.allowed.device)
        self.anchors, pieces = self.etc.encode_text(text)
        parts = zip(group, pieces.split(text.lengths), word_lengths, strict=True)
        self.passages = [Passage(*part, network, names) for part in parts]

    def encode(self, layers_of: LayerSource) -> Iterator[tuple[Passage, Encoding]]:
        graphs = (each.graph(layers_of(each.window.words)) for each in self.passages)
        pieces, nodes, structures = zip(*graphs, strict=True)
        encodings = self.etc.encode_graph(
            TextStates(self.anchors, torch.cat(pieces)), nodes, structures
        )
        return zip(self.passages, encodings, strict=True)


@contextmanager
def _passing(
    model: Model, group: Sequence[Window], names: Names, is_train: bool
) -> Iterator[_Pass]:
    with (
        shim_of(model.get_ref("encoder")).running(is_train=is_train) as reader,
        shim_of(model).running(is_train=is_train) as network,
    ):
        yield _Pass(reader, network, group, names)


def _source(layers: Sequence[Layer]) -> LayerSource:
    """It reads each document once, however many windows that has."""
    return cache(partial(LayerNodes, names=layers))


def _search(model: Model, search: Search, is_train: bool) -> tuple[list[Reading], Callable]:
    readings, inputs = [], _source(shim_of(model).module.input_layers)
    for group in search.groups:
        with _passing(model, group, search.names, is_train=False) as current:
            for passage in current.passages:
                given = search.given[passage.window.doc_index]
                known, loose = (
                    given.within(passage.window) if given else ([], passage.find_mentions())
                )
                passage.take(known + passage.group(loose))
                passage.guess_types()
            for passage, encoding in current.encode(inputs):
                found = passage.entities, passage.labels, passage.sentences
                findings = list(passage.findings(encoding, search.threshold))
                readings.append(Reading(passage.window, *found, findings))
    return readings, no_backprop


def learn(
    model: Model, groups: Groups, names: Names, annotations: Mapping[int, Annotation]
) -> float:
    """Add the gradient of the mean loss for a text, a group at a time, and return that loss."""
    network, total = shim_of(model).module, 0.0
    inputs, targets = _source(network.input_layers), _source(network.target_layers)
    for group in groups:
        with _passing(model, group, names, is_train=True) as current:
            for passage in current.passages:
                passage.take(
                    annotations[passage.window.doc_index].entities.within(passage.window)[0]
                )
            losses = [
                passage.entity_loss()
                + passage.layer_loss(encoding, targets(passage.window.words))
                + passage.relation_loss(encoding, list(annotations[passage.window.doc_index].facts))
                for passage, encoding in current.encode(inputs)
            ]
            loss = torch.stack(losses).sum() / len(annotations)
        if loss.requires_grad:
            loss.backward()
        total += loss.item()
    return total
