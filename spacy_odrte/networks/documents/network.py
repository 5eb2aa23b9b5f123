"""The layers that `docre` adds to its encoder, for mentions, coreference and relations."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from ...encoders.etc.network import Encoding
from ..outputs import insert_outputs
from ..spans import NO_TYPE
from .coreference import MentionLinker
from .layers import NAME_ROWS, TAG_ROWS, HashEmbedding, LayerPredictor
from .losses import Loss, adaptive_focal_loss, weighted_cross_entropy
from .mentions import MentionFinder
from .pairs import MAX_TABLE_ENTITIES, EntityInputs, PairClassifier, entity_groups

MENTION_WIDTH = 128
# Entity types rule out a relation only if it has at least this many training facts.
MIN_FACTS_TO_CONSTRAIN = 50
# A sentence supports a fact if it has this share of the pair's context, as in DREEAM.
EVIDENCE_SHARE = 0.2
# Bounds the output when every pair passes, as in an untrained model or at threshold 0.
MAX_FACTS_PER_ENTITY = 32


class Facts(NamedTuple):
    triples: Tensor  # [facts, 3]: head, tail and relation
    evidence: Tensor  # [facts, sentences], true where the sentence supports the fact
    # [relations], false for those that the text was not annotated for. None if it was for all.
    annotated: Tensor | None = None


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
        # Row 0 is for sentences, row 1 for entities without a type, and the rest for the types.
        self.nodes = nn.Embedding(2 + type_count, input_width)
        nn.init.normal_(self.nodes.weight, std=(spread := 0.1 if node_pooling else 0.5))
        self.input_layers, self.target_layers = input_layers, target_layers
        self.target_weight = target_weight
        has_nodes = bool({*input_layers} - {"tags"})
        self.layer_nodes = (
            HashEmbedding(NAME_ROWS, input_width, spread=spread) if has_nodes else None
        )
        self.tags = (
            HashEmbedding(TAG_ROWS, input_width, spread=0.0) if "tags" in input_layers else None
        )
        self.predictor = LayerPredictor(input_width) if target_layers else None
        # Like ATLOP's entity markers. Each type has a row for a first word and a row for any word.
        self.marks = nn.Embedding.from_pretrained(
            torch.zeros(2 * (type_count + 1), input_width), False
        )
        self.classifier = PairClassifier(
            input_width=input_width, output_width=relation_count + (loss != "bce"), **classifier
        )
        # [head type, tail type, relation]. The last type stands for "no type".
        self.allowed: Tensor
        shape = type_count + 1, type_count + 1, relation_count
        self.register_buffer("allowed", torch.ones(shape, dtype=torch.bool))

    def add_relations(self, count: int) -> None:
        """Add relations that may join any types. A threshold's own logit stays the last."""
        output, end = self.classifier.output, self.allowed.shape[2]
        insert_outputs(output, end, count)
        if self.loss_name != "bce":  # logits are then relative to the threshold class
            for parameter in (output.weight.data, output.bias.data):
                parameter[end:-1] += parameter[-1]
        self.allowed = functional.pad(self.allowed, (0, count), value=True)

    def add_types(self, count: int, existing: int) -> None:
        """Add entity types, which start as an entity without a type is treated."""
        untyped = [NO_TYPE] * count
        order = [*range(existing), *untyped, NO_TYPE]
        self.allowed = self.allowed[order][:, order]
        marks = self.marks.weight.data.unflatten(0, (2, -1))[:, order].flatten(0, 1)
        self.marks = nn.Embedding.from_pretrained(marks, freeze=False)
        nodes = self.nodes.weight.data[[*range(2 + existing), *[1] * count]]
        self.nodes = nn.Embedding.from_pretrained(nodes, freeze=False)
        if self.finder is not None:  # without any type, its layer still has one output
            insert_outputs(self.finder.type_layer, max(1, existing), count - (not existing))

    @torch.no_grad()
    def initialize_from_facts(self, typed_facts: Tensor, pair_count: int) -> None:
        """Set the output bias and allowed types from rows of (head type, tail type, relation)."""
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
        """Embed the nodes: sentences, then entities by `types`, then annotations by `names`."""
        states = self.nodes(functional.pad(types + 2, (sentence_count, 0)))
        if self.layer_nodes is not None:
            states = torch.cat([states, self.layer_nodes.embed(names)])
        if self.node_pooling:
            weights = (memberships > 0).float()
            states = states + (weights / weights.sum(1, keepdim=True)) @ words
        return states

    def mention_markers(self, spans: Tensor, types: Tensor, word_count: int) -> Tensor:
        """Return a vector for each word that marks the typed mentions in which the word lies."""
        words = torch.arange(word_count, device=spans.device)[:, None]
        inside = (spans[:, 0] <= words) & (words <= spans[:, 1])
        first, later = self.marks.weight.unflatten(0, (2, -1))[:, types]
        return (words == spans[:, 0]).float() @ first + inside.float() @ later

    def _margins(self, logits: Tensor) -> Tensor:
        """Return the relations' log-odds. The focal losses subtract a threshold class's logit."""
        return logits if self.loss_name == "bce" else logits[..., :-1] - logits[..., -1:]

    def relation_loss(
        self, encoding: Encoding, entities: EntityInputs, gold: Facts, sentences: Tensor
    ) -> Tensor:
        """Return the loss for relations and evidence, over at most `MAX_TABLE_ENTITIES` entities.

        `sentences` gives the sentence of each piece.
        """
        count, device = len(entities.nodes), sentences.device
        chosen = torch.randperm(count, device=device)[:MAX_TABLE_ENTITIES].sort().values
        logits, context_weights = self.classifier(encoding, entities, chosen)
        is_kept = torch.isin(gold.triples[:, :2], chosen).all(1)
        triples, evidence = gold.triples[is_kept], gold.evidence[is_kept]
        heads, tails = torch.searchsorted(chosen, triples[:, :2].contiguous()).T
        margins = self._margins(logits)
        targets = torch.zeros_like(margins, dtype=torch.bool)
        targets[heads, tails, triples[:, 2]] = True
        is_pair = chosen[:, None] != chosen
        margins, targets = margins[is_pair], targets[is_pair]
        if gold.annotated is not None:
            margins, targets = margins[:, gold.annotated], targets[:, gold.annotated]
        if self.loss_name == "bce":
            loss = weighted_cross_entropy(margins, targets, negative_weight=self.negative_weight)
        else:
            floor = float(self.loss_name == "kd-afl")
            loss = adaptive_focal_loss(margins, targets, gamma=self.gamma, floor=floor)
        if context_weights is not None and self.has_evidence:
            # DREEAM (Ma et al., 2023): train a pair's context to attend to its evidence.
            wanted = evidence / evidence.sum(1, keepdim=True).clamp(min=1)
            shares = _sum_by_sentence(context_weights[heads, tails], sentences, evidence.shape[1])
            loss = loss + functional.kl_div((shares + 1e-9).log(), wanted, reduction="sum")
        return loss

    def find_facts(
        self,
        encoding: Encoding,
        entities: EntityInputs,
        types: Tensor,
        entity_scores: Tensor,
        sentences: Tensor,
        threshold: float,
    ) -> Iterator[tuple[Facts, Tensor]]:
        """Yield the facts above `threshold` and their scores, one group of entities at a time."""
        sentence_count = int(sentences[-1]) + 1
        for chosen in (group.to(types.device) for group in entity_groups(len(types))):
            logits, context_weights = self.classifier(encoding, entities, chosen)
            is_pair = chosen[:, None] != chosen
            priors = entity_scores[chosen, None] * entity_scores[chosen] * is_pair
            allowed = self.allowed[types[chosen, None], types[chosen]]
            table = self._margins(logits).sigmoid() * priors[..., None] * allowed
            cells = (table > max(threshold, 0)).nonzero()
            scores = table[tuple(cells.T)]
            scores, best = scores.topk(min(len(scores), MAX_FACTS_PER_ENTITY * len(chosen)))
            heads, tails, relations = cells[best].T
            evidence = torch.zeros(len(best), sentence_count, dtype=torch.bool, device=best.device)
            if context_weights is not None and self.has_evidence:
                shares = _sum_by_sentence(context_weights[heads, tails], sentences, sentence_count)
                evidence = shares > EVIDENCE_SHARE
            yield Facts(torch.stack([chosen[heads], chosen[tails], relations], 1), evidence), scores


def _sum_by_sentence(weights: Tensor, sentences: Tensor, count: int) -> Tensor:
    return weights.new_zeros(len(weights), count).index_add(1, sentences, weights)
