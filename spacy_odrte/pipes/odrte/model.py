"""The two registered architectures of `odrte`. They are two sets of defaults for one network."""

from functools import partial

from thinc.api import Model

from ...bridge.features import Tok2Vec
from ...bridge.precision import Precision
from ...bridge.shim import ModuleShim, not_callable
from ...errors import UserError
from ...networks.tables.network import Decoder, TableNetwork
from ...networks.tables.walks import Decoder as WalkDecoder


def build_box_model(
    tok2vec: Tok2Vec,
    pair_width: int = 256,
    entity_width: int = 128,
    context_width: int = 128,
    factored: bool = False,
    lexicon: bool = True,
    dropout: float = 0.0,
    wrong_spans: float = 0.1,
    sampled_relations: int | None = None,
    region_weight: float = 0.0,
    decoder: Decoder = "boxes",
    learn_rate_scale: float = 1.0,
    precision: Precision = "auto",
) -> Model:
    """Build `spacy-odrte.Boxes.v1`, the tuned setting. docs/component.md has the arguments."""
    if decoder == "boxes" and not entity_width:
        raise UserError('The decoder "boxes" needs an entity table. Give an entity_width above 0.')
    network = partial(
        TableNetwork,
        pair_width=pair_width,
        entity_width=entity_width,
        context_width=context_width,
        factored=factored,
        dropout=dropout,
        wrong_spans=wrong_spans,
        sampled_relations=sampled_relations or None,
        region_weight=region_weight,
        decoder=decoder,
    )
    return Model(
        "odrte",
        not_callable,
        layers=[tok2vec],
        refs={"tok2vec": tok2vec},
        shims=[ModuleShim(network, precision=precision, rate_scale=learn_rate_scale)],
        attrs={"lexicon": lexicon, "has_entity_table": entity_width > 0},
    )


def build_vertex_model(
    tok2vec: Tok2Vec,
    pair_width: int = 2304,
    sampled_relations: int | None = 20,
    region_weight: float = 0.01,
    decoder: WalkDecoder = "bi-dw",
    learn_rate_scale: float = 1.0,
    precision: Precision = "auto",
) -> Model:
    """Build `spacy-odrte.Vertices.v1`, the paper's setting: whole tables, and no entity table."""
    return build_box_model(
        tok2vec,
        pair_width=pair_width,
        entity_width=0,
        context_width=0,
        factored=True,
        sampled_relations=sampled_relations,
        region_weight=region_weight,
        decoder=decoder,
        learn_rate_scale=learn_rate_scale,
        precision=precision,
    )
