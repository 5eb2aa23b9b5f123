"""Turning a network's scores into probabilities of being right (Platt scaling)."""

from typing import NamedTuple, Self

import torch
from torch import Tensor
from torch.nn import functional

from .matching import Comparison

# Scores are kept this far from 0 and 1, where the logit would magnify float32's rounding.
MARGIN = 1e-5
# Pulls the fit towards leaving the scores unchanged, which matters on little data.
PRIOR_WEIGHT = 0.5


class Calibration(NamedTuple):
    """Maps a score to `sigmoid(slope * logit(score) + intercept)`, with a positive slope."""

    slope: float
    intercept: float

    @classmethod
    def fit(cls, comparisons: list[Comparison]) -> Self:
        scores: list[float] = []
        is_right = []
        for _, predicted, gold, _ in comparisons:
            scores += predicted.values()
            is_right += [key in gold for key in predicted]
        logits = _logits(scores)
        outcomes = logits.new_tensor(is_right)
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

    def raw_score(self, probability: float) -> float:
        """Return the network's score that calibrates to this probability."""
        logit = torch.tensor(probability, dtype=torch.float64).logit()
        return ((logit - self.intercept) / self.slope).sigmoid().item() * (1 + 2 * MARGIN) - MARGIN

    def apply(self, comparison: Comparison) -> Comparison:
        scores = self.probabilities(list(comparison.predicted.values()))
        return comparison._replace(predicted=dict(zip(comparison.predicted, scores, strict=True)))


def _logits(scores: list[float]) -> Tensor:
    return ((torch.tensor(scores, dtype=torch.float64) + MARGIN) / (1 + 2 * MARGIN)).logit()
