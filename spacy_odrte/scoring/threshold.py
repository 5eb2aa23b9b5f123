"""Choosing a threshold on dev data."""

import numpy

from .matching import Comparison
from .scorer import count

CANDIDATES = [step / 20 for step in range(2, 19)]


def best_threshold(comparisons: list[Comparison], lowest: float = 0.0) -> float:
    """Choose the threshold with the best F1, smoothed over its neighbours to steady a small set.

    Ties go to the threshold nearest 0.5. Thresholds below `lowest` are ruled out, because no
    predictions were made there.
    """
    scores = numpy.array([count(comparisons, threshold).fscore for threshold in CANDIDATES])
    smoothed = numpy.convolve(numpy.pad(scores, 2, mode="edge"), [1, 2, 3, 2, 1], mode="valid")
    ranked = zip(smoothed.round(9), CANDIDATES, strict=True)
    best = max(ranked, key=lambda pair: (pair[1] >= lowest, pair[0], -abs(pair[1] - 0.5)))[1]
    return max(best, lowest)
