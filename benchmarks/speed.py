"""Time `nlp.pipe` against the literal baseline, in one process.

    python -m benchmarks.speed training/webnlg/fast/model-best assets/webnlg/test.jsonl

The two take turns, so that a change in the machine's load falls on both. Each of our rounds
loads the pipeline anew, so that no round finds its words already cached.
"""

import argparse
import gc
import statistics
import time
from collections.abc import Callable
from pathlib import Path

import spacy
import torch
import transformers

from spacy_odrte.formats.reading import read_texts
from spacy_odrte.runtime.precision import has_native_bf16
from spacy_odrte.workflows.pipelines import extractor_of

from .released import BATCH_SIZE, ReleasedModel

WARM_UP = ["This sentence only warms the code up."] * 100


def texts_a_second(run: Callable[[list[str]], object], texts: list[str]) -> float:
    gc.collect()  # or the last round's pipeline would be collected on this one's time
    start = time.perf_counter()
    run(texts)
    return len(texts) / (time.perf_counter() - start)


def time_ours(model: str, texts: list[str], *, batched: bool) -> float:
    nlp = spacy.load(model)

    def run(texts: list[str]) -> list:
        return [doc._.triples for doc in (nlp.pipe(texts) if batched else map(nlp, texts))]

    run(WARM_UP)
    return texts_a_second(run, texts)


def main() -> None:
    parser = argparse.ArgumentParser(description="Time nlp.pipe against the literal baseline.")
    parser.add_argument("model")
    parser.add_argument("texts", type=Path)
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    transformers.logging.set_verbosity_error()

    texts = [record.text for record in read_texts(arguments.texts)]
    released = ReleasedModel(len(extractor_of(spacy.load(arguments.model)).labels))
    released.run(texts[:BATCH_SIZE])
    # The baseline pads every text to one length, so a few texts show its rate.
    timers: dict[str, Callable[[], float]] = {
        "literal baseline": lambda: texts_a_second(released.run, texts[: 2 * BATCH_SIZE]),
        "nlp.pipe(texts)": lambda: time_ours(arguments.model, texts, batched=True),
        "nlp(text)": lambda: time_ours(arguments.model, texts, batched=False),
    }
    rounds = [{name: timer() for name, timer in timers.items()} for _ in range(arguments.rounds)]

    bf16 = "with" if has_native_bf16(torch.device("cpu")) else "without"
    print(f"{len(texts)} texts, {torch.get_num_threads()} threads, a CPU {bf16} bf16")
    print(f"{'':18}{'texts a second':>16}{'x literal':>11}  (median, and range of {len(rounds)})")
    for name in timers:
        rate = statistics.median(each[name] for each in rounds)
        ratios = [each[name] / each["literal baseline"] for each in rounds]
        spread = f"{min(ratios):.0f} to {max(ratios):.0f}"
        print(f"{name:18}{rate:16.2f}{statistics.median(ratios):11.0f}  {spread}")


if __name__ == "__main__":
    main()
