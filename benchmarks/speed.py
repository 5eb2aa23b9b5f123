"""Every speed figure of the manual, as Markdown tables. Run it on an idle machine.

    python -m benchmarks.speed training/webnlg/{accurate,fast}/model-best assets/webnlg/test.jsonl

Each model is also timed after `odrte optimize`. The last one serves for the other parts.
"""

import argparse
import tempfile
from functools import partial
from pathlib import Path

import spacy
import torch
import transformers

from spacy_odrte.bridge.precision import has_native_bf16
from spacy_odrte.evaluation.optimization import optimize
from spacy_odrte.formats.reading import read_texts
from spacy_odrte.pipes.loading import extractor_of

from . import processes, throughput
from .timing import pipeline_rate, race

PARTS = "inference", "training", "relations", "start-up", "lengths", "corpora"
RELATION_COUNTS = 1, 500, 1000


def rate_with_relations(model: str, count: int, texts: list[str]) -> float:
    """Time a model that is given unused relations until it has at least `count`."""
    nlp = spacy.load(model)
    extractor = extractor_of(nlp)
    for number in range(len(extractor.labels), count):
        extractor.add_label(f"unused {number}")
    return pipeline_rate(nlp, texts)


def main() -> None:
    parser = argparse.ArgumentParser(description="Time pipelines against the two baselines.")
    parser.add_argument("models", nargs="+")
    parser.add_argument("data", type=Path, help="texts, which must be annotated to time training")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--plot", type=Path, help="a PNG of time and memory against length")
    arguments = parser.parse_args()
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    texts = [record.text for record in read_texts(arguments.data)]
    bf16 = "with" if has_native_bf16(torch.device("cpu")) else "without"
    print(f"{len(texts)} texts, {torch.get_num_threads()} threads, a CPU {bf16} bf16\n")

    with tempfile.TemporaryDirectory() as scratch:
        models = {}
        for number, path in enumerate(arguments.models):
            name = f"`{Path(path).parent.name or path}`"
            models[name] = path
            if {"inference", "start-up"} & {*arguments.parts}:
                models[f"{name} in int8"] = str(Path(scratch, str(number)))
                optimize(path, Path(models[f"{name} in int8"]))
        counts = {
            f"{n} relations": partial(rate_with_relations, path, n, texts) for n in RELATION_COUNTS
        }
        parts = {
            "inference": partial(throughput.inference, models, texts, arguments.rounds),
            "training": partial(throughput.training, path, arguments.data, texts, arguments.rounds),
            "relations": partial(race, name, counts, [], arguments.rounds),
            "start-up": partial(processes.start_up, models, arguments.data, 1),
            "lengths": partial(processes.lengths, name, path, texts, arguments.plot),
            "corpora": partial(processes.corpora, name, path, texts),
        }
        for part in arguments.parts:
            parts[part]()


if __name__ == "__main__":
    main()
