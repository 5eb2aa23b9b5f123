"""Means, confidence intervals and Student's t-test for scores from several seeds."""

import math
import warnings
from collections.abc import Sequence
from typing import Any

import numpy
from scipy import stats

from ..choices import Scores

CONFIDENCE = 0.95


def summarize(scores: Scores) -> dict[str, list[dict[str, Any]]]:
    """Give each config's mean and interval, and test its difference from the first config.

    A statistic that needs more runs than there are is None.
    """
    report = {}
    for metric, by_config in scores.items():
        baseline = next(iter(by_config.values()))
        report[metric] = [
            {"config": name} | _describe(runs) | ({} if runs is baseline else _test(runs, baseline))
            for name, runs in by_config.items()
        ]
    return report


def _describe(values: Sequence[float]) -> dict[str, Any]:
    mean, interval = float(numpy.mean(values)), None
    if len(values) > 1:
        quantile = stats.t.ppf((1 + CONFIDENCE) / 2, len(values) - 1)
        margin = float(quantile * numpy.std(values, ddof=1) / math.sqrt(len(values)))
        interval = [mean - margin, mean + margin]
    return {"runs": len(values), "mean": mean, "interval": interval}


def _test(values: Sequence[float], baseline: Sequence[float]) -> dict[str, Any]:
    """Run an unpaired, two-tailed t-test with pooled variance."""
    result = {
        "difference": float(numpy.mean(values) - numpy.mean(baseline)),
        "difference_interval": None,
        "p": None,
    }
    if min(len(values), len(baseline)) < 2 or len({*values}) == len({*baseline}) == 1:
        return result
    with warnings.catch_warnings(action="ignore"):  # scipy warns if one side has no variance
        test = stats.ttest_ind(values, baseline, equal_var=True)
    interval = list(map(float, test.confidence_interval(CONFIDENCE)))
    return result | {"difference_interval": interval, "p": float(test.pvalue)}
