"""Plotting each run's score, with each config's mean and its confidence interval."""

from pathlib import Path
from typing import Any

from ..choices import Scores
from ..errors import UserError, require
from ..files.paths import kind_of
from ..files.writing import writing
from ..scoring.significance import summarize

SUFFIXES = ".png", ".svg", ".pdf"


def check_plot(path: Path) -> Any:
    """Check that a plot can be written, before a long run, and return matplotlib's `Figure`."""
    if kind_of(path) not in SUFFIXES:
        raise UserError(f"{path}: give the plot a name that ends in {', '.join(SUFFIXES)}.")
    return require("matplotlib.figure", "plot").Figure


def plot_scores(scores: Scores, path: Path) -> None:
    height = 1.2 + 0.45 * max(map(len, scores.values()))
    figure = check_plot(path)(figsize=(1.5 + 3.5 * len(scores), height), layout="constrained")
    panels = figure.subplots(1, len(scores), squeeze=False)[0]
    for axes, (metric, rows) in zip(panels, summarize(scores).items(), strict=True):
        for y, (row, values) in enumerate(zip(rows, scores[metric].values(), strict=True)):
            margin = row["interval"] and row["interval"][1] - row["mean"]
            axes.plot(values, [y + 0.2] * len(values), "o", color="grey", alpha=0.5, markersize=4)
            axes.errorbar(row["mean"], y - 0.1, xerr=margin, fmt="D", color="C0", capsize=4)
        axes.set_yticks(range(len(rows)), [row["config"] for row in rows], parse_math=False)
        axes.set_ylim(len(rows) - 0.4, -0.6)
        axes.set_xlabel(metric)
    figure.suptitle("Means with 95% confidence intervals, and single runs", fontsize="medium")
    with writing(path) as stream:
        figure.savefig(stream, format=kind_of(path)[1:], dpi=120)
