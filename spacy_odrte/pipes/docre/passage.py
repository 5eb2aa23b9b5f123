"""One window on its way through `docre`: from words to entities, to a graph, and to facts."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from ...encoders.etc.attention import GraphLabels
from ...encoders.etc.network import ETC, Encoding, PieceBatch, TextStates
from ...networks.documents.coreference import cluster_mentions, name_features
from ...networks.documents.network import DocumentNetwork, Facts
from ...networks.documents.pairs import EntityInputs
from ...networks.spans import NO_TYPE
from ...ragged import starts_of
from ...text.windows import Window
from ..annotation import Annotation
from ..base import Group, Known
from ..entities import Entity, KnownEntities, Mention, label_of
from .graph import ENTITY, IN_ENTITY, IN_SENTENCE, SENTENCE, Node, graph_labels, sentences_of
from .layer_nodes import LayerNodes

# Below a half, since a name with an unclear edge, such as "Dr. Holt", splits its probability.
MIN_MENTION_PROBABILITY = 0.3


class Batch(NamedTuple):
    windows: Group
    pieces: PieceBatch
    word_lengths: list[Tensor]  # for each window, the number of pieces in each of its words
    known: Known
    layers_of: Callable[..., LayerNodes]


def encode_passages(
    etc: ETC, network: DocumentNetwork, batch: Batch, type_ids: Mapping[str, int]
) -> list[tuple["Passage", Encoding]]:
    """Encode the text, settle each passage's entities, and then encode text and graph together."""
    anchors, pieces = etc.encode_text(batch.pieces)
    parts = zip(batch.windows, pieces.split(batch.pieces.lengths), batch.word_lengths, strict=True)
    passages = [
        Passage(window, states, lengths, batch.known.get(window.doc_index), network, type_ids)
        for window, states, lengths in parts
    ]
    layers = tuple(network.input_layers)
    graphs = (each.graph(batch.layers_of(each.window.words, layers)) for each in passages)
    marked, nodes, labels = zip(*graphs, strict=True)
    encodings = etc.encode_graph(TextStates(anchors, torch.cat(marked)), nodes, labels)
    return list(zip(passages, encodings, strict=True))


