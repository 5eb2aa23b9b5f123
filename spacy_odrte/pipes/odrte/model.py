"""The thinc models that join a tok2vec layer to a table network."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple, cast

import numpy
import torch
from spacy.tokens import Doc
from thinc.api import Model, torch2xp, xp2torch
from thinc.types import Floats2d

from ...bridge.features import Tok2Vec, encode_groups
from ...bridge.precision import Precision
from ...bridge.shim import ModuleShim, no_backprop, shim_of
from ...networks.tables.box_network import BoxNetwork
from ...networks.tables.network import Batch, Entities, Gold, Writing
from ...networks.tables.vertex_network import VertexNetwork
from ...networks.tables.walks import Decoder
from ...text.windows import Groups, Window
from ..entities import Entity
from .examples import entity_tensor


class Search(NamedTuple):
    docs: list[Doc]
    groups: Groups
    threshold: float
    # For each document, the only entities that may be heads and tails.
    given: list[list[Entity]] | None
    wants_entities: bool
    # Whether the hits are vertices, as `TableNetwork.find_vertices` gives them, and not triples.
    wants_vertices: bool


class Hit(NamedTuple):
    """A triple, or an entity, that a window found."""

    window: Window
    edges: list[int]  # the first and last word of the head and tail, or of the entity
    types: list[int]
    relation: int | None
    score: float


def build_box_model(
    tok2vec: Tok2Vec,
    pair_width: int = 256,
    entity_width: int = 128,
    context_width: int = 128,
    dropout: float = 0.0,
    lexicon: bool = True,
    learn_rate_scale: float = 1.0,
    precision: Precision = "auto",
) -> Model:
    """`spacy-odrte.Boxes.v1`. The tables learn at `learn_rate_scale` times the optimizer's rate."""
    network = partial(
        BoxNetwork,
        pair_width=pair_width,
        entity_width=entity_width,
        context_width=context_width,
        dropout=dropout,
        uses_lexicon=lexicon,
    )
    return _assemble(tok2vec, ModuleShim(network, precision=precision, rate_scale=learn_rate_scale))


def build_vertex_model(
    tok2vec: Tok2Vec,
    pair_width: int = 2304,
    sampled_relations: int | None = 20,
    region_weight: float = 0.01,
    decoder: Decoder = "bi-dw",
    learn_rate_scale: float = 1.0,
    precision: Precision = "auto",
) -> Model:
    """`spacy-odrte.Vertices.v1`, with the paper's settings as its defaults."""
    network = partial(
        VertexNetwork,
        pair_width=pair_width,
        sampled_relations=sampled_relations,
        region_weight=region_weight,
        decoder=decoder,
    )
    return _assemble(tok2vec, ModuleShim(network, precision=precision, rate_scale=learn_rate_scale))


def _assemble(tok2vec: Tok2Vec, shim: ModuleShim) -> Model:
    return Model("odrte", _search, layers=[tok2vec], refs={"tok2vec": tok2vec}, shims=[shim])


def initialize(model: Model, sample: list[Doc], *, relation_count: int, type_count: int) -> None:
    tok2vec = model.get_ref("tok2vec")
    tok2vec.initialize(X=sample)
    # Not every tok2vec layer declares its width.
    width = tok2vec.predict(sample[:1])[0].shape[1]
    spec = {"input_width": width, "relation_count": relation_count, "type_count": type_count}
    shim_of(model).set_module(spec)


def adapt(model: Model, texts: Sequence[Window], gold: Gold) -> None:
    """Let a new network study all the training texts, each as one window."""
    shim = shim_of(model)
    gold = Gold(*(tensor.to(shim.device) for tensor in gold))
    shim.cfg |= shim.module.adapt(*_describe(texts, shim.device), gold)
    shim.module.eval()


def _search(model: Model, search: Search, is_train: bool) -> tuple[list[Hit], Callable]:
    shim, hits = shim_of(model), list[Hit]()
    encoded = encode_groups(model.get_ref("tok2vec"), search.docs, search.groups, is_train=False)
    for group, vectors, _ in encoded:
        batch = tokens, lengths, _ = _as_batch(vectors, group, shim.device)
        with shim.running(is_train=False) as network:
            if search.given is None:
                entities = network.find_entities(batch, search.threshold)
            else:
                spans = entity_tensor(group, search.given.__getitem__, {})[:, :2].to(shim.device)
                entities = Entities(spans, tokens.new_ones(len(spans)))
            find = network.find_vertices if search.wants_vertices else network.find
            boxes, relations, scores = find(batch, search.threshold, entities)
            results = [(boxes, relations.tolist(), scores)]
            if search.wants_entities and entities is not None:
                results.append((entities.spans, [None] * len(entities.spans), entities.chances))
            for edges, labels, chances in results:
                types = network.types(tokens, edges.reshape(-1, 2)).view_as(edges[:, ::2])
                windows, words = _in_documents(edges, group, lengths)
                hits += map(Hit, windows, words, types.tolist(), labels, chances.tolist())
    return hits, no_backprop


def _in_documents(
    edges: torch.Tensor, group: Sequence[Window], lengths: torch.Tensor
) -> tuple[list[Window], list[list[int]]]:
    """For rows of token indices in a group: their windows, and their word numbers."""
    owners = torch.repeat_interleave(lengths)[edges[:, 0]]
    shifts = lengths.new_tensor([window.end for window in group]) - lengths.cumsum(0)
    return [group[owner] for owner in owners.tolist()], (edges + shifts[owners, None]).tolist()


def learn(
    model: Model,
    docs: list[Doc],
    groups: Groups,
    gold_of: Callable[[Sequence[Window]], Gold],
    text_count: int,
) -> float:
    """Add the gradient of the mean loss for a text, a group at a time, and return that loss."""
    shim, total = shim_of(model), 0.0
    encoded = encode_groups(model.get_ref("tok2vec"), docs, groups, is_train=True)
    for group, vectors, backprop in encoded:
        batch = _as_batch(vectors, group, shim.device)
        batch.tokens.requires_grad_()
        gold = Gold(*(tensor.to(shim.device) for tensor in gold_of(group)))
        with shim.running(is_train=True) as network:
            loss = network.loss(batch, gold) / text_count
        loss.backward()
        backprop(cast(Floats2d, torch2xp(cast(torch.Tensor, batch.tokens.grad))))
        total += loss.item()
    return total


def _as_batch(vectors: Floats2d, group: Sequence[Window], device: torch.device) -> Batch:
    return Batch(xp2torch(vectors, device=device), *_describe(group, device))


def _describe(group: Sequence[Window], device: torch.device) -> tuple[torch.Tensor, Writing]:
    hashes = numpy.concatenate([each.words.hashes[each.start : each.end] for each in group])
    joins = numpy.concatenate([each.words.joins[each.start : each.end] for each in group])
    writing = Writing(*(torch.from_numpy(column).to(device) for column in (hashes, joins)))
    return torch.tensor(list(map(len, group)), device=device), writing
