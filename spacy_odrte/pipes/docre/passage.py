"""One window on its way through the network: from words to entities, to a graph, to facts."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from ...encoders.etc.attention import GraphLabels
from ...encoders.etc.network import Encoding
from ...networks.documents.coreference import cluster_mentions, name_features
from ...networks.documents.mentions import without_stray_quotes
from ...networks.documents.network import NO_TYPE, DocumentNetwork, Facts
from ...networks.documents.pairs import EntityInputs
from ...ragged import starts_of
from ...text.windows import Window
from ..alignment import relation_id
from .entities import Entity, Mention, label_of
from .examples import Fact
from .graph import ENTITY, IN_ENTITY, IN_SENTENCE, SENTENCE, Node, sentences_of, structure_of
from .layer_nodes import LayerNodes

# Below a half, since a name with an unclear edge, such as "Dr. Holt", splits its chance.
MIN_MENTION_CHANCE = 0.3


class Names(NamedTuple):
    """The network's index for each name."""

    relations: Mapping[str, int]
    types: Mapping[str, int]


class Finding(NamedTuple):
    head: int  # an entity of the passage
    tail: int
    relation: int
    score: float
    evidence: list[int]  # sentences of the passage


class Passage:
    def __init__(
        self,
        window: Window,
        pieces: Tensor,
        lengths: Tensor,
        network: DocumentNetwork,
        names: Names,
    ) -> None:
        """`pieces` are the states of the text layers, and `lengths` count those of each word."""
        self.window, self.network, self.names = window, network, names
        self.pieces, self.lengths = pieces, lengths
        order = torch.arange(len(pieces), device=pieces.device)
        self.words = functional.embedding_bag(
            order, pieces.float(), starts_of(lengths), mode="mean"
        )
        self.sentences = sentences_of(window)
        sizes = self._tensor([last + 1 - first for first, last in self.sentences])
        self.sentence_of_word = torch.repeat_interleave(sizes, output_size=len(window))
        self.take([])

    def _tensor(self, values: Sequence) -> Tensor:
        return self.lengths.new_tensor(values)

    def _spans(self, mentions: Sequence[Mention]) -> Tensor:
        return self._tensor([mention[:2] for mention in mentions]).view(-1, 2) - self.window.start

    def _likeness(self, mentions: Sequence[Mention]) -> Tensor:
        texts = self.window.words.texts
        return name_features([texts[each.first : each.last + 1] for each in mentions]).to(
            self.words.device
        )

    def _of_pieces(self, of_words: Tensor, dim: int = 0) -> Tensor:
        return of_words.repeat_interleave(self.lengths, dim, output_size=len(self.pieces))

    def take(self, entities: Sequence[Entity]) -> None:
        """They are put in order of first mention, so that a user's order changes no result."""
        self.entities = sorted(entities, key=lambda entity: [mention[:2] for mention in entity])
        self.mentions = [mention for entity in self.entities for mention in entity]
        self.spans = self._spans(self.mentions)
        self.owners = self._tensor([i for i, own in enumerate(self.entities) for _ in own])
        self.types = self._tensor(
            [self.names.types.get(label_of(e), NO_TYPE) for e in self.entities]
        )

    def find_mentions(self) -> list[Mention]:
        assert self.network.finder is not None
        words, shift = self.window.words, self.window.start
        found = self.network.finder.find(self.words, MIN_MENTION_CHANCE)
        edges = {
            without_stray_quotes(words.texts, first + shift, last + shift): chance
            for (first, last), chance in found.items()
        }
        return [
            Mention(
                first, last, (words.start_chars[first], words.end_chars[last], ""), None, chance
            )
            for (first, last), chance in sorted(edges.items())
        ]

    def group(self, mentions: Sequence[Mention]) -> list[Entity]:
        if not mentions:
            return []
        logits = self.network.linker(self.words, self._spans(mentions), self._likeness(mentions))
        return [[mentions[i] for i in group] for group in cluster_mentions(logits.sigmoid())]

    def guess_types(self) -> None:
        """For the entities whose type, if they have one, the network does not know."""
        if self.network.finder is not None and self.names.types and self.entities:
            votes = self.network.finder.type_logits(self.words, self.spans).log_softmax(1)
            totals = votes.new_zeros(len(self.types), votes.shape[1]).index_add(
                0, self.owners, votes
            )
            self.types = torch.where(self.types == NO_TYPE, totals.argmax(1), self.types)

    def entity_loss(self) -> Tensor:
        """Of finding the mentions, their types and their links."""
        finder, loss = self.network.finder, self.words.new_zeros(())
        if finder is None:
            return loss
        loss = loss + finder.loss(self.words, self.spans)
        if self.mentions:
            logits, types = finder.type_logits(self.words, self.spans), self.types[self.owners]
            loss = loss + functional.cross_entropy(
                logits, types, ignore_index=NO_TYPE, reduction="sum"
            )
            order = sorted(range(len(self.mentions)), key=lambda i: self.mentions[i][:2])
            alike = self._likeness([self.mentions[i] for i in order])
            loss = loss + self.network.linker.loss(
                self.words, self.spans[order], alike, self.owners[order]
            )
        return loss

    @property
    def labels(self) -> list[str]:
        """The entities' types, as the network has them."""
        names = [*self.names.types, ""]
        return [names[index] for index in self.types.tolist()]

    def graph(self, layers: LayerNodes) -> tuple[Tensor, Tensor, GraphLabels]:
        """The states of the pieces and the nodes, for the layers that read the graph."""
        network, pieces, shift = self.network, self.pieces, self.window.start
        annotations = layers.within(self.window)
        nodes = [Node(SENTENCE, "", [(*sentence, IN_SENTENCE)]) for sentence in self.sentences]
        for entity in self.entities:
            members = [(each.first - shift, each.last - shift, IN_ENTITY) for each in entity]
            nodes.append(Node(ENTITY, "", members))
        structure = structure_of(nodes + annotations, len(self.words))
        between, memberships = (each.to(pieces.device) for each in structure)
        if network.node_pooling:
            marks = network.mention_markers(self.spans, self.types[self.owners], len(self.words))
            pieces = pieces + self._of_pieces(marks)
        if network.tags is not None:
            pieces = pieces + self._of_pieces(network.tags.embed(layers.tags(self.window)))
        names = [f"{node.kind}:{node.name}" for node in annotations]
        states = network.initial_node_states(
            self.types, len(self.sentences), names, memberships, self.words
        )
        return pieces, states, GraphLabels(between, self._of_pieces(memberships, 1))

    def layer_loss(self, encoding: Encoding, layers: LayerNodes) -> Tensor:
        if self.network.predictor is None:
            return self.words.new_zeros(())
        words = encoding.pieces[starts_of(self.lengths)]
        return self.network.target_weight * self.network.predictor.loss(
            words, layers.targets(self.window)
        )

    def _cast(self, encoding: Encoding) -> EntityInputs:
        nodes = encoding.nodes[len(self.sentences) :][: len(self.entities)]
        (first, last), ends = self.spans.T, self.lengths.cumsum(0)
        pieces = torch.stack([ends[first] - self.lengths[first], ends[last] - 1], 1)
        return EntityInputs(nodes, pieces, self.sentence_of_word[first], self.owners)

    def relation_loss(self, encoding: Encoding, facts: Sequence[Fact]) -> Tensor:
        if len(self.entities) < 2:
            return self.words.new_zeros(())
        window, index = self.window, {own[0].cluster: i for i, own in enumerate(self.entities)}
        facts = [f for f in facts if f.head in index and f.tail in index and f.head != f.tail]
        triples = [
            (index[h], index[t], relation_id(self.names.relations, r)) for h, t, r, _ in facts
        ]
        evidence = torch.zeros(len(facts), len(self.sentences), dtype=torch.bool)
        opening = window.words.sentence_of(window.start)
        for row, fact in zip(evidence.numpy(), facts, strict=True):
            seen = (word for word in fact.evidence if window.start <= word < window.end)
            row[[window.words.sentence_of(word) - opening for word in seen]] = True
        gold = Facts(self._tensor(triples).view(-1, 3), evidence.to(self.words.device))
        sentences = self._of_pieces(self.sentence_of_word)
        return self.network.relation_loss(encoding, self._cast(encoding), gold, sentences)

    def findings(self, encoding: Encoding, threshold: float) -> Iterator[Finding]:
        """A fact may come more than once if the entities fill several tables."""
        if len(self.entities) < 2:
            return
        chances = self.words.new_tensor([max(m.chance for m in own) for own in self.entities])
        sentences = self._of_pieces(self.sentence_of_word)
        for (triples, evidence), scores in self.network.find_facts(
            encoding, self._cast(encoding), self.types, chances, sentences, threshold
        ):
            rows = zip(triples.tolist(), scores.tolist(), evidence.cpu().numpy(), strict=True)
            for (head, tail, relation), score, row in rows:
                yield Finding(head, tail, relation, score, row.nonzero()[0].tolist())