class Passage:
    """A window with its entities, which are the `known` ones or else those that the network finds.

    `pieces` are the states from the encoder's text layers, and `lengths` counts those of each word.
    """

    def __init__(
        self,
        window: Window,
        pieces: Tensor,
        lengths: Tensor,
        known: KnownEntities | None,
        network: DocumentNetwork,
        type_ids: Mapping[str, int],
    ) -> None:
        self.window, self.pieces, self.lengths, self.network = window, pieces, lengths, network
        order = torch.arange(len(pieces), device=pieces.device)
        self.words = functional.embedding_bag(
            order, pieces.float(), starts_of(lengths), mode="mean"
        )
        self.sentences = sentences_of(window)
        sizes = self._tensor([last + 1 - first for first, last in self.sentences])
        self.sentence_of_word = torch.repeat_interleave(sizes, output_size=len(window))

        entities, ungrouped = known.within(window) if known else ([], self._find_mentions())
        entities += self._group(ungrouped)
        # Sorted by their mentions, so that the order in which a user gives them changes no result.
        self.entities = sorted(entities, key=lambda entity: [mention[:2] for mention in entity])
        self.mentions = [mention for entity in self.entities for mention in entity]
        self.spans = self._spans(self.mentions)
        self.owners = self._tensor([i for i, entity in enumerate(self.entities) for _ in entity])
        self.types = self._tensor([type_ids.get(label_of(e), NO_TYPE) for e in self.entities])
        if type_ids and not network.training:
            self._predict_unknown_types()

    def _tensor(self, values: Sequence) -> Tensor:
        return self.lengths.new_tensor(values)

    def _spans(self, mentions: Sequence[Mention]) -> Tensor:
        return self._tensor([mention[:2] for mention in mentions]).view(-1, 2) - self.window.start

    def _name_features(self, mentions: Sequence[Mention]) -> Tensor:
        names = [self.window.words.texts[m.first : m.last + 1] for m in mentions]
        return name_features(names).to(self.words.device)

    def _for_pieces(self, for_words: Tensor, dim: int = 0) -> Tensor:
        """Repeat each word's value for each of its pieces."""
        return for_words.repeat_interleave(self.lengths, dim, output_size=len(self.pieces))

    def _find_mentions(self) -> list[Mention]:
        assert self.network.finder is not None
        words, shift = self.window.words, self.window.start
        found = self.network.finder.find(self.words, MIN_MENTION_PROBABILITY)
        trimmed = {
            without_stray_quotes(words.texts, first + shift, last + shift): probability
            for (first, last), probability in found.items()
        }
        return [
            Mention(first, last, (words.start_chars[first], words.end_chars[last], ""), None, p)
            for (first, last), p in sorted(trimmed.items())
        ]

    def _group(self, mentions: Sequence[Mention]) -> list[Entity]:
        if not mentions:
            return []
        features = self._name_features(mentions)
        logits = self.network.linker(self.words, self._spans(mentions), features)
        return [[mentions[i] for i in group] for group in cluster_mentions(logits.sigmoid())]

    def _predict_unknown_types(self) -> None:
        if self.network.finder is not None and self.entities:
            votes = self.network.finder.type_logits(self.words, self.spans).log_softmax(1)
            totals = votes.new_zeros(len(self.types), votes.shape[1])
            predicted = totals.index_add(0, self.owners, votes).argmax(1)
            self.types = torch.where(self.types == NO_TYPE, predicted, self.types)

    def graph(self, layers: LayerNodes) -> tuple[Tensor, Tensor, GraphLabels]:
        """Return the input of the encoder's graph layers: pieces, nodes, and how they are tied."""
        network, pieces, shift = self.network, self.pieces, self.window.start
        annotations = layers.within(self.window)
        nodes = [Node(SENTENCE, "", [(*sentence, IN_SENTENCE)]) for sentence in self.sentences]
        for entity in self.entities:
            members = [(m.first - shift, m.last - shift, IN_ENTITY) for m in entity]
            nodes.append(Node(ENTITY, "", members))
        labels = graph_labels(nodes + annotations, len(self.words))
        between, memberships = (tensor.to(pieces.device) for tensor in labels)
        if network.node_pooling:
            markers = network.mention_markers(self.spans, self.types[self.owners], len(self.words))
            pieces = pieces + self._for_pieces(markers)
        if network.tags is not None:
            pieces = pieces + self._for_pieces(network.tags.embed(layers.tags(self.window)))
        names = [f"{node.kind}:{node.name}" for node in annotations]
        states = network.initial_node_states(
            self.types, len(self.sentences), names, memberships, self.words
        )
        return pieces, states, GraphLabels(between, self._for_pieces(memberships, 1))

    def _entity_inputs(self, encoding: Encoding) -> EntityInputs:
        nodes = encoding.nodes[len(self.sentences) :][: len(self.entities)]
        (first, last), ends = self.spans.T, self.lengths.cumsum(0)
        pieces = torch.stack([ends[first] - self.lengths[first], ends[last] - 1], 1)
        return EntityInputs(nodes, pieces, self.sentence_of_word[first], self.owners)

    def find_facts(self, encoding: Encoding, threshold: float) -> list[tuple[Facts, Tensor]]:
        """Return facts and their scores. With very many entities, a fact may be repeated."""
        if len(self.entities) < 2:
            return []
        best = [max(mention.probability for mention in entity) for entity in self.entities]
        inputs, sentences = self._entity_inputs(encoding), self._for_pieces(self.sentence_of_word)
        return list(
            self.network.find_facts(
                encoding, inputs, self.types, self.words.new_tensor(best), sentences, threshold
            )
        )

    def entity_loss(self) -> Tensor:
        """Return the loss for mention detection, typing and coreference."""
        finder = self.network.finder
        if finder is None:
            return self.words.new_zeros(())
        loss = finder.loss(self.words, self.spans)
        if self.mentions:
            logits, types = finder.type_logits(self.words, self.spans), self.types[self.owners]
            loss += functional.cross_entropy(logits, types, ignore_index=NO_TYPE, reduction="sum")
            order = sorted(range(len(self.mentions)), key=lambda i: self.mentions[i][:2])
            features = self._name_features([self.mentions[i] for i in order])
            spans, owners = self.spans[order], self.owners[order]
            loss += self.network.linker.loss(self.words, spans, features, owners)
        return loss

    def layer_loss(self, encoding: Encoding, layers: LayerNodes) -> Tensor:
        """Return the auxiliary loss for predicting each word's annotation layers."""
        if self.network.predictor is None:
            return self.words.new_zeros(())
        words, targets = encoding.pieces[starts_of(self.lengths)], layers.targets(self.window)
        return self.network.target_weight * self.network.predictor.loss(words, targets)

    def relation_loss(
        self, encoding: Encoding, annotation: Annotation, relation_ids: Mapping[str, int]
    ) -> Tensor:
        """Return the loss for the relations between entities, and for their evidence."""
        if len(self.entities) < 2:
            return self.words.new_zeros(())
        window, index = self.window, {e[0].cluster: i for i, e in enumerate(self.entities)}
        facts = [fact for fact in annotation.within(window)[1] if fact.head != fact.tail]
        triples = [(index[f.head], index[f.tail], relation_ids[f.relation]) for f in facts]
        evidence = torch.zeros(len(facts), len(self.sentences), dtype=torch.bool)
        opening = window.words.sentence_of(window.start)
        for row, fact in zip(evidence.numpy(), facts, strict=True):
            seen = (word for word in fact.evidence if window.start <= word < window.end)
            row[[window.words.sentence_of(word) - opening for word in seen]] = True
        gold = Facts(self._tensor(triples).view(-1, 3), evidence.to(self.words.device))
        if annotation.relations is not None:
            gold = gold._replace(
                annotated=self._tensor(annotation.is_annotated_for(relation_ids)) > 0
            )
        sentences = self._for_pieces(self.sentence_of_word)
        return self.network.relation_loss(encoding, self._entity_inputs(encoding), gold, sentences)


def without_stray_quotes(texts: Sequence[str], first: int, last: int) -> tuple[int, int]:
    """Trim an unmatched curly quote from a mention. A network may take it for part of a name."""
    words = texts[first : last + 1]
    if len(words) > 1 and sum(word in ("\u201c", "\u201d") for word in words) == 1:
        return first + (words[0] == "\u201c"), last - (words[-1] == "\u201d")
    return first, last
