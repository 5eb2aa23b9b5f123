"""The registered architecture of `docre`: an ETC encoder and the document network."""

from functools import partial

from thinc.api import Model

from ...bridge.precision import Precision
from ...bridge.shim import ModuleShim, not_callable
from ...errors import UserError
from ...networks.documents.losses import Loss
from ...networks.documents.network import DocumentNetwork
from .layer_nodes import Layer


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
    """Build `spacy-odrte.Document.v1`. docs/documents.md describes the arguments."""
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
    return Model("docre", not_callable, layers=[encoder], refs={"encoder": encoder}, shims=[shim])
