"""What `docre` learns from scratch: mentions, their links, the nodes' first states, and pairs."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from ...encoders.etc.network import Encoding
from .coreference import MentionLinker
from .layers import NAME_ROWS, TAG_ROWS, HashEmbedding, LayerPredictor
from .losses import Loss, adaptive_focal_loss, weighted_cross_entropy
from .mentions import MentionFinder
from .pairs import MAX_TABLE_ENTITIES, EntityInputs, PairClassifier, entity_groups

NO_TYPE = -1
MENTION_WIDTH = 128
# Types rule out pairs only for a relation that training showed at least this often.
MIN_FACTS_TO_CONSTRAIN = 50
# A sentence supports a fact if it has this share of the pair's context, as in DREEAM.
EVIDENCE_SHARE = 0.2
# What a passage may yield when every cell fires, as in an untrained model or at threshold 0.
MAX_FACTS_PER_ENTITY = 32


class Facts(NamedTuple):
    triples: Tensor  # [facts, 3]: head, tail and relation
    evidence: Tensor  # [facts, sentences], true for each that is known to support it


class DocumentNetwork(nn.Module):
    threshold_only_filters = True

    def __init__(
        self,
        *,
        input_width: int,
        relation_count: int,
        type_count: int,
        mention_length: int,
        nested: bool,
        has_evidence: bool,
        finds_entities: bool,
        node_pooling: bool,
        type_constraints: bool,
        loss: Loss,
        gamma: float,
        negative_weight: float,
        input_layers: Sequence[str],
        target_layers: Sequence[str],
        target_weight: float,
        **classifier: Any,
    ) -> None:
        super().__init__()
        self.loss_name, self.gamma, self.negative_weight = loss, gamma, negative_weight
        self.node_pooling, self.type_constraints = node_pooling, type_constraints
        self.has_evidence = has_evidence
        self.finder: MentionFinder | None = None
        self.linker = MentionLinker(input_width=input_width, width=MENTION_WIDTH)
        if finds_entities:
            self.finder = MentionFinder(
                input_width=input_width,
                width=MENTION_WIDTH,
                type_count=type_count,
                max_length=mention_length,
                nested=nested,
            )
        # A sentence, an entity without a type, and then the types.
        self.nodes = nn.Embedding(2 + type_count, input_width)
        nn.init.normal_(self.nodes.weight, std=(spread := 0.1 if node_pooling else 0.5))
        self.input_layers, self.target_layers, self.target_weight = (
            input_layers,
            target_layers,
            target_weight,
        )
        has_nodes = bool({*input_layers} - {"tags"})
        self.layer_nodes = (
            HashEmbedding(NAME_ROWS, input_width, spread=spread) if has_nodes else None
        )
        self.tags = (
            HashEmbedding(TAG_ROWS, input_width, spread=0.0) if "tags" in input_layers else None
        )
        self.predictor = LayerPredictor(input_width) if target_layers else None
        # Like ATLOP's markers: a mention's words, by its type and whether one is its first.
        self.marks = nn.Embedding.from_pretrained(
            torch.zeros(2 * (type_count + 1), input_width), False
        )
        self.classifier = PairClassifier(
            input_width=input_width, output_width=relation_count + (loss != "bce"), **classifier
        )
        # By head type, tail type and relation. The last type is "none".
        self.allowed: Tensor
        shape = type_count + 1, type_count + 1, relation_count
        self.register_buffer("allowed", torch.ones(shape, dtype=torch.bool))

    @torch.no_grad()
    def initialize_from_facts(self, typed_facts: Tensor, pair_count: int) -> None:
        """Start from the training set's [facts, 3] head types, tail types and relations."""
        counts = typed_facts[:, 2].bincount(minlength=self.allowed.shape[2])
        self.classifier.output.bias.zero_()[: len(counts)] = ((counts + 1) / (pair_count + 2)).log()
        if self.type_constraints:
            self.allowed[:NO_TYPE, :NO_TYPE] = counts < MIN_FACTS_TO_CONSTRAIN
            self.allowed[tuple(typed_facts.T)] = True

    def initial_node_states(
        self,
        types: Tensor,
        sentence_count: int,
        names: Sequence[str],
        memberships: Tensor,
        words: Tensor,
    ) -> Tensor:
        """The nodes of the sentences, of entities of these `types`, and of annotations' `names`."""
        states = self.nodes(functional.pad(types + 2, (sentence_count, 0)))
        if self.layer_nodes is not None:
            states = torch.cat([states, self.layer_nodes.embed(names)])
        if self.node_pooling:
            weights = (memberships > 0).float()
            states = states + (weights / weights.sum(1, keepdim=True)) @ words
        return states

    def mention_markers(self, spans: Tensor, types: Tensor, word_count: int) -> Tensor:
        """What to add to each word, for mentions of these `types`."""
        words = torch.arange(word_count, device=spans.device)[:, None]
        inside = (spans[:, 0] <= words) & (words <= spans[:, 1])
        first, later = self.marks.weight.unflatten(0, (2, -1))[:, types]
        return (words == spans[:, 0]).float() @ first + inside.float() @ later

    def _margins(self, logits: Tensor) -> Tensor:
        """A relation's chance is the sigmoid of this."""
        return logits if self.loss_name == "bce" else logits[..., :-1] - logits[..., -1:]

    def relation_loss(
        self, encoding: Encoding, cast: EntityInputs, gold: Facts, sentences: Tensor
    ) -> Tensor:
        """`sentences` are those of the pieces. Of very many entities, a sample is taken."""
        count, device = len(cast.nodes), sentences.device
        chosen = torch.randperm(count, device=device)[:MAX_TABLE_ENTITIES].sort().values
        logits, context_weights = self.classifier(encoding, cast, chosen)
        is_kept = torch.isin(gold.triples[:, :2], chosen).all(1)
        triples, evidence = gold.triples[is_kept], gold.evidence[is_kept]
        heads, tails = torch.searchsorted(chosen, triples[:, :2].contiguous()).T
        margins = self._margins(logits)
        targets = torch.zeros_like(margins, dtype=torch.bool)
        targets[heads, tails, triples[:, 2]] = True
        is_pair = chosen[:, None] != chosen
        margins, targets = margins[is_pair], targets[is_pair]
        if self.loss_name == "bce":
            loss = weighted_cross_entropy(margins, targets, negative_weight=self.negative_weight)
        else:
            floor = float(self.loss_name == "kd-afl")
            loss = adaptive_focal_loss(margins, targets, gamma=self.gamma, floor=floor)
        if context_weights is not None and self.has_evidence:
            # DREEAM (Ma et al., 2023): a pair's context is drawn to its evidence.
            wanted = evidence / evidence.sum(1, keepdim=True).clamp(min=1)
            shares = _by_sentence(context_weights[heads, tails], sentences, evidence.shape[1])
            loss = loss + functional.kl_div((shares + 1e-9).log(), wanted, reduction="sum")
        return loss

    def find_facts(
        self,
        encoding: Encoding,
        cast: EntityInputs,
        types: Tensor,
        chances: Tensor,
        sentences: Tensor,
        threshold: float,
    ) -> Iterator[tuple[Facts, Tensor]]:
        """Facts and their scores, a table at a time. `chances` are those of the entities."""
        sentence_count = int(sentences[-1]) + 1
        for chosen in (each.to(types.device) for each in entity_groups(len(types))):
            logits, context_weights = self.classifier(encoding, cast, chosen)
            priors = chances[chosen, None] * chances[chosen] * (chosen[:, None] != chosen)
            allowed = self.allowed[types[chosen, None], types[chosen]]
            table = self._margins(logits).sigmoid() * priors[..., None] * allowed
            cells = (table > max(threshold, 0)).nonzero()
            scores = table[tuple(cells.T)]
            scores, best = scores.topk(min(len(scores), MAX_FACTS_PER_ENTITY * len(chosen)))
            heads, tails, relations = cells[best].T
            evidence = torch.zeros(len(best), sentence_count, dtype=torch.bool, device=best.device)
            if context_weights is not None and self.has_evidence:
                evidence = (
                    _by_sentence(context_weights[heads, tails], sentences, sentence_count)
                    > EVIDENCE_SHARE
                )
            yield Facts(torch.stack([chosen[heads], chosen[tails], relations], 1), evidence), scores


def _by_sentence(weights: Tensor, sentences: Tensor, count: int) -> Tensor:
    return weights.new_zeros(len(weights), count).index_add(1, sentences, weights)
