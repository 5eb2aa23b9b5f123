"""Timing rivals by turns, so that a change in the machine's load falls on all of them."""

import gc
import statistics
import time
from collections.abc import Callable, Sequence

import torch
from spacy.language import Language

WARM_UP = ["This sentence only warms the code up."] * 8
Timer = Callable[[], float]


def rate(work: Callable[[Sequence], object], items: Sequence) -> float:
    """Items a second."""
    gc.collect()  # or the last turn's pipeline would be collected on this one's time
    start = time.perf_counter()
    work(items)
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return len(items) / (time.perf_counter() - start)


def pipeline_rate(nlp: Language, texts: Sequence[str], *, batched: bool = True) -> float:
    """With tokenizing, and reading the triples. Give a new `nlp`, so that no word is cached."""

    def work(texts: Sequence[str]) -> list:
        return [doc._.triples for doc in (nlp.pipe(texts) if batched else map(nlp, texts))]

    work(WARM_UP)
    return rate(work, texts)


def print_table(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    for row in (headings, ["---"] + ["--:"] * (len(headings) - 1), *rows):
        print(f"| {' | '.join(row)} |")
    print(flush=True)


def race(title: str, timers: dict[str, Timer], baselines: Sequence[str], rounds: int) -> None:
    """Print each one's median rate, and the median and range of its ratio to each baseline."""
    results = [{name: timer() for name, timer in timers.items()} for _ in range(rounds)]

    def ratio(name: str, baseline: str) -> str:
        ratios = [each[name] / each[baseline] for each in results]
        digits = int(min(ratios) < 20)
        middle, low, high = (f"{f(ratios):.{digits}f}" for f in (statistics.median, min, max))
        return "" if name in baselines else f"{middle} ({low} to {high})"

    rows = [
        [name, f"{statistics.median(each[name] for each in results):.4g}"]
        + [ratio(name, baseline) for baseline in baselines]
        for name in timers
    ]
    print_table([title, "texts a second", *(f"times {name}" for name in baselines)], rows)
