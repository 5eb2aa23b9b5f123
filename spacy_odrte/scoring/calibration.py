"""Turning a network's scores into the chance of being right (Platt scaling)."""

from typing import NamedTuple, Self

import torch
from torch import Tensor
from torch.nn import functional

from .matching import Comparison

# Keeps the logit of a score finite, and float32's rounding near 1 from being magnified.
MARGIN = 1e-5
# How strongly the fit is drawn towards changing nothing, which matters on little data.
PRIOR_WEIGHT = 0.5


class Calibration(NamedTuple):
    """`chance = sigmoid(slope * logit(score) + intercept)`. The slope is positive."""

    slope: float
    intercept: float

    @classmethod
    def fit(cls, comparisons: list[Comparison]) -> Self:
        logits = _logits([score for each in comparisons for score in each.predicted.values()])
        outcomes = logits.new_tensor(
            [k in each.gold for each in comparisons for k in each.predicted]
        )
        weights = logits.new_zeros(2).requires_grad_()  # the slope's logarithm, and the intercept
        optimizer = torch.optim.LBFGS([weights], max_iter=100, line_search_fn="strong_wolfe")

        def loss() -> Tensor:
            optimizer.zero_grad()
            total = functional.binary_cross_entropy_with_logits(
                weights[0].exp() * logits + weights[1], outcomes, reduction="sum"
            )
            total = total + PRIOR_WEIGHT * weights.square().sum()
            total.backward()
            return total

        optimizer.step(loss)
        return cls(weights[0].exp().item(), weights[1].item())

    def probabilities(self, scores: list[float]) -> list[float]:
        return (self.slope * _logits(scores) + self.intercept).sigmoid().tolist()

    def raw_score(self, chance: float) -> float:
        """The network's score that gives this chance."""
        logit = torch.tensor(chance, dtype=torch.float64).logit()
        return ((logit - self.intercept) / self.slope).sigmoid().item() * (1 + 2 * MARGIN) - MARGIN

    def apply(self, comparison: Comparison) -> Comparison:
        chances = self.probabilities(list(comparison.predicted.values()))
        return comparison._replace(predicted=dict(zip(comparison.predicted, chances, strict=True)))


def _logits(scores: list[float]) -> Tensor:
    return ((torch.tensor(scores, dtype=torch.float64) + MARGIN) / (1 + 2 * MARGIN)).logit()
